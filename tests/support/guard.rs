//! A cluster that serves MutatingAdmissionPolicies, and `caulk guard` on it.

use serde_json::{Value, json};

use super::api::{self, Api};
use super::certificates::Authority;
use super::cluster::{Cluster, Options, User, unique_name};
use super::command::{isolated, run};
use super::tools;
use super::wait::wait_until;

pub const BUNDLE: &str = "/webhooks/0/clientConfig/caBundle";

pub fn start_cluster() -> Cluster {
    let flags = [
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ];
    Cluster::start(&Options {
        flags: flags.map(String::from).into(),
        ..Options::default()
    })
}

/// A webhook configuration that matches no request.
pub fn configuration(name: &str, bundle: &str) -> Value {
    let service = json!({"name": "hook", "namespace": "apps"});
    let webhook = json!({
        "name": "check.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": service, "caBundle": bundle},
    });
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": name},
        "webhooks": [webhook],
    })
}

/// `caulk guard | kubectl VERB -f -`.
pub fn pipe_to_kubectl(cluster: &Cluster, verb: &str) {
    let home = cluster.scratch();
    let command = |program: &std::path::Path, arguments: &[&str]| {
        let mut command = isolated(program, home.path());
        run(command
            .env("KUBECONFIG", cluster.kubeconfig(User::Admin))
            .args(arguments))
        .succeeds()
    };
    std::fs::write(
        home.path().join("guard.yaml"),
        command(&tools::caulk(), &["guard"]).stdout,
    )
    .unwrap();
    command(&tools::kubectl(), &[verb, "--filename=guard.yaml"]);
}

/// Installs the guard, and waits until the API server acts on this very version.
pub fn install(cluster: &Cluster) {
    let (api, name) = (cluster.api(), unique_name("canary"));
    let [stale, written] = [(); 2].map(|()| Authority::new("canary").bundle());
    let mut canary = configuration(&name, &stale);
    canary["metadata"]["annotations"] =
        json!({"kubectl.kubernetes.io/last-applied-configuration": canary.to_string()});
    api.create(&canary);
    let path = api::path_of(&canary);
    // Only a policy that lists the canary leaves its bundle exactly as it is.
    let write = || api.set("controller", &path, BUNDLE, written.as_str());
    write();
    pipe_to_kubectl(cluster, "apply");
    wait_until("the guard to act", || {
        write();
        bundle_after(&api, "helm", &canary) == written
    });
}

/// The first bundle that a forced apply of `object` leaves.
pub fn bundle_after(api: &Api, manager: &str, object: &Value) -> String {
    let stored = api.apply(manager, object);
    stored
        .pointer(BUNDLE)
        .and_then(Value::as_str)
        .unwrap_or_default()
        .to_owned()
}
