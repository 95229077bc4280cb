//! How the lists and mappings of built-in kinds are merged. Helm too has this compiled in.

use serde_json::{Map, Value};

use crate::manifest::{FieldPath, Step};

/// The mappings that server-side apply owns and replaces as a whole.
const ATOMIC_MAPPINGS: [&str; 8] = [
    "selector",
    "nodeSelector",
    "labelSelector",
    "namespaceSelector",
    "objectSelector",
    "secretKeyRef",
    "configMapKeyRef",
    "fieldRef",
];

/// How the items of a list are matched, as in `x-kubernetes-list-type`.
#[derive(Clone, PartialEq, Eq)]
pub enum ListType {
    /// They are not: the list is one value.
    Atomic,
    /// By their whole value.
    Set,
    /// By these fields.
    Map(Vec<String>),
}

impl ListType {
    /// The type of the list at `path` in a built-in kind.
    pub fn built_in(path: &FieldPath) -> Self {
        match merge_key(path) {
            Some(key) => Self::Map(vec![key.to_owned()]),
            None if last_keys(path) == ("metadata", "finalizers") => Self::Set,
            None => Self::Atomic,
        }
    }

    /// What tells `item` from the others of its list, as `managedFields` spells it.
    pub fn member(&self, item: &Value) -> String {
        let Self::Map(keys) = self else {
            return format!("v:{item}");
        };
        let mut id = Map::new();
        for key in keys {
            match item.get(key) {
                Some(value) => id.insert(key.clone(), value.clone()),
                // The server fills in a port's protocol.
                None if key == "protocol" => id.insert(key.clone(), "TCP".into()),
                None => None,
            };
        }
        format!("k:{}", Value::Object(id))
    }
}

/// The field by which a strategic merge patch matches the items of the list at `path`.
pub fn merge_key(path: &FieldPath) -> Option<&'static str> {
    match last_keys(path) {
        ("containers" | "initContainers" | "ephemeralContainers", key) => match key {
            "env" => Some("name"),
            "ports" => Some("containerPort"),
            "volumeMounts" => Some("mountPath"),
            "volumeDevices" => Some("devicePath"),
            _ => None,
        },
        ("spec", "ports") => Some("port"),
        ("spec", "hostAliases") => Some("ip"),
        ("spec", "topologySpreadConstraints") => Some("topologyKey"),
        ("metadata", "ownerReferences") => Some("uid"),
        (
            "spec",
            "containers"
            | "initContainers"
            | "ephemeralContainers"
            | "volumes"
            | "imagePullSecrets"
            | "resourceClaims"
            | "schedulingGates"
            | "variables",
        )
        | ("", "webhooks" | "secrets")
        | (_, "matchConditions") => Some("name"),
        _ => None,
    }
}

/// Whether the mapping at `path` is a choice, so that a patch clears the keys that it lacks.
pub fn retains_keys(path: &FieldPath) -> bool {
    matches!(
        last_keys(path),
        ("spec", "strategy" | "volumes" | "resourceClaims")
    )
}

/// Whether server-side apply treats the mapping at `path` of a built-in kind as one value.
pub fn is_atomic_mapping(path: &FieldPath) -> bool {
    ATOMIC_MAPPINGS.contains(&path.last_key().unwrap_or_default())
}

/// The last two keys of `path`, in order. A missing one is empty.
fn last_keys(path: &FieldPath) -> (&str, &str) {
    let mut keys = path.steps().iter().rev().filter_map(|step| match step {
        Step::Key(key) => Some(key.as_str()),
        Step::Index(_) => None,
    });
    let last = keys.next().unwrap_or_default();
    (keys.next().unwrap_or_default(), last)
}
