//! Trust points behind a switch are found, and one fault is one finding in all modes.

use serde_json::json;

use crate::fixtures::charts::{PLACEHOLDER_LINE, webhook_template};
use crate::fixtures::objects::{WEBHOOK, without_source};
use crate::fixtures::project::Project;
use crate::fixtures::report::NOTHING;
use crate::fixtures::table::assert_contains;

const TEMPLATE: &str = "web/templates/webhook.yaml";
const VALUES: &str = "hook: {enabled: false, mode: none}\nskip: true\nextra: []\n";

/// A chart whose faulty webhook follows `opening`, which must open one block.
fn write_guarded(project: &Project, opening: &str) {
    let webhook = webhook_template(PLACEHOLDER_LINE);
    project
        .write_webhook_chart("web", "")
        .write("web/values.yaml", VALUES)
        .write(TEMPLATE, format!("{opening}\n{webhook}{{{{ end }}}}\n"));
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_fault_behind_a_guard_is_a_warning_with_the_values_that_show_it() {
    let helper = "{{ define \"on\" }}{{ if .Values.hook.enabled }}true{{ end }}{{ end }}";
    for project in Project::with_each_helm() {
        project.write("web/templates/_on.tpl", helper);
        for (opening, settings) in [
            ("{{ if .Values.hook.enabled }}", &["hook.enabled=true"][..]),
            (
                "{{ if and $.Values.hook.enabled (not .Values.skip) }}",
                &["hook.enabled=true", "skip=false"],
            ),
            (
                "{{ if eq .Values.hook.mode \"strict\" }}",
                &["hook.mode=strict"],
            ),
            ("{{ if .Values.skip }}{{ else }}", &["skip=false"]),
            (
                "{{ $h := index .Values \"hook\" }}{{ if $h.enabled }}",
                &["hook.enabled=true"],
            ),
            (
                "{{ if eq (include \"on\" .) \"true\" }}",
                &["hook.enabled=true"],
            ),
        ] {
            write_guarded(&project, opening);
            let report = project.lint(&[]);
            assert_eq!(
                report.verdicts(),
                ["warning placeholder-ca-bundle"],
                "{opening}"
            );
            assert_eq!(
                report.only_finding()["renderedWith"]["set"],
                json!(settings)
            );
        }
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn what_was_not_reached_is_a_note() {
    for project in Project::with_each_helm() {
        write_guarded(&project, "{{ range .Values.extra }}");
        assert_eq!(project.lint(&[]).verdicts(), ["note unchecked-template"]);

        write_guarded(&project, "{{ if .Values.hook.enabled }}");
        for flag in ["--no-explore", "--set=hook.enabled=false"] {
            assert_eq!(
                project.lint(&[flag]).verdicts(),
                ["note unchecked-template"]
            );
        }
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_fault_in_every_mode_is_one_error_and_one_entry_of_a_baseline() {
    let other_mode = "      {{- if .Values.other }}\n      inject-ca: x\n      {{- end }}\n";
    for project in Project::with_each_helm() {
        project
            .write_webhook_chart("web", &format!("{PLACEHOLDER_LINE}{other_mode}"))
            .write("web/values.yaml", "other: false\n")
            .write("web/ci/a-values.yaml", "a: 1\n")
            .write("web/ci/b-values.yaml", "b: 1\n");
        assert_eq!(
            project.lint(&[]).verdicts(),
            ["error placeholder-ca-bundle"]
        );
        project
            .caulk(&["lint", "--write-baseline=known.json"])
            .succeeds();
        assert_eq!(project.read("known.json").matches("\"rule\"").count(), 1);
        assert_eq!(project.lint(&["--baseline=known.json"]).verdicts(), NOTHING);
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_mode_in_which_the_user_supplies_the_ca_is_not_faulted_for_having_none() {
    let template = webhook_template("      caBundle: {{ .Values.ca | quote }}\n");
    for project in Project::with_each_helm() {
        project
            .write_chart("web")
            .write("web/values.yaml", "{enabled: false, ca: ''}\n")
            .write(
                "web/templates/backend.yaml",
                without_source().without(WEBHOOK).yaml(),
            )
            .write(
                TEMPLATE,
                format!("{{{{ if .Values.enabled }}}}\n{template}{{{{ end }}}}\n"),
            );
        assert_eq!(project.lint(&["--fail-on=warning"]).code, Some(0));
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_value_that_the_user_sets_is_not_repeated() {
    for project in Project::with_each_helm() {
        let report = project
            .write_faulty_chart("web")
            .lint(&["--set=password=hunter2,on=true"]);
        assert_eq!(
            report.only_finding()["renderedWith"]["set"],
            json!(["password=…", "on=true"])
        );
        assert_contains(&report.verdicts()[0], "orphaned-field");
    }
}
