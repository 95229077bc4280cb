//! The commands that share the pipeline, against a real API server.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::fixtures::objects::{self, BUNDLE, Objects, WEBHOOK};
use crate::fixtures::project::Project;
use crate::support::api;
use crate::support::cluster::{Cluster, User, unique_name};

/// A project with a kubeconfig, for `--kubeconfig=kubeconfig`.
fn project_with(kubeconfig: &Value) -> Project {
    let project = Project::new();
    project.write("kubeconfig", kubeconfig.to_string());
    project
}

fn admin_kubeconfig() -> Value {
    Cluster::shared().kubeconfig_content(User::Admin)
}

/// A release whose webhook configuration no other test has.
fn renamed(release: Objects) -> Objects {
    release.set(&format!("{WEBHOOK}/metadata/name"), unique_name("hook"))
}

/// How often `lint --live` asks for a credential, over this many folders.
fn credential_helper_runs(folders: usize) -> usize {
    let credential = json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "status": {"token": Cluster::shared().token(User::Admin)},
    });
    let project = Project::new();
    let (helper, runs) = (project.path("helper"), project.path("runs"));
    let script = format!(
        "#!/bin/sh\necho >>'{}'\necho '{credential}'\n",
        runs.display()
    );
    project.write("helper", script);
    fs::set_permissions(&helper, Permissions::from_mode(0o700)).unwrap();
    let mut kubeconfig = admin_kubeconfig();
    kubeconfig["users"][0]["user"] = json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": helper,
        "interactiveMode": "Never",
    }});
    project.write("kubeconfig", kubeconfig.to_string());
    for folder in 0..folders {
        let release = renamed(objects::with_outside_secret());
        project.write(&format!("apps/{folder}/app.yaml"), release.yaml());
    }

    let report = project.lint(&["apps", "--live", "--kubeconfig=kubeconfig"]);

    assert_eq!(report.errors(), "");
    assert_eq!(report.trust_points().len(), folders);
    project.read("runs").lines().count()
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn lint_connects_once_for_all_folders() {
    assert_eq!(credential_helper_runs(5), credential_helper_runs(1));
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn flux_is_told_to_ignore_a_selector_that_aks_extended_and_never_to_remove_it() {
    let release = renamed(objects::injected())
        .exempting(&["apps"])
        .set(BUNDLE, "Cg==");
    let (api, webhook) = (Cluster::shared().api(), release.get(WEBHOOK));
    api.apply("helm", &webhook);
    api.set(
        "admissionsenforcer",
        &api::path_of(&webhook),
        "/webhooks/0/namespaceSelector/matchExpressions/-",
        json!({"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]}),
    );
    let arguments = ["gitops", "flux", "-", "--live", "--kubeconfig=kubeconfig"];

    let outcome = project_with(&admin_kubeconfig()).pipe(release.yaml(), &arguments);

    let settings: Value = serde_yaml::from_str(&outcome.succeeds().stdout).unwrap();
    let ignored = settings["spec"]["driftDetection"].to_string();
    let patches = settings["spec"]["postRenderers"].to_string();
    assert!(
        ignored.contains("/webhooks/0/namespaceSelector"),
        "{ignored}"
    );
    assert!(patches.contains("caBundle"), "{patches}");
    assert!(!patches.contains("namespaceSelector"), "{patches}");
}
