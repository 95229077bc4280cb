//! One fault is one finding, and notes wait for `--verbose`.

use serde_json::json;

use crate::fixtures::objects::{self, BUNDLE, Objects, WEBHOOK};
use crate::fixtures::project::Project;
use crate::fixtures::report::{NOTHING, items};
use crate::fixtures::table::{assert_contains, assert_rows};

fn with_three_webhooks(objects: Objects) -> Objects {
    let first = objects.get(&format!("{WEBHOOK}/webhooks/0"));
    let webhooks = ["a", "b", "c"].map(|name| {
        let mut webhook = first.clone();
        webhook["name"] = format!("{name}.example.com").into();
        webhook
    });
    objects.set(&format!("{WEBHOOK}/webhooks"), json!(webhooks))
}

fn project_with(objects: &Objects) -> Project {
    let project = Project::new();
    project.write("app.yaml", objects.yaml());
    project
}

#[test]
fn three_webhooks_with_one_fault_make_one_finding_in_every_format() {
    let project = project_with(&with_three_webhooks(objects::without_source()));
    let marks = [
        ("human", "error[no-ca-source]"),
        ("concise", "error[no-ca-source]"),
        ("json", "\"rule\""),
        ("sarif", "\"ruleId\""),
        ("github", "::error"),
        ("gitlab", "\"check_name\""),
        ("junit", "<failure"),
    ];
    assert_rows(marks.map(|(format, mark)| {
        let report = project.caulk(&["lint", "--format", format]).stdout;
        (format, report.matches(mark).count(), 1)
    }));
    assert_contains(&project.caulk(&["lint"]).stdout, "1 error in");

    let report = project.lint(&[]);
    let others = items(&report.only_finding()["alsoAt"]);
    let names: Vec<_> = others.iter().map(|other| &other["webhook"]).collect();
    assert_eq!(names, ["b.example.com", "c.example.com"]);
}

#[test]
fn a_baseline_excuses_every_webhook_that_it_was_written_for_and_no_other() {
    let faulty = objects::injected().set(BUNDLE, "Cg==");
    let three = with_three_webhooks(faulty);
    let project = project_with(&three);
    project
        .caulk(&["lint", "--write-baseline=b.json"])
        .succeeds();
    let lint = || project.lint(&["app.yaml", "--baseline=b.json"]);
    assert_eq!(lint().verdicts(), NOTHING);

    let renamed = three.set(&format!("{WEBHOOK}/webhooks/2/name"), "d.example.com");
    project.write("app.yaml", renamed.yaml());
    assert_eq!(lint().only_finding()["webhook"], "d.example.com");
}

#[test]
fn a_concise_line_starts_with_the_place() {
    let project = project_with(&objects::plain_app().set("Service/metadata/uid", "1"));
    let place = &project.lint(&[]).places()[0];
    let report = project.caulk(&["lint", "--format=concise"]).stdout;
    let lines: Vec<_> = report.lines().collect();
    let start = format!("{place}:3: warning[exported-metadata] Service/hook: ");
    assert!(lines[0].starts_with(&start), "{report}");
    assert!(lines[1].starts_with("1 warning in 3 objects"), "{report}");
}

#[test]
fn people_see_notes_on_request_and_tools_always() {
    let project = project_with(&objects::plain_app().set_pod("serviceAccount", "hook"));
    let rows: [(&[&str], bool); 8] = [
        (&[], false),
        (&["--format=concise"], false),
        (&["--format=github"], false),
        (&["--verbose"], true),
        (&["--format=concise", "--verbose"], true),
        (&["--fail-on=note"], true),
        (&["--format=json"], true),
        (&["--format=gitlab"], true),
    ];
    assert_rows(rows.map(|(flags, is_shown)| {
        let report = project.caulk(&[&["lint"], flags].concat()).stdout;
        let has_note = report.contains("deprecated-service-account");
        (flags.join(" "), has_note, is_shown)
    }));
    let report = project.caulk(&["lint", "--format=concise"]).stdout;
    assert_contains(&report, "--verbose shows 1 note.");
}
