//! Exit statuses, and runs that cannot do all of their job.

use crate::fixtures::charts::faulty_service;
use crate::fixtures::objects::injected;
use crate::fixtures::project::Project;
use crate::fixtures::table::{assert_contains, assert_rows};

#[test]
fn the_status_is_one_for_a_finding_at_or_above_the_level() {
    let project = Project::new();
    project
        .write("error.yaml", faulty_service("web"))
        .write("warning.yaml", injected().without("ServiceAccount").yaml());
    let status = |arguments| project.lint(arguments).code;
    assert_rows([
        ("an error", status(&["error.yaml"][..]), Some(1)),
        (
            "an error that may pass",
            status(&["error.yaml", "--fail-on=never"]),
            Some(0),
        ),
        ("a warning", status(&["warning.yaml"]), Some(0)),
        (
            "a warning at the level",
            status(&["warning.yaml", "--fail-on=warning"]),
            Some(1),
        ),
    ]);
}

#[test]
fn checking_nothing_fails_unless_it_is_allowed() {
    let project = Project::new();
    project.write("values.yaml", "replicas: 1\n");
    for arguments in [&["lint"][..], &["lint", "values.yaml"], &["lint", "-"]] {
        assert_eq!(
            project.caulk(arguments).fails_with("--allow-empty").code,
            Some(2)
        );
        project
            .caulk(&[arguments, &["--allow-empty"]].concat())
            .succeeds();
    }
}

#[test]
fn a_missing_path_fails_and_the_others_are_reported() {
    let report = Project::new()
        .write("web.yaml", faulty_service("web"))
        .lint(&["absent", "web.yaml", "--allow-empty"]);
    assert_contains(&report.errors(), "cannot read absent");
    assert_eq!((report.code, report.findings().len()), (Some(2), 1));
}

#[test]
fn a_missing_helm_is_named() {
    assert_eq!(
        Project::new()
            .write_faulty_chart("web")
            .caulk(&["lint"])
            .fails_with("HELM_BIN")
            .code,
        Some(2)
    );
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn charts_that_do_not_render_fail_and_the_others_are_reported() {
    for project in Project::with_each_helm() {
        project.write_faulty_chart("web");
        for (chart, template) in [
            ("strict", "{{ fail \"this chart has moved\" }}"),
            ("typo", "a: {{ .Values.imgae.tag }}"),
            ("open", "{{ if .Values.a }}"),
        ] {
            project
                .write_chart(chart)
                .write(&format!("{chart}/templates/a.yaml"), template);
        }
        let report = project.lint(&["--fail-on=never"]);
        for cause in [
            "strict does not render",
            "this chart has moved",
            "typo does not render",
            "open does not render",
        ] {
            assert_contains(&report.errors(), cause);
        }
        assert_eq!(
            (report.code, report.names()),
            (Some(2), vec!["web".to_owned()])
        );
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_damaged_archive_that_is_named_fails() {
    for project in Project::with_each_helm() {
        let outcome = project
            .write("web.tgz", "not an archive")
            .caulk(&["lint", "web.tgz"]);
        assert_eq!(outcome.fails_with("web.tgz").code, Some(2));
    }
}
