//! What does not ship, or cannot break, fails nothing and takes few lines.

use crate::fixtures::charts::faulty_service;
use crate::fixtures::objects::{CRD, conversion_crd, plain_app};
use crate::fixtures::project::{Project, verdicts};
use crate::fixtures::table::assert_contains;

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn frozen_versions_are_passed_over_unless_they_are_named() {
    for project in Project::with_each_helm() {
        for (folder, version) in [("v1.0.0/web", "1.0.0"), ("latest/web", "2.0.0")] {
            let metadata = format!("apiVersion: v2\nname: web\nversion: {version}\n");
            project
                .write_faulty_chart(folder)
                .write(&format!("{folder}/Chart.yaml"), metadata);
        }
        let report = project.lint(&[]);
        assert_eq!(report.places(), ["latest/web/templates/service.yaml:8"]);
        assert_contains(&report.notices(), "frozen");
        assert_eq!(project.lint(&["v1.0.0/web"]).code, Some(1));
    }
}

#[test]
fn documentation_fails_only_when_it_is_named() {
    let project = Project::new();
    project.write("docs/web.yaml", faulty_service("web"));
    assert_eq!(project.lint(&[]).verdicts(), ["note orphaned-field"]);
    assert_eq!(project.lint(&["docs"]).verdicts(), ["error orphaned-field"]);
}

#[test]
fn many_remarks_on_single_files_are_one_line() {
    let project = Project::new();
    for number in 0..6 {
        let snippet = format!(
            "{{% raw %}}\n{}{{% endraw %}}\n",
            faulty_service("{{ .name }}")
        );
        project.write(&format!("{number}.yaml"), snippet);
    }
    let lines = |flags: &[&str]| {
        let outcome = project.caulk(&[&["lint", "--allow-empty"], flags].concat());
        (outcome.stdout + &outcome.stderr).matches("note:").count()
    };
    assert_eq!([lines(&[]), lines(&["--verbose"])], [1, 6]);
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn the_summary_counts_the_charts_that_were_checked_whole() {
    for project in Project::with_each_helm() {
        let guarded = format!(
            "{{{{ if .Values.on }}}}\n{}{{{{ end }}}}\n",
            faulty_service("b")
        );
        project
            .write_chart("switched")
            .write("switched/values.yaml", "'on': false\n")
            .write("switched/templates/b.yaml", guarded)
            .write_faulty_chart("partial")
            .write_chart_with(
                "partial",
                "dependencies: [{name: absent, version: 1.0.0}]\n",
            );
        assert_contains(
            &project.caulk(&["lint"]).stdout,
            "Checked whole: 1 of 2 charts",
        );
        assert_eq!(
            project.lint(&["switched"]).verdicts(),
            ["warning orphaned-field"]
        );
    }
}

#[test]
fn the_webhook_of_a_crd_with_one_version_is_never_called() {
    let with_versions = |names: &[&str]| {
        let versions = names.iter().map(|name| serde_json::json!({"name": name}));
        let crd = plain_app().with(conversion_crd());
        verdicts(&crd.set(&format!("{CRD}/spec/versions"), Vec::from_iter(versions)))
    };
    assert_eq!(with_versions(&["v1"]), [""; 0]);
    assert_eq!(with_versions(&["v1", "v2"]), ["error no-ca-source"]);
}

#[test]
fn a_value_that_a_comment_fills_in_is_not_judged() {
    let project = Project::new();
    for ending in ["\n  type: #@ data.values.type", " # kpt-set: ${port}"] {
        project.write(
            "web.yaml",
            format!("{}{ending}\n", faulty_service("web").trim_end()),
        );
        assert_eq!(
            project.lint(&[]).verdicts(),
            ["note orphaned-field"],
            "{ending}"
        );
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn switches_that_were_thrown_together_fault_only_the_templates_that_they_reach() {
    let guarded =
        |condition: &str, text: &str| format!("{{{{ if {condition} }}}}\n{text}{{{{ end }}}}\n");
    let map = |name| format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n");
    let fault = "      nodePort: 30080\n";
    let service = faulty_service("web").replace(fault, &guarded("and .Values.a .Values.b", fault));
    for project in Project::with_each_helm() {
        project
            .write_chart("web")
            .write("web/values.yaml", "{a: false, b: false}\n")
            .write("web/templates/a.yaml", guarded(".Values.a", &map("a")))
            .write("web/templates/b.yaml", guarded(".Values.b", &map("b")))
            .write("web/templates/service.yaml", &service);
        assert_eq!(project.lint(&[]).verdicts(), ["note orphaned-field"]);
    }
}
