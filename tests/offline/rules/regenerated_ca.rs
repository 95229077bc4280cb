//! What `regenerated-ca` says of a chart that calls `genCA`.

use crate::fixtures::objects::{BUNDLE, new_pair, serving};
use crate::fixtures::project::Project;
use crate::fixtures::report::{Report, text};
use crate::fixtures::table::assert_contains;
use crate::support::command::run;
use crate::support::tools;

const GENERATION: &str = r#"{{- $ca := genCA "hook-ca" 365 }}
{{- $pair := genSignedCert "hook" nil (list "hook.apps.svc") 365 $ca }}
{{- $data := dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) }}
{{- $_ := set $data "tls.key" (b64enc $pair.Key) }}
"#;
const REUSE: &str = r#"{{- with lookup "v1" "Secret" "apps" "hook-tls" }}
{{- $data = .data }}{{ end }}
"#;
const CHECKSUM: &str = "Deployment/spec/template/metadata/annotations/checksum-tls";

fn write_chart(project: &Project, preamble: &str, restarts_itself: bool) {
    let mut objects = serving(&new_pair())
        .set("Secret/data", "DATA")
        .set(BUNDLE, "BUNDLE");
    if restarts_itself {
        objects = objects.set(CHECKSUM, "CHECKSUM");
    }
    let template = objects
        .yaml()
        .replace("DATA", "{{ toJson $data }}")
        .replace("BUNDLE", r#"{{ get $data "ca.crt" }}"#)
        .replace("CHECKSUM", "{{ toJson $data | sha256sum | quote }}");
    project.write_chart("chart").write(
        "chart/templates/all.yaml",
        format!("{GENERATION}{preamble}{template}"),
    );
}

#[track_caller]
fn assert_says(report: &Report, severity: &str, words: &str) {
    assert_eq!(report.verdicts(), [format!("{severity} regenerated-ca")]);
    assert_contains(text(&report.only_finding()["message"]), words);
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_lookup_of_something_else_changes_nothing() {
    let unrelated = "{{- $_ := lookup \"v1\" \"Namespace\" \"\" \"openshift\" }}\n\
                     {{- /* A lookup of the Secret would be better. */}}\n";
    for project in Project::with_each_helm() {
        write_chart(&project, unrelated, false);
        let report = project.lint(&["chart", "-n", "apps"]);
        assert_says(&report, "warning", "pods keep the old certificate");
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn pods_that_restart_by_themselves_fail_only_during_the_rollout() {
    for project in Project::with_each_helm() {
        write_chart(&project, "", true);
        let report = project.lint(&["chart", "-n", "apps"]);
        assert_says(&report, "warning", "as long as the rollout lasts");
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_lookup_of_the_secret_may_keep_the_pair() {
    const PIPE: &str = r#""$HELM_BIN" template chart | "$0" lint - -n apps --format=json"#;
    for project in Project::with_each_helm() {
        write_chart(&project, REUSE, false);
        let report = project.lint(&["chart", "-n", "apps"]);
        assert_says(&report, "note", "without a cluster");

        let mut shell = project.command("sh".as_ref());
        let piped = Report::of(&run(shell.args(["-c", PIPE]).arg(tools::caulk())));
        assert_says(&piped, "warning", "may keep the pair");
    }
}
