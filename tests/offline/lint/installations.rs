//! A Flux HelmRelease or an Argo CD Application leads to a chart in the tree, with its values.

use serde_json::json;

use crate::fixtures::charts::faulty_service;
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_rows;

const HELM_RELEASE: &str = "\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: prod}
spec:
  chart:
    spec: {chart: ./charts/web, sourceRef: {kind: GitRepository, name: self}}
  valuesFrom: [{kind: ConfigMap, name: shared}]
  values: {exposed: true}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: shared, namespace: prod}
data: {values.yaml: 'suffix: flux'}
";

const APPLICATION: &str = "\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop}
spec:
  destination: {namespace: prod}
  source:
    path: charts/web
    helm:
      valueFiles: [prod.yaml]
      parameters: [{name: exposed, value: 'true'}]
";

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn the_chart_is_rendered_as_the_controller_would() {
    let service =
        faulty_service("{{ .Release.Name }}-{{ .Release.Namespace }}-{{ .Values.suffix }}");
    let template = format!("{{{{ if .Values.exposed }}}}\n{service}{{{{ end }}}}\n");
    for project in Project::with_each_helm() {
        project
            .write_chart("charts/web")
            .write("charts/web/templates/service.yaml", &template)
            .write("charts/web/prod.yaml", "suffix: argo\n");
        for (manifest, name, files) in [
            (HELM_RELEASE, "shop-prod-flux", json!([])),
            (
                APPLICATION,
                "shop-prod-argo",
                json!(["charts/web/prod.yaml"]),
            ),
        ] {
            project.write("apps/shop.yaml", manifest);
            for path in [".", "apps"] {
                let report = project.lint(&[path]);
                assert_eq!(report.verdicts(), ["error orphaned-field"]);
                assert_eq!(report.names(), [name]);
                assert_eq!(
                    report.only_finding()["renderedWith"],
                    json!({"values": files, "set": [], "installedBy": "apps/shop.yaml"})
                );
            }
        }
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_fault_of_the_chart_is_one_finding_however_often_it_is_installed() {
    for project in Project::with_each_helm() {
        project
            .write_chart("charts/web")
            .write(
                "charts/web/templates/service.yaml",
                faulty_service("{{ .Release.Name }}"),
            )
            .write("apps/shop.yaml", HELM_RELEASE)
            .write("apps/blog.yaml", HELM_RELEASE.replace("shop", "blog"));
        assert_eq!(project.lint(&[]).verdicts(), ["error orphaned-field"]);
    }
}

/// The name that the chart renders for `declaration`: its namespace, then `a.b` and `c` with their types.
fn rendered_name(declaration: serde_json::Value, beside: &str) -> String {
    let name = "{{ .Release.Namespace }}{{ range list .Values.a.b .Values.c }}-{{ kindOf . }}.{{ . }}{{ end }}";
    // One fault is reported once, so the chart's own defaults must not show it.
    let template = format!(
        "{{{{ if eq .Release.Name \"shop\" }}}}\n{}{{{{ end }}}}\n",
        faulty_service(name)
    );
    let project = Project::with_helm(crate::support::tools::helm4());
    project
        .write_chart("web")
        .write("web/values.yaml", "{a: {b: x}, c: x}")
        .write("web/envs/1.yaml", "c: one")
        .write("web/envs/2.yaml", "c: two")
        .write("web/text", "file")
        .write("web/templates/service.yaml", template)
        .write("apps/shop.yaml", format!("{declaration}\n---\n{beside}"));
    project.lint(&["apps"]).names().concat()
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn each_helm_option_of_an_application_counts() {
    let parameter = |name, value| json!({"name": name, "value": value});
    let rows = [
        (json!({"namespace": "other"}), "other-string.x-string.x"),
        (
            json!({"valueFiles": ["absent.yaml", "envs/*.yaml"], "ignoreMissingValueFiles": true}),
            "prod-string.x-string.two",
        ),
        (
            json!({"valueFiles": ["envs/*.yaml", "envs/1.yaml"]}),
            "prod-string.x-string.one",
        ),
        (
            json!({"parameters": [parameter("a.b", "7"), parameter("c", "$ARGOCD_APP_NAME,1.5")]}),
            "prod-int64.7-string.shop,1.5",
        ),
        (
            json!({"parameters": [{"name": "c", "value": "true", "forceString": true}]}),
            "prod-string.x-string.true",
        ),
        (
            json!({"fileParameters": [{"name": "c", "path": "text"}]}),
            "prod-string.x-string.file",
        ),
    ];
    assert_rows(rows.map(|(helm, expected)| {
        let spec = json!({"destination": {"namespace": "prod"}, "source": {"path": "web", "helm": helm}});
        let application = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "shop"}, "spec": spec});
        (helm.to_string(), rendered_name(application, ""), expected)
    }));
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_target_path_is_set_as_flux_sets_it() {
    let beside = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "v", "namespace": "prod"}, "data": {"plain": "False", "quoted": "'false'"}});
    let rows = [
        ("a.b", "plain", false, "prod-bool.false-string.inline"),
        ("a.b", "quoted", false, "prod-string.false-string.inline"),
        ("a.b", "plain", true, "prod-string.False-string.inline"),
        // At the top, Flux copies the inline value back over it.
        ("c", "plain", false, "prod-string.inline-string.inline"),
    ];
    assert_rows(rows.map(|(path, key, is_literal, expected)| {
        let from = json!([{"kind": "ConfigMap", "name": "v", "valuesKey": key, "targetPath": path, "literal": is_literal}]);
        let spec = json!({"chart": {"spec": {"chart": "web"}}, "valuesFrom": from, "values": {"a": {"b": "inline"}, "c": "inline"}});
        let release = json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "shop", "namespace": "prod"}, "spec": spec});
        (from.to_string(), rendered_name(release, &beside.to_string()), expected)
    }));
}
