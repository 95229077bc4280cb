//! A finding in a chart points at the line that wrote the field, or at no line.

use serde_json::json;

use crate::fixtures::charts::{
    FIRST_CONFIG_LINE, PLACEHOLDER_LINE, faulty_service, webhook_template,
};
use crate::fixtures::objects::{self, CRD, CRD_BUNDLE, INJECT_FROM, Objects};
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_contains;
use crate::support::certificates::Authority;

/// The place of a line within the `client_config` of the chart `web`, counted from 0.
fn config_line(offset: usize) -> String {
    format!("web/templates/webhook.yaml:{}", FIRST_CONFIG_LINE + offset)
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn through_the_branch_that_was_taken() {
    let config = "      {{- if .Values.first }}
      caBundle: Cg==
      {{- else }}
      {{- /* Not this line,
      caBundle: nor this one. */}}
      caBundle: Cg==
      {{- end }}
";
    for project in Project::with_each_helm() {
        project.write_webhook_chart("web", config);
        assert_eq!(
            project.lint(&["--set=first=true"]).places(),
            [config_line(1)]
        );
        let report = project.lint(&[]);
        assert_eq!(report.places(), [config_line(5)]);
        assert_eq!(report.only_finding()["location"]["column"], 7);
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn through_a_range_with_crlf() {
    let template = format!(
        "{{{{- range list \"a\" \"b\" }}}}\n---\n{}{{{{- end }}}}\n",
        faulty_service("{{ . }}")
    );
    for project in Project::with_each_helm() {
        project
            .write_faulty_chart("web")
            .write("web/templates/many.yaml", template.replace('\n', "\r\n"));
        let many = "web/templates/many.yaml:10";
        assert_eq!(
            project.lint(&[]).places(),
            [many, many, "web/templates/service.yaml:8"]
        );
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn through_an_include() {
    let helpers = "\
{{- define \"unused\" -}}
caBundle: Cg==
{{- end }}
{{- define \"bundle\" -}}
caBundle: Cg==
{{- end }}
";
    for project in Project::with_each_helm() {
        project.write_webhook_chart("web", "      {{- include \"bundle\" . | nindent 6 }}\n");
        project.write("web/templates/_helpers.tpl", helpers);
        assert_eq!(project.lint(&[]).places(), ["web/templates/_helpers.tpl:5"]);
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn into_aliased_and_packed_subcharts() {
    let dependencies = "dependencies:
  - {name: sub, version: 1.0.0, alias: first}
  - {name: sub, version: 1.0.0, alias: second}
  - {name: packed, version: 1.0.0, alias: third}
";
    for project in Project::with_each_helm() {
        project
            .write_chart_with("web", dependencies)
            .write_faulty_chart("web/charts/sub");
        let report = project
            .write_faulty_chart("packed")
            .pack("packed", "web/charts")
            .lint(&[]);
        let (packed, sub) = (
            "web/charts/packed-1.0.0.tgz/packed/templates/service.yaml:8",
            "web/charts/sub/templates/service.yaml:8",
        );
        assert_eq!(report.names(), ["first", "second", "third"]);
        assert_eq!(report.places(), [packed, sub, sub]);
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn into_each_document_of_a_file_in_crds() {
    let crd = |name: &str| {
        let crd =
            Objects(vec![objects::conversion_crd()]).annotate(CRD, INJECT_FROM, "apps/hook-cert");
        crd.set("CustomResourceDefinition/metadata/name", name)
            .set(CRD_BUNDLE, "Cg==")
            .yaml()
    };
    let crds = crd("widgets.example.com") + &crd("gadgets.example.com");
    let lines = (1..)
        .zip(crds.lines())
        .filter(|(_, line)| line.contains("caBundle"));
    let expected: Vec<_> = lines
        .map(|(number, _)| format!("web/crds/all.yaml:{number}"))
        .collect();
    for project in Project::with_each_helm() {
        project
            .write_chart("web")
            .write("web/templates/all.yaml", objects::injected().yaml());
        assert_eq!(
            project.write("web/crds/all.yaml", &crds).lint(&[]).places(),
            expected
        );
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn with_the_values_key_that_holds_the_literal() {
    let values = || json!({"tls": {"ca": Authority::new("test CA").pem()}}).to_string();
    for project in Project::with_each_helm() {
        project.write_webhook_chart("web", "      caBundle: {{ .Values.tls.ca | b64enc }}\n");
        project
            .write("web/values.yaml", values())
            .write("prod.yaml", values());
        for (arguments, file) in [
            (&["web"][..], "web/values.yaml"),
            (&["web", "-f", "prod.yaml"], "prod.yaml"),
        ] {
            let report = project.lint(arguments);
            assert_eq!(report.places(), [config_line(0)]);
            assert_eq!(
                report.only_finding()["location"]["values"],
                json!({"file": file, "key": "tls.ca"})
            );
        }
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn at_the_file_alone_when_no_line_writes_the_key() {
    let config = format!(
        "      {{{{- toYaml .Values.extra | nindent 6 }}}}\n\
         {{{{- if false }}}}\n{PLACEHOLDER_LINE}{{{{- end }}}}\n"
    );
    for project in Project::with_each_helm() {
        project
            .write_webhook_chart("web", &config)
            .write("web/values.yaml", "extra: {caBundle: Cg==}\n");
        let report = project.lint(&[]);
        assert_eq!(report.places(), ["web/templates/webhook.yaml"]);
        assert_eq!(
            report.only_finding()["location"]["values"]["key"],
            "extra.caBundle"
        );
        assert_contains(&project.caulk(&["lint"]).stdout, "line cannot be told");
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn never_at_a_line_that_only_looks_right() {
    let computed = "      {{ print \"ca\" \"Bundle\" }}: Cg==\n";
    let unused = format!(
        "{{{{- if false }}}}\n{}{{{{- end }}}}\n",
        webhook_template(PLACEHOLDER_LINE)
    );
    for project in Project::with_each_helm() {
        project
            .write_webhook_chart("web", computed)
            .write("web/templates/unused.yaml", &unused);
        let unchecked = "web/templates/unused.yaml:3";
        assert_eq!(
            project.lint(&[]).places(),
            [unchecked, "web/templates/webhook.yaml"]
        );
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn whatever_lies_in_a_folder_that_helm_ignores() {
    for project in Project::with_each_helm() {
        project
            .write_faulty_chart("web")
            .write("web/.helmignore", "build/\n")
            .write("web/build/log", "");
        std::os::unix::fs::symlink("nowhere", project.path("web/build/latest")).unwrap();
        assert_eq!(
            project.lint(&["web"]).places(),
            ["web/templates/service.yaml:8"]
        );
    }
}
