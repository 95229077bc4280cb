//! A Flux HelmRelease or an Argo CD Application leads to a chart in the tree, with its values.

use serde_json::json;

use crate::fixtures::charts::faulty_service;
use crate::fixtures::project::Project;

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
