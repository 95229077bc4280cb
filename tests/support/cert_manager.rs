//! cert-manager's kinds, without its controllers.

use serde_json::json;

use super::api::{self, Api};
use super::wait::wait_until;

/// Where the kinds are served.
pub const ROOT: &str = "/apis/cert-manager.io/v1";

/// Defines the kinds, unless another test has.
pub fn define_kinds(api: &Api) {
    define(api, "Certificate", "certificates", "Namespaced");
    define(api, "Issuer", "issuers", "Namespaced");
    define(api, "ClusterIssuer", "clusterissuers", "Cluster");
}

fn define(api: &Api, kind: &str, plural: &str, scope: &str) {
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"openAPIV3Schema": anything});
    // This fails if another test has come first.
    let _ = api.post(
        &api::collection("CustomResourceDefinition", ""),
        &json!({
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.cert-manager.io")},
            "spec": {
                "group": "cert-manager.io",
                "scope": scope,
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        }),
    );
    wait_until("the kind to be served", || {
        let listed = api.try_get(ROOT).unwrap_or_default();
        listed.to_string().contains(&format!("\"{plural}\""))
    });
}
