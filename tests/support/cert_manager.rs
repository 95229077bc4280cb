//! cert-manager's kinds, without its controllers.

use std::sync::Once;

use serde_json::json;

use super::cluster::Cluster;
use super::wait::wait_until;

/// Where the kinds are served.
pub const ROOT: &str = "/apis/cert-manager.io/v1";

/// Defines the kinds in the shared cluster, unless another test has.
pub fn define_kinds() {
    static DEFINED: Once = Once::new();
    DEFINED.call_once(|| {
        define("Certificate", "certificates", "Namespaced");
        define("Issuer", "issuers", "Namespaced");
        define("ClusterIssuer", "clusterissuers", "Cluster");
    });
}

fn define(kind: &str, plural: &str, scope: &str) {
    let api = Cluster::shared().api();
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"openAPIV3Schema": anything});
    api.create(&json!({
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.cert-manager.io")},
        "spec": {
            "group": "cert-manager.io",
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    }));
    wait_until("the kind to be served", || {
        let listed = api.try_get(ROOT).unwrap_or_default();
        listed.to_string().contains(&format!("\"{plural}\""))
    });
}
