//! Makes the API server call a backend, using its latest configuration.
//!
//! The API server learns of changes through informers, so for a moment after an upgrade it still
//! uses the previous bundle, and a call would prove nothing. An informer delivers changes in order:
//! once a sentinel of the same kind has taken effect, so has everything written before it.

use serde_json::{Value, json};

use super::api::{self, Api};
use super::backend::Backend;
use super::cluster::unique_name;
use super::wait::wait_until;

/// Webhooks under test select ConfigMaps that have this label, so that they catch nothing else.
pub const PROBE_LABEL: &str = "probe";

pub enum Call {
    /// Through the webhook configurations that select ConfigMaps with [`PROBE_LABEL`] in a
    /// namespace.
    Admission { namespace: String },
    /// Through the cluster-scoped CRD `widgets.GROUP`, which stores `v1` and also serves `v2`.
    Conversion { group: String },
    /// Through the APIService `v1.GROUP`.
    Aggregation { group: String },
}

impl Call {
    /// Returns how many requests reached `backend` (at least one), or else the API server's error.
    pub fn make(&self, api: &Api, backend: &Backend) -> Result<usize, String> {
        self.catch_up(api);
        let before = backend.calls();
        match self {
            Self::Admission { namespace } => admit(api, namespace, PROBE_LABEL).or_else(|_| {
                reload_webhooks(api, namespace);
                self.catch_up(api);
                admit(api, namespace, PROBE_LABEL)
            }),
            Self::Conversion { group } => {
                let widget = json!({
                    "apiVersion": format!("{group}/v2"),
                    "kind": "Widget",
                    "metadata": {"name": "a"},
                });
                api.post(&format!("/apis/{group}/v2/widgets?dryRun=All"), &widget)
            }
            Self::Aggregation { group } => api.try_get(&format!("/apis/{group}/v1/widgets")),
        }?;
        match backend.calls() - before {
            0 => Err("the API server did not call the backend".into()),
            calls => Ok(calls),
        }
    }

    fn catch_up(&self, api: &Api) {
        match self {
            Self::Admission { namespace } => {
                catch_up_with_webhooks(api, "MutatingWebhookConfiguration", namespace);
                catch_up_with_webhooks(api, "ValidatingWebhookConfiguration", namespace);
            }
            Self::Conversion { .. } => catch_up_with_crds(api),
            Self::Aggregation { group } => {
                // The availability check skips verification, so a wrong bundle does not hold this
                // up.
                let path = api::path("APIService", "", &format!("v1.{group}"));
                let is_available = || api.get(&path)["status"]["conditions"][0]["status"] == "True";
                wait_until("the APIService to be available", is_available);
                catch_up_with_api_services(api);
            }
        }
    }
}

/// One admission call, under whatever configuration the API server has at this moment.
pub fn admit(api: &Api, namespace: &str, label: &str) -> api::Reply {
    let probe = json!({"metadata": {"name": "probe", "labels": {label: "true"}}});
    api.post(
        &format!("{}?dryRun=All", api::collection("ConfigMap", namespace)),
        &probe,
    )
}

/// When other configurations change at the same moment, the API server may cache the old version of
/// one until its next update. This makes such an update, and leaves nothing of it.
fn reload_webhooks(api: &Api, namespace: &str) {
    for kind in [
        "MutatingWebhookConfiguration",
        "ValidatingWebhookConfiguration",
    ] {
        for configuration in api.get(&api::collection(kind, ""))["items"]
            .as_array()
            .unwrap()
        {
            if configuration["webhooks"][0]["clientConfig"]["service"]["namespace"] == namespace {
                let path = api::path(
                    kind,
                    "",
                    configuration["metadata"]["name"].as_str().unwrap(),
                );
                for value in [json!("true"), Value::Null] {
                    api.merge(
                        "reload",
                        &path,
                        &json!({"metadata": {"annotations": {"reload": value}}}),
                    );
                }
            }
        }
    }
}

/// The sentinel names a Service that does not exist, so it rejects what it selects without
/// dialling.
fn catch_up_with_webhooks(api: &Api, kind: &str, namespace: &str) {
    let name = unique_name("sentinel");
    let webhook = format!("{name}.caulk.test");
    let sentinel = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": name},
        "webhooks": [{
            "name": webhook,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": {"namespace": namespace, "name": name}},
            "objectSelector": {"matchLabels": {&name: "true"}},
            "rules": [{
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "operations": ["CREATE"],
                "resources": ["configmaps"],
            }],
        }],
    });
    pass_sentinel(api, &sentinel, || {
        admit(api, namespace, &name).is_err_and(|error| error.contains(&webhook))
    });
}

fn catch_up_with_crds(api: &Api) {
    let group = format!("{}.caulk.test", unique_name("sentinel"));
    let sentinel = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("sentinels.{group}")},
        "spec": {
            "group": group,
            "scope": "Cluster",
            "names": {"kind": "Sentinel", "plural": "sentinels"},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": {"type": "object"}},
            }],
        },
    });
    pass_sentinel(api, &sentinel, || {
        api.try_get(&format!("/apis/{group}/v1")).is_ok()
    });
}

fn catch_up_with_api_services(api: &Api) {
    let group = format!("{}.caulk.test", unique_name("sentinel"));
    let sentinel = json!({
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": {"name": format!("v1.{group}")},
        "spec": {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1},
    });
    pass_sentinel(api, &sentinel, || {
        api.try_get(&format!("/apis/{group}")).is_ok()
    });
}

fn pass_sentinel(api: &Api, sentinel: &Value, has_effect: impl FnMut() -> bool) {
    api.create(sentinel);
    wait_until("a sentinel to take effect", has_effect);
    api.delete(&api::path_of(sentinel)).unwrap();
}
