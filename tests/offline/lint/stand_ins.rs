//! What a chart requires of its user or of the cluster is supplied, and no finding rests on it.

use crate::fixtures::charts::faulty_service;
use crate::fixtures::objects::injected;
use crate::fixtures::project::Project;
use crate::fixtures::report::NOTHING;
use crate::fixtures::table::assert_contains;

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn each_way_of_requiring_a_value_is_answered() {
    let schema = r#"{"required": ["token"], "properties": {"token": {"type": "integer"}}}"#;
    let helper = "{{ define \"t\" }}{{ required \"a token, please\" .Values.token }}{{ end }}";
    for project in Project::with_each_helm() {
        for (index, (line, file, content)) in [
            ("{{ required \"no token\" .Values.token }}", "README", ""),
            (
                "{{ tpl (.Values.token | default \"\") . | required \"no token\" }}",
                "README",
                "",
            ),
            ("{{ include \"t\" . }}", "templates/_t.tpl", helper),
            (
                "{{ if not .Values.token }}{{ fail \"no token\" }}{{ end }}",
                "README",
                "",
            ),
            ("", "values.schema.json", schema),
        ]
        .into_iter()
        .enumerate()
        {
            let chart = format!("web{index}");
            let template = format!("{}# {line}\n", faulty_service("web"));
            project
                .write_chart(&chart)
                .write(&format!("{chart}/templates/service.yaml"), template)
                .write(&format!("{chart}/{file}"), content);
            let report = project.lint(&[&chart]);
            assert_eq!(report.verdicts(), ["error orphaned-field"], "{line}");
            assert_contains(&report.notices(), "requires (token)");
        }
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_required_bundle_is_neither_a_fault_nor_fixed() {
    for project in Project::with_each_helm() {
        for encoder in ["", "| b64enc"] {
            let line =
                format!("      caBundle: {{{{ required \"a CA\" .Values.ca {encoder} }}}}\n");
            project.write_webhook_chart("web", &line);
            assert_eq!(project.lint(&["--fix", "--fail-on=warning"]).code, Some(0));
            assert_contains(&project.read("web/templates/webhook.yaml"), &line);
        }
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn templates_see_the_apis_that_a_real_cluster_serves() {
    let current = "apiVersion: admissionregistration.k8s.io/v1\n";
    let old = "apiVersion: admissionregistration.k8s.io/v1beta1\n";
    for project in Project::with_each_helm() {
        for (asked, if_served, otherwise) in [
            ("apiregistration.k8s.io/v1", current, old),
            (
                "admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration",
                current,
                old,
            ),
            ("admissionregistration.k8s.io/v1beta1", old, current),
        ] {
            let choice = format!(
                "{{{{ if .Capabilities.APIVersions.Has \"{asked}\" }}}}\n\
                 {if_served}{{{{ else }}}}\n{otherwise}{{{{ end }}}}\n"
            );
            let template = injected().yaml().replace(current, &choice);
            project
                .write_chart("web")
                .write("web/templates/all.yaml", template);
            assert_eq!(project.lint(&[]).verdicts(), NOTHING, "{asked}");
        }
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_chart_is_rendered_for_a_kubernetes_that_it_supports() {
    for project in Project::with_each_helm() {
        for range in [">=1.90.0-0", ">=1.21.0 <1.25.0"] {
            project.write_faulty_chart("web");
            project.write_chart_with("web", &format!("kubeVersion: '{range}'\n"));
            assert_eq!(project.lint(&[]).verdicts(), ["error orphaned-field"]);
        }
    }
}
