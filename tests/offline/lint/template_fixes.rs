//! `--fix` and `--diff` on templates. A fix stays only if the chart then renders as intended.

use crate::fixtures::charts::{GENERATED_PAIR, PLACEHOLDER_LINE, faulty_service, webhook_template};
use crate::fixtures::objects::{self, WEBHOOK, plain_app};
use crate::fixtures::project::Project;
use crate::fixtures::report::NOTHING;
use crate::fixtures::table::assert_contains;

const TEMPLATE: &str = "web/templates/webhook.yaml";

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_diff_shows_the_line_that_a_fix_removes() {
    for project in Project::with_each_helm() {
        let diff = project
            .write_webhook_chart("web", PLACEHOLDER_LINE)
            .caulk(&["lint", "--diff"])
            .stdout;
        assert_contains(&diff, &format!("--- {TEMPLATE}\n"));
        assert_contains(&diff, &format!("\n-{PLACEHOLDER_LINE}"));
        assert_eq!(project.read(TEMPLATE), webhook_template(PLACEHOLDER_LINE));

        let report = project.lint(&["--fix"]);
        assert_eq!(report.code, Some(0));
        assert_contains(&report.notices(), "upgrade");
        assert_eq!(project.read(TEMPLATE), webhook_template(""));
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn an_empty_option_is_guarded_only_beside_a_writer() {
    let config = "      caBundle: {{ .Values.ca | default \"\" | quote }}\n";
    let guarded = "      {{- with .Values.ca }}
      caBundle: {{ . | quote }}
      {{- end }}
";
    for project in Project::with_each_helm() {
        project.write_webhook_chart("web", config).lint(&["--fix"]);
        assert_eq!(project.read(TEMPLATE), webhook_template(guarded));

        project.write_webhook_chart("web", config);
        project.write(
            "web/templates/backend.yaml",
            objects::without_source().without(WEBHOOK).yaml(),
        );
        assert_eq!(project.lint(&["--fix"]).code, Some(1));
        assert_eq!(project.read(TEMPLATE), webhook_template(config));
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_deprecated_account_is_renamed_and_crlf_is_kept() {
    let repaired = plain_app().yaml().replace(
        "serviceAccountName: hook",
        "serviceAccountName: {{ \"hook\" }}",
    );
    let repaired = repaired.replace('\n', "\r\n");
    for project in Project::with_each_helm() {
        project.write_chart("web").write(
            "web/templates/app.yaml",
            repaired.replace("AccountName", "Account"),
        );
        project.lint(&["--fix"]);
        assert_eq!(project.read("web/templates/app.yaml"), repaired);
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_fix_that_harms_another_set_of_values_is_rejected_and_the_rest_are_kept() {
    let service = faulty_service("web") + "  type: {{ .Values.type | default \"ClusterIP\" }}\n";
    for project in Project::with_each_helm() {
        project
            .write_webhook_chart("web", PLACEHOLDER_LINE)
            .write("web/templates/service.yaml", &service);
        let report = project
            .write("web/ci/exposed-values.yaml", "type: NodePort\n")
            .lint(&["--fix"]);
        assert_eq!(report.code, Some(1));
        assert_contains(&report.notices(), "left web/templates/service.yaml:8 alone");
        assert_eq!(project.read("web/templates/service.yaml"), service);
        assert_eq!(project.read(TEMPLATE), webhook_template(""));
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn values_that_differ_at_each_render_do_not_prevent_a_fix() {
    for project in Project::with_each_helm() {
        project
            .write_webhook_chart("web", PLACEHOLDER_LINE)
            .write("web/templates/pair.yaml", GENERATED_PAIR);
        assert_eq!(project.lint(&["--fix"]).code, Some(0));
        assert_eq!(project.read(TEMPLATE), webhook_template(""));
        assert_eq!(project.read("web/templates/pair.yaml"), GENERATED_PAIR);
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_subchart_is_fixed_unless_it_is_packed() {
    for project in Project::with_each_helm() {
        project
            .write_chart("web")
            .write_faulty_chart("web/charts/sub")
            .lint(&["--fix"]);
        assert_eq!(project.lint(&[]).verdicts(), NOTHING);

        let report = project
            .write_faulty_chart("packed")
            .pack("packed", "web/charts")
            .lint(&["--fix"]);
        assert_eq!(report.only_finding()["fixable"], false);
        assert_eq!(project.lint(&[]).names(), ["packed"]);
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_line_that_another_mode_or_the_values_supply_stays() {
    let guarded =
        "      {{- if .Values.ca }}\n      caBundle: {{ .Values.ca }}\n      {{- end }}\n";
    let two_modes = "      caBundle: {{ ternary \"Cg==\" .Values.own .Values.managed }}\n";
    for project in Project::with_each_helm() {
        project.write("prod.yaml", "{ca: Cg==, managed: true}\n");
        for config in [guarded, two_modes] {
            project.write_webhook_chart("web", config);
            let report = project.lint(&["web", "-f", "prod.yaml", "--fix"]);
            assert_eq!(
                (report.code, project.read(TEMPLATE)),
                (Some(1), webhook_template(config))
            );
        }
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_literal_bundle_stays_when_a_switch_takes_its_writer_away() {
    let pair = objects::new_pair();
    let bundle = objects::serving(&pair).get(objects::BUNDLE);
    let template = webhook_template(&format!("      caBundle: {bundle}\n")).replace(
        "metadata:\n",
        "metadata:\n{{- if .Values.managed }}\n  \
         annotations: {cert-manager.io/inject-ca-from: apps/hook-cert}\n{{- end }}\n",
    );
    for project in Project::with_each_helm() {
        project
            .write_chart("web")
            .write("web/values.yaml", "managed: true\n")
            .write(
                "web/templates/backend.yaml",
                objects::injected().without(WEBHOOK).yaml(),
            );
        let conditional = "{{ if .Values.managed }}\nBACKEND{{ else }}\nOTHER{{ end }}"
            .replace("BACKEND", &project.read("web/templates/backend.yaml"))
            .replace("OTHER", &objects::serving(&pair).without(WEBHOOK).yaml());
        project
            .write("web/templates/backend.yaml", conditional)
            .write(TEMPLATE, &template);
        let report = project.lint(&["--fix", "--no-explore"]);
        assert_contains(&report.notices(), "differently than intended");
        assert_eq!(project.read(TEMPLATE), template);
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn an_empty_option_is_guarded_in_a_chart_with_other_switches() {
    let switch = "      {{- if .Values.verbose }}\n      # verbose\n      {{- end }}\n";
    let config = format!("      caBundle: {{{{ .Values.ca }}}}\n{switch}");
    for project in Project::with_each_helm() {
        project.write_webhook_chart("web", &config);
        project.write("web/values.yaml", "{ca: '', verbose: false}\n");
        assert_eq!(project.lint(&["--fix"]).code, Some(0));
        assert_contains(&project.read(TEMPLATE), "{{- with .Values.ca }}");
    }
}
