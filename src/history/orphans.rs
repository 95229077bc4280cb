//! Fields that are left over: from another strategy or Service type, or from another cluster.

use serde_json::Value;

use crate::apply::{Effect, Field, FieldState, LiveField, Method, effect};
use crate::cluster::Seen;
use crate::context::Context;
use crate::manifest::{FieldPath, Fields, Object};

/// A rendered or live field that another setting of its object forbids.
pub struct OrphanedField {
    pub path: FieldPath,
    /// The setting that forbids the field.
    pub forbidden_by: String,
    pub is_rendered: bool,
    /// The API server's words; `None` where it tolerates the field.
    pub refusal: Option<&'static str>,
    pub remedy: Remedy,
}

/// How to get rid of an orphaned field.
pub enum Remedy {
    Remove,
    /// Only an explicit null makes Helm's patch delete the live value.
    SetNull,
    /// No output works: the live `strategy` must first be set to this `kind` alone.
    Patch {
        strategy: &'static str,
        kind: &'static str,
    },
}

const NOT_WITH_RECREATE: &str =
    "rollingUpdate: Forbidden: may not be specified when strategy `type` is 'Recreate'";
const NOT_WITH_ON_DELETE: &str =
    "rollingUpdate: Invalid value: only allowed for updateStrategy 'RollingUpdate'";
const NO_NODE_PORT: &str = "nodePort: Forbidden: may not be used when `type` is 'ClusterIP'";
const NO_TRAFFIC_POLICY: &str =
    "externalTrafficPolicy: Invalid value: may only be set for externally-accessible services";

/// The fields of `object` that its strategy or Service type forbids.
pub fn find<'a>(context: Context<'a>, object: &'a Object) -> Vec<OrphanedField> {
    let (field, kind, refusal) = match (object.group(), object.kind()) {
        ("", "Service") => return cluster_ip_extras(context, object),
        ("apps", "Deployment") => ("strategy", "Recreate", Some(NOT_WITH_RECREATE)),
        ("apps", "StatefulSet") => ("updateStrategy", "OnDelete", Some(NOT_WITH_ON_DELETE)),
        ("apps", "DaemonSet") => ("updateStrategy", "OnDelete", None),
        _ => return Vec::new(),
    };
    Vec::from_iter(rolling_update(context, object, field, kind, refusal))
}

fn rolling_update<'a>(
    context: Context<'a>,
    object: &'a Object,
    field: &'static str,
    kind: &'static str,
    refusal: Option<&'static str>,
) -> Option<OrphanedField> {
    let strategy = FieldPath::of("spec").key(field);
    if strategy.read(&object.value)["type"] != kind {
        return None;
    }
    let path = strategy.key("rollingUpdate");
    let rendered = path.get(&object.value);
    let is_rendered = rendered.is_some_and(|value| !value.is_null());
    let remedy = match outlives_removal(context, object, &strategy) {
        Some(method) if method.is_patch() && rendered != Some(&Value::Null) => Remedy::SetNull,
        Some(method) if method.is_server_side() && refusal.is_some() => Remedy::Patch {
            strategy: field,
            kind,
        },
        _ if is_rendered => Remedy::Remove,
        _ => return None,
    };
    Some(OrphanedField {
        path,
        forbidden_by: format!("the strategy {kind}"),
        is_rendered,
        refusal,
        remedy,
    })
}

/// The apply method, if the live `rollingUpdate` would stay when the manifest omits it.
fn outlives_removal<'a>(
    context: Context<'a>,
    object: &'a Object,
    strategy: &FieldPath,
) -> Option<Method> {
    let field = Field::of(context, object, strategy.key("rollingUpdate"));
    let is_live = match context.live(object) {
        // With no strategy in the last manifest, the server filled one in.
        Seen::Hidden => strategy.read(&context.last(object).found()?.value)["type"].is_null(),
        _ => field.live_value().is_some(),
    };
    if !is_live {
        return None;
    }
    let state = field.state();
    // A Deployment's strategy is patched as a whole.
    if state.method.is_patch() && object.kind() == "Deployment" {
        return None;
    }
    // Null is harmless, so a last manifest that is unknown counts as one that deletes nothing.
    let stored = match state.stored {
        Seen::Found(stored) if !stored.is_null() => Seen::Found(stored),
        _ => Seen::Absent,
    };
    let state = FieldState {
        stored,
        live: Some(field.live.value),
        ..state
    };
    (effect(state, None) == Effect::Untouched).then_some(state.method)
}

fn cluster_ip_extras<'a>(context: Context<'a>, service: &'a Object) -> Vec<OrphanedField> {
    let spec = &service.value["spec"];
    if !matches!(spec["type"].text(), "" | "ClusterIP") {
        return Vec::new();
    }
    let mut orphans = Vec::new();
    for (index, port) in spec["ports"].items().iter().enumerate() {
        if port["nodePort"].as_i64().is_some_and(|number| number != 0) {
            let path = FieldPath::of("spec.ports").index(index).key("nodePort");
            orphans.push(cluster_ip_extra(path, NO_NODE_PORT));
        }
    }
    if spec["externalTrafficPolicy"].non_empty().is_some() && spec["externalIPs"].items().is_empty()
    {
        let path = FieldPath::of("spec.externalTrafficPolicy");
        orphans.push(cluster_ip_extra(path, NO_TRAFFIC_POLICY));
    }
    if !orphans.is_empty()
        && spec["type"].is_null()
        && let Some(live) = context.live(service).found()
        && is_exposed_by_another(live)
    {
        orphans.clear();
    }
    orphans
}

fn cluster_ip_extra(path: FieldPath, refusal: &'static str) -> OrphanedField {
    OrphanedField {
        path,
        forbidden_by: "a ClusterIP Service".into(),
        is_rendered: true,
        refusal: Some(refusal),
        remedy: Remedy::Remove,
    }
}

/// Whether someone else gave the live Service another type, which stays and needs these fields.
fn is_exposed_by_another(live: &Object) -> bool {
    let kind = LiveField::read(live, &FieldPath::of("spec.type"));
    kind.value != "ClusterIP" && kind.other_owner().is_some()
}

/// Server-set fields that came along when an object was exported from a cluster.
pub fn exported_fields(object: &Object) -> impl Iterator<Item = FieldPath> {
    [
        "resourceVersion",
        "uid",
        "selfLink",
        "managedFields",
        "creationTimestamp",
    ]
    .into_iter()
    .filter(|field| is_set(object.value.peek(&["metadata", field])))
    .map(|field| FieldPath::of("metadata").key(field))
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        _ => true,
    }
}
