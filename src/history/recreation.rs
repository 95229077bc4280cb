//! What `--recreate` may delete for Helm to create again, and what becomes of its pods.

use serde_json::{Map, Value};

use super::deletions::holds_data;
use crate::context::Context;
use crate::manifest::{Fields, Object};
use crate::trust::{Workload, has_all};

/// Whether `object` can take the place of its present version with no data or address lost.
pub fn is_possible<'a>(context: Context<'a>, object: &'a Object) -> bool {
    let Some(old) = context
        .live(object)
        .found()
        .or(context.last(object).found())
    else {
        return false;
    };
    let new_claims: Vec<_> = claim_names(object).collect();
    !holds_data(object)
        && !object.is_hook()
        && old.value["status"]["loadBalancer"]["ingress"]
            .items()
            .is_empty()
        && claim_names(old).all(|name| new_claims.contains(&name))
}

fn claim_names(object: &Object) -> impl Iterator<Item = &Value> {
    let templates = object.value["spec"]["volumeClaimTemplates"].items().iter();
    templates.map(|template| &template["metadata"]["name"])
}

/// Whether the old pods serve until their successors are ready. A Deployment whose strategy is
/// `Recreate` cannot run beside them.
pub fn keeps_pods(object: &Object) -> bool {
    matches!(object.kind(), "Deployment" | "StatefulSet" | "DaemonSet")
        && object.value["spec"]["strategy"]["type"] != "Recreate"
}

/// The labels that an old pod needs, so that the Services of `workload` go on selecting it. A
/// StatefulSet or DaemonSet then adopts the pod. A ReplicaSet would replace one whose labels change,
/// so a Deployment's only gain some.
pub fn labels_for(workload: &Object, old: &Value) -> Value {
    let mut labels: Map<_, _> = old.as_object().cloned().unwrap_or_default();
    for (key, value) in workload.value["spec"]["template"]["metadata"]["labels"].entries() {
        if workload.kind() != "Deployment" || !labels.contains_key(key) {
            labels.insert(key.to_owned(), value.clone());
        }
    }
    labels.into()
}

/// A Service that is without pods for a while when `object` is replaced.
pub fn interrupted_service<'a>(context: Context<'a>, object: &'a Object) -> Option<&'a Object> {
    let (new, old) = (
        Workload::of(object)?,
        Workload::of(context.live(object).found()?)?,
    );
    let labels = labels_for(object, old.pod_labels());
    let mut services = context.input.of_kind("Service");
    services.find(|service| {
        let selector = &service.value["spec"]["selector"];
        let before = context
            .live(service)
            .found()
            .map(|it| &it.value["spec"]["selector"]);
        let serves = |selector, labels| Value::is_object(selector) && has_all(selector, labels);
        serves(selector, new.pod_labels())
            && before.is_some_and(|before| {
                serves(before, old.pod_labels())
                    && !(keeps_pods(object) && serves(before, &labels) && serves(selector, &labels))
            })
    })
}
