//! Fields that something in the cluster sets.

use serde_json::{Value, json};

use super::{advice, remarks_in, settings, spec_in};
use crate::fixtures::charts::PLACEHOLDER_LINE;
use crate::fixtures::objects::{
    self, BUNDLE, CRD, CRD_BUNDLE, INJECT_FROM, Objects, WEBHOOK, injected,
};
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_contains;
use crate::support::command::run;
use crate::support::tools;

const BUNDLE_PATH: &str =
    ".webhooks[]? | select(.name == \"check.example.com\") | .clientConfig.caBundle";

#[test]
fn argo_cd_ignores_a_bundle_by_its_writer_and_by_the_name_of_its_webhook() {
    let ignore = json!({
        "group": "admissionregistration.k8s.io",
        "kind": WEBHOOK,
        "name": "hook",
        "managedFieldsManagers": ["cainjector", "cert-manager-cainjector"],
        "jqPathExpressions": [BUNDLE_PATH],
    });
    let policy = json!({"syncOptions": ["RespectIgnoreDifferences=true"]});
    assert_eq!(
        settings("argocd", &injected()),
        json!({"ignoreDifferences": [ignore], "syncPolicy": policy})
    );
}

#[test]
fn a_certificate_yields_only_to_an_injector_that_has_really_written() {
    let doubtful = objects::with_outside_secret()
        .set(BUNDLE, objects::unrelated_bundle())
        .annotate(WEBHOOK, INJECT_FROM, "apps/unseen");
    let entry = &settings("argocd", &doubtful)["ignoreDifferences"][0];
    assert_eq!(entry["managedFieldsManagers"][0], "cainjector");
    assert_eq!(entry["jqPathExpressions"], Value::Null);
    assert_eq!(settings("flux", &doubtful)["postRenderers"], Value::Null);
}

#[test]
fn a_placeholder_is_ignored_though_its_writer_is_out_of_sight() {
    let spec = settings("argocd", &objects::without_source().set(BUNDLE, "Cg=="));
    let entry = &spec["ignoreDifferences"][0];
    assert_eq!(entry["jqPathExpressions"], json!([BUNDLE_PATH]));
}

#[test]
fn a_hook_gets_a_warning_in_place_of_an_entry() {
    let hook = objects::self_patching().annotate(WEBHOOK, "helm.sh/hook", "post-upgrade");
    for tool in ["argocd", "flux"] {
        let output = advice(tool, &hook);
        assert_eq!(spec_in(&output), Value::Null);
        assert_contains(&remarks_in(&output), "ignoring cannot help");
    }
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
fn a_bundle_without_a_writer_gets_no_entry() {
    for tool in ["argocd", "flux"] {
        let own_pair = objects::serving(&objects::new_pair());
        assert_eq!(settings(tool, &own_pair), Value::Null);
    }
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn flux_patches_keep_the_order_of_webhooks_and_outlive_the_field() {
    let mut healthy =
        injected()
            .with(objects::conversion_crd())
            .annotate(CRD, INJECT_FROM, "apps/hook-cert");
    let webhooks = ["z", "m", "a"].map(|name| {
        let mut webhook = healthy.get(&format!("{WEBHOOK}/webhooks/0"));
        webhook["name"] = format!("{name}.example.com").into();
        webhook
    });
    healthy = healthy.set(&format!("{WEBHOOK}/webhooks"), json!(webhooks));
    let faulty = healthy
        .clone()
        .set(&BUNDLE.replace("/0/", "/1/"), objects::unrelated_bundle())
        .set(CRD_BUNDLE, "Cg==");
    let patches = &settings("flux", &faulty)["postRenderers"][0]["kustomize"]["patches"];
    let kustomization =
        json!({"resources": ["app.yaml"], "sortOptions": {"order": "fifo"}, "patches": patches});

    for rendered in [&faulty, &healthy] {
        let project = Project::new();
        project
            .write("app.yaml", rendered.yaml())
            .write("kustomization.yaml", kustomization.to_string());
        let built = run(project.command(&tools::extra("kustomize")).arg("build")).succeeds();
        assert_eq!(Objects::parse(&built.stdout), healthy);
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn flux_gets_no_patch_for_a_file_in_crds() {
    let crd = Objects(vec![objects::conversion_crd()]).set(CRD_BUNDLE, "Cg==");
    let project = Project::with_helm(tools::helm4());
    project
        .write_chart("web")
        .write("web/crds/a.yaml", crd.yaml());
    let output = project.caulk(&["gitops", "flux", "web"]).succeeds().stdout;
    assert_eq!(spec_in(&output)["postRenderers"], Value::Null);
    assert_contains(&remarks_in(&output), "no patch reaches");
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
        assert_contains(&named.stdout, "caBundle: null");
        assert_eq!(named.stderr, "");
    }
}
