//! Whether the NetworkPolicies of the input let the API server reach a port of a pod.

use std::collections::HashMap;

use serde_json::Value;

use super::ports::Target;
use crate::manifest::{Fields, Inventory, Object};
use crate::trust::{Workload, selects};

/// Bounds the work for one pod. More policies than this on it are not judged.
const MOST_POLICIES: usize = 64;

type Label<'a> = (&'a str, &'a str);

/// The ingress policies, each filed under the rarest label that it requires, if any.
pub struct NetworkPolicies<'a> {
    input: &'a Inventory,
    by_label: HashMap<(Option<&'a str>, Option<Label<'a>>), Vec<&'a Object>>,
}

/// A NetworkPolicy that keeps the API server from a port.
pub struct Barrier<'a> {
    pub policy: &'a Object,
    /// The port is open, but only to pods.
    pub admits_pods: bool,
}

impl<'a> NetworkPolicies<'a> {
    /// Indexes the policies of the input that restrict ingress.
    pub fn of(input: &'a Inventory) -> Self {
        let mut by_label = HashMap::<_, Vec<_>>::new();
        // A network plugin's own policies may admit what the standard ones do not.
        if input.objects().any(is_plugins_policy) {
            return Self { input, by_label };
        }
        for policy in input.of_kind("NetworkPolicy").filter(|it| isolates(it)) {
            let namespace = input.namespace_of(policy);
            let required = labels_in(&policy.value["spec"]["podSelector"]["matchLabels"]);
            let rarest = required
                .min_by_key(|&label| by_label.get(&(namespace, Some(label))).map_or(0, Vec::len));
            by_label
                .entry((namespace, rarest))
                .or_default()
                .push(policy);
        }
        Self { input, by_label }
    }

    /// A policy that isolates the pod, when none admits the API server to `port`.
    pub fn barrier(&self, pod: &Workload<'a>, port: u64) -> Option<Barrier<'a>> {
        if pod.spec()["hostNetwork"] == true {
            return None;
        }
        let policies = self.selecting(pod)?;
        let mut barrier = Barrier {
            policy: policies.first()?,
            admits_pods: false,
        };
        for policy in policies {
            for rule in policy.value["spec"]["ingress"].items() {
                if !opens_port(rule, pod, port) {
                    continue;
                }
                if may_admit_api_server(rule) {
                    return None;
                }
                barrier = Barrier {
                    policy,
                    admits_pods: true,
                };
            }
        }
        Some(barrier)
    }

    fn selecting(&self, pod: &Workload<'a>) -> Option<Vec<&'a Object>> {
        let namespace = self.input.namespace_of(pod.object);
        let mut policies = Vec::new();
        for label in labels_in(pod.pod_labels()).map(Some).chain([None]) {
            let filed = self.by_label.get(&(namespace, label));
            let filed = filed.map_or(&[][..], Vec::as_slice);
            if filed.len() > MOST_POLICIES {
                return None;
            }
            for &policy in filed {
                if selects(&policy.value["spec"]["podSelector"], pod.pod_labels()) {
                    policies.push(policy);
                }
            }
        }
        Some(policies)
    }
}

fn labels_in(labels: &Value) -> impl Iterator<Item = Label<'_>> {
    labels.entries().map(|(key, value)| (key, value.text()))
}

fn is_plugins_policy(object: &Object) -> bool {
    object.kind().ends_with("NetworkPolicy") && object.group() != "networking.k8s.io"
}

fn isolates(policy: &Object) -> bool {
    let types = policy.value["spec"]["policyTypes"].items();
    types.is_empty() || types.iter().any(|kind| kind == "Ingress")
}

fn opens_port(rule: &Value, pod: &Workload, port: u64) -> bool {
    let entries = rule["ports"].items();
    entries.is_empty() || entries.iter().any(|entry| includes(entry, pod, port))
}

fn includes(entry: &Value, pod: &Workload, port: u64) -> bool {
    if !matches!(entry["protocol"].text(), "" | "TCP") {
        return false;
    }
    let Some(target) = Target::written(&entry["port"]) else {
        return true;
    };
    let Some(first) = target.number_in(pod) else {
        return false;
    };
    (first..=entry["endPort"].as_u64().unwrap_or(first)).contains(&port)
}

fn may_admit_api_server(rule: &Value) -> bool {
    let peers = rule["from"].items();
    peers.is_empty() || peers.iter().any(may_be_api_server)
}

/// The API server comes from an address, or through a tunnel that ends in a system namespace.
fn may_be_api_server(peer: &Value) -> bool {
    const SYSTEM_HINTS: [&str; 4] = ["kube-system", "apiserver", "konnectivity", "host-network"];
    let namespaces = &peer["namespaceSelector"];
    let text = peer.to_string();
    peer["ipBlock"].is_object()
        || SYSTEM_HINTS.iter().any(|hint| text.contains(hint))
        || namespaces.is_object()
            && selects(namespaces, &Value::Null)
            && selects(&peer["podSelector"], &Value::Null)
}
