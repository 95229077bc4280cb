//! How a render tells what it did: the summary, `--report` and `--fail-on`.

use serde_json::{Value, json};

use crate::fixtures::objects::{BUNDLE, injected, without_source};
use crate::fixtures::project::Project;
use crate::fixtures::table::{assert_contains, assert_rows};
use crate::support::command::run;
use crate::support::tools;

fn repairable() -> String {
    injected().set(BUNDLE, "Cg==").yaml()
}

#[test]
fn the_summary_names_each_change_unless_quiet() {
    let project = Project::new();
    assert_contains(
        &project.pipe(repairable(), &["--offline"]).succeeds().stderr,
        "removed caBundle",
    );
    assert_eq!(
        project
            .pipe(repairable(), &["--offline", "--quiet"])
            .succeeds()
            .stderr,
        ""
    );
    assert_eq!(
        project
            .pipe(injected().yaml(), &["--offline"])
            .succeeds()
            .stderr,
        ""
    );
}

#[test]
fn a_json_report_marks_what_was_fixed() {
    let project = Project::new();
    project.render(&repairable(), &["--report=report.json"]);
    let report: Value = serde_json::from_str(&project.read("report.json")).unwrap();
    let finding = &report["findings"][0];
    assert_eq!(
        [&finding["rule"], &finding["fixed"]],
        [&json!("placeholder-ca-bundle"), &json!(true)]
    );
    assert_eq!(report["trustPoints"][0]["source"], "cert-manager");
}

#[test]
fn a_report_takes_its_format_from_the_flag_or_else_its_name() {
    let project = Project::new();
    let report = |name: &str, flags: &[&str]| {
        project.render(
            &without_source().yaml(),
            &[&["--report", name], flags].concat(),
        );
        project.read(name)
    };
    assert_contains(&report("report.txt", &[]), "nothing supplies a CA");
    assert_contains(&report("report.xml", &[]), "<testsuites");
    assert_contains(&report("report.sarif", &[]), "\"2.1.0\"");
    assert_contains(&report("report.json", &["--format=github"]), "::error ");
}

#[test]
fn a_report_records_a_failure_too() {
    let project = Project::new();
    project
        .pipe(
            repairable(),
            &["--offline", "--ca-file=absent.pem", "--report=report.json"],
        )
        .fails_with("absent.pem");
    assert_contains(&project.read("report.json"), "absent.pem");
}

#[test]
fn fail_on_counts_unfixed_findings_and_withholds_the_output() {
    let project = Project::new();
    let ending = |input: &str, flags: &[&str]| {
        let outcome = project.pipe(input, &[&["--offline"], flags].concat());
        (outcome.code, !outcome.stdout.is_empty())
    };
    let (error, warning) = (
        without_source().yaml(),
        injected().without("ServiceAccount").yaml(),
    );
    let (delivered, stopped) = ((Some(0), true), (Some(1), false));
    assert_rows([
        ("an error, by default", ending(&error, &[]), delivered),
        ("an error", ending(&error, &["--fail-on=error"]), stopped),
        (
            "a repaired error",
            ending(&repairable(), &["--fail-on=note"]),
            delivered,
        ),
        (
            "a warning below the level",
            ending(&warning, &["--fail-on=error"]),
            delivered,
        ),
        (
            "a warning at the level",
            ending(&warning, &["--fail-on=warning"]),
            stopped,
        ),
    ]);
}

#[test]
fn a_report_on_standard_output_spoils_no_manifest() {
    for (report, redirection) in [
        ("/dev/stdout", "> out.yaml"),
        ("/dev/stdout", "| cat > out.yaml"),
        ("out.yaml", "> out.yaml"),
        ("/dev/stderr", "> out.yaml"),
    ] {
        let project = Project::new();
        project
            .write("in.yaml", repairable())
            .write("log", "earlier\n");
        let line = format!("\"$0\" in.yaml --format=json --report={report} 2>> log {redirection}");
        run(project
            .command("sh".as_ref())
            .args(["-c", &line])
            .arg(tools::caulk()))
        .succeeds();
        assert_eq!(project.read("out.yaml"), injected().yaml());
        assert_contains(&project.read("log"), "earlier");
        assert_contains(&project.read("log"), "\"findings\"");
    }
}

#[test]
fn a_report_never_replaces_the_input() {
    let project = Project::new();
    project.write("in.yaml", repairable());
    let outcome = project.caulk(&["render", "in.yaml", "--report=./in.yaml"]);
    assert_eq!(outcome.fails_with("would overwrite").code, Some(2));
    assert_eq!(project.read("in.yaml"), repairable());
}
