//! `.caulk.yaml` and the `caulk/ignore` annotation.

use crate::fixtures::charts::faulty_service;
use crate::fixtures::objects::{self, BUNDLE, WEBHOOK, injected};
use crate::fixtures::project::{Project, verdicts};
use crate::fixtures::report::NOTHING;
use crate::fixtures::saving::WAYS_TO_SAVE;
use crate::fixtures::table::assert_rows;

#[test]
fn a_rule_takes_its_configured_level() {
    let project = Project::new();
    project.write("web.yaml", faulty_service("web"));
    let under = |config| project.write(".caulk.yaml", config).lint(&[]).verdicts();
    assert_rows([
        (
            "a level",
            under("rules: {orphaned-field: note}"),
            vec!["note orphaned-field"],
        ),
        (
            "off, unquoted",
            under("rules: {orphaned-field: off}"),
            vec![],
        ),
        ("an empty file", under(""), vec!["error orphaned-field"]),
        (
            "empty sections",
            under("rules:\nignore:\n# to come\n"),
            vec!["error orphaned-field"],
        ),
    ]);
}

#[test]
fn the_file_is_read_however_it_was_saved() {
    let project = Project::new();
    project.write("web.yaml", faulty_service("web"));
    assert_rows(WAYS_TO_SAVE.map(|(way, save)| {
        project.write(
            ".caulk.yaml",
            save("rules:\n  orphaned-field: note\nignore:\n  - path: vendor\n"),
        );
        (way, project.lint(&[]).verdicts(), ["note orphaned-field"])
    }));
}

#[test]
fn the_nearest_file_applies_unless_one_is_named() {
    let project = Project::new();
    project
        .write(".caulk.yaml", "rules: {orphaned-field: warning}")
        .write("team/.caulk.yaml", "rules: {orphaned-field: note}")
        .write("team/deep/web.yaml", faulty_service("web"))
        .write("other/web.yaml", faulty_service("web"));
    assert_eq!(
        project.lint(&[]).verdicts(),
        ["note orphaned-field", "warning orphaned-field"]
    );
    assert_eq!(
        project.lint(&["team", "--config=.caulk.yaml"]).verdicts(),
        ["warning orphaned-field"]
    );
}

#[test]
fn an_ignore_entry_silences_what_matches_all_of_its_parts() {
    let project = Project::new();
    project
        .write("app/web.yaml", faulty_service("web"))
        .write("vendor/x/db.yaml", faulty_service("db"));
    let ignoring = |entry| {
        project
            .write(".caulk.yaml", format!("ignore: [{entry}]"))
            .lint(&[])
            .names()
    };
    assert_rows([
        (
            "a rule",
            ignoring("{rule: orphaned-field, reason: known}"),
            vec![],
        ),
        ("an object", ignoring("{object: 'Service/w*'}"), vec!["db"]),
        ("a glob", ignoring("{path: 'vendor/**'}"), vec!["web"]),
        ("a folder", ignoring("{path: ./vendor/}"), vec!["web"]),
        (
            "a rule elsewhere",
            ignoring("{rule: missing-service, path: vendor}"),
            vec!["db", "web"],
        ),
    ]);
}

#[test]
fn an_ignored_manifest_still_answers_its_neighbours() {
    let project = Project::new();
    project
        .write(".caulk.yaml", "ignore: [{path: backend.yaml}]")
        .write("webhook.yaml", injected().only(WEBHOOK).yaml())
        .write(
            "backend.yaml",
            injected()
                .without(WEBHOOK)
                .set("Service/metadata/uid", "1234")
                .yaml(),
        );
    assert_eq!(project.lint(&[]).verdicts(), NOTHING);
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn ignored_subcharts_are_silent_and_ignored_charts_are_not_rendered() {
    for project in Project::with_each_helm() {
        project.write(
            ".caulk.yaml",
            "ignore: [{path: 'charts/*/charts/**'}, {path: charts/broken}]",
        );
        project
            .write_faulty_chart("charts/web")
            .write_faulty_chart("charts/web/charts/sub");
        let report = project
            .write_chart("charts/broken")
            .write("charts/broken/templates/a.yaml", "{{")
            .lint(&[]);
        assert_eq!(
            (report.code, report.names()),
            (Some(1), vec!["web".to_owned()])
        );
    }
}

#[test]
fn a_trust_entry_names_a_writer_that_is_out_of_sight() {
    let project = Project::new();
    project.write("app.yaml", objects::without_source().yaml());
    project.write(
        ".caulk.yaml",
        "trust: [{object: 'ValidatingWebhookConfiguration/hook', source: controller}]",
    );
    assert_eq!(project.lint(&[]).verdicts(), NOTHING);
}

#[test]
fn a_mistake_in_the_file_is_an_error_that_names_it() {
    let project = Project::new();
    project.write("web.yaml", faulty_service("web"));
    for (config, cause) in [
        ("rulez: {}", "rulez"),
        ("rules: {no-such-rule: note}", "no-such-rule"),
        ("rules: {orphaned-field: loud}", "loud"),
        ("ignore: [{file: web.yaml}]", "file"),
        ("ignore: [{reason: none}]", "needs a rule"),
        ("ignore: [{object: web}]", "KIND/NAME"),
        ("trust: [{object: '*', source: magic}]", "magic"),
        ("charts: [{path: web, value: []}]", "value"),
    ] {
        let outcome = project
            .write(".caulk.yaml", config)
            .caulk(&["lint"])
            .fails_with(cause)
            .fails_with(".caulk.yaml");
        assert_eq!(outcome.code, Some(2));
    }
}

#[test]
fn the_annotation_silences_the_rules_that_it_lists_on_its_own_object() {
    let faulty = injected()
        .set(BUNDLE, "Cg==")
        .catching("pods")
        .set("Service/metadata/uid", "1234");
    let ignoring = |rules| verdicts(&faulty.clone().annotate(WEBHOOK, "caulk/ignore", rules));
    assert_rows([
        (
            "one",
            ignoring("webhook-deadlock"),
            vec!["error placeholder-ca-bundle", "warning exported-metadata"],
        ),
        (
            "two",
            ignoring("webhook-deadlock, placeholder-ca-bundle"),
            vec!["warning exported-metadata"],
        ),
        ("all", ignoring("all"), vec!["warning exported-metadata"]),
    ]);
}
