//! `caulk gitops`.

use serde_json::{Value, json};

use crate::fixtures::charts::PLACEHOLDER_LINE;
use crate::fixtures::objects::{
    self, BUNDLE, CRD, CRD_BUNDLE, INJECT_FROM, Objects, WEBHOOK, injected,
};
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_contains;
use crate::support::command::run;
use crate::support::tools;

/// The `spec` that caulk suggests for `tool`.
fn settings(tool: &str, objects: &Objects) -> Value {
    let output = Project::new()
        .pipe(objects.yaml(), &["gitops", tool, "-"])
        .succeeds()
        .stdout;
    serde_yaml::from_str::<Value>(&output).expect("YAML")["spec"].clone()
}

#[test]
fn argo_cd_ignores_the_bundle_of_a_webhook_by_its_name() {
    let ignore = json!({
        "group": "admissionregistration.k8s.io",
        "kind": WEBHOOK,
        "name": "hook",
        "jqPathExpressions": [
            ".webhooks[]? | select(.name == \"check.example.com\") | .clientConfig.caBundle",
        ],
    });
    let policy = json!({"syncOptions": ["RespectIgnoreDifferences=true"]});
    assert_eq!(
        settings("argocd", &injected()),
        json!({"ignoreDifferences": [ignore], "syncPolicy": policy})
    );
}

#[test]
fn flux_gets_no_patch_for_a_bundle_that_is_absent() {
    let target = json!({"group": "admissionregistration.k8s.io", "kind": WEBHOOK, "name": "hook"});
    let ignore = json!({"target": target, "paths": ["/webhooks/0/clientConfig/caBundle"]});
    assert_eq!(
        settings("flux", &injected()),
        json!({"driftDetection": {"ignore": [ignore]}})
    );
}

#[test]
fn a_bundle_without_a_writer_needs_nothing() {
    for tool in ["argocd", "flux"] {
        assert_eq!(
            settings(tool, &objects::serving(&objects::new_pair())),
            Value::Null
        );
    }
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn kustomize_applies_the_flux_patches() {
    let healthy =
        injected()
            .with(objects::conversion_crd())
            .annotate(CRD, INJECT_FROM, "apps/hook-cert");
    let faulty = healthy
        .clone()
        .set(BUNDLE, objects::unrelated_bundle())
        .set(CRD_BUNDLE, "Cg==");
    let patches = &settings("flux", &faulty)["postRenderers"][0]["kustomize"]["patches"];
    let kustomization =
        json!({"resources": ["app.yaml"], "sortOptions": {"order": "fifo"}, "patches": patches});

    let project = Project::new();
    project
        .write("app.yaml", faulty.yaml())
        .write("kustomization.yaml", kustomization.to_string());
    let built = run(project.command(&tools::extra("kustomize")).arg("build")).succeeds();
    assert_eq!(Objects::parse(&built.stdout), healthy);
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_chart_needs_its_real_release_and_namespace() {
    for project in Project::with_each_helm() {
        project.write_webhook_chart("web", PLACEHOLDER_LINE);
        assert_contains(
            &project.caulk(&["gitops", "flux", "web"]).succeeds().stderr,
            "--release",
        );
        let named = project
            .caulk(&["gitops", "flux", "web", "--release=web", "-n", "apps"])
            .succeeds();
        assert_contains(&named.stdout, "op: remove");
        assert_eq!(named.stderr, "");
    }
}
