//! What a manifest asks for and an object lacks: fields that the server prunes, and list entries
//! that a patch merges away.

use std::collections::HashSet;

use serde_json::Value;

use super::schema::merge_key;
use crate::manifest::{FieldPath, Fields};

/// What the server does not store as it is written, or does not take from a manifest.
const NOT_STORED: [&str; 3] = ["metadata", "status", "stringData"];

/// The outermost fields of `rendered` that `stored` lacks.
pub fn missing_fields(rendered: &Value, stored: &Value) -> Vec<FieldPath> {
    let mut missing = Vec::new();
    for (key, value) in rendered
        .entries()
        .filter(|(key, _)| !NOT_STORED.contains(key))
    {
        find_missing(
            FieldPath::default().key(key),
            value,
            &stored[key],
            &mut missing,
        );
    }
    missing
}

fn find_missing(path: FieldPath, rendered: &Value, stored: &Value, missing: &mut Vec<FieldPath>) {
    if is_empty(rendered) {
        return;
    }
    if stored.is_null() {
        return missing.push(path);
    }
    for (key, value) in rendered.entries() {
        find_missing(path.key(key), value, &stored[key], missing);
    }
    let (items, kept) = (rendered.items(), stored.items());
    for (index, item) in items.iter().enumerate() {
        let counterpart = match merge_key(&path) {
            // Of two variables with one name, the last counts.
            Some(key) => kept.iter().rfind(|it| is_same_entry(key, item, it)),
            // An admission webhook may have put items of its own among them.
            None if items.len() != kept.len() => continue,
            None => kept.get(index),
        };
        find_missing(
            path.index(index),
            item,
            counterpart.unwrap_or(&Value::Null),
            missing,
        );
    }
}

/// Whether a list in `value` has two entries that a strategic merge patch takes for one, as it does
/// TCP and UDP on one port.
pub fn has_ambiguous_entries(value: &Value) -> bool {
    let mut is_found = false;
    for_each_merged_list(FieldPath::default(), value, &mut |_, key, items| {
        let keys: HashSet<_> = items.iter().map(|item| &item[key]).collect();
        is_found |= keys.len() < items.len();
    });
    is_found
}

/// Each list of `stored` that a patch has left without an entry of `rendered`, as it should be.
/// An entry that is intact in `stored`, or was in `earlier`, keeps the server's defaults.
pub fn restored_lists(
    rendered: &Value,
    stored: &Value,
    earlier: &Value,
) -> Vec<(FieldPath, Value)> {
    let mut restored = Vec::new();
    for_each_merged_list(FieldPath::default(), rendered, &mut |path, key, items| {
        let Some(path) = path.counterpart(rendered, stored) else {
            return;
        };
        let present = path.read(stored).items();
        let past = path
            .counterpart(stored, earlier)
            .map_or(&[][..], |it| it.read(earlier).items());
        let mut list = Vec::new();
        for item in items {
            let is_ambiguous = items.iter().filter(|it| it[key] == item[key]).count() > 1;
            let mut candidates = present.iter().filter(|it| is_same_entry(key, item, it));
            let kept = candidates.find(|it| !is_ambiguous || is_part_of(item, it));
            let recovered = || {
                past.iter()
                    .find(|it| is_same_entry(key, item, it) && is_part_of(item, it))
            };
            list.push(kept.or_else(recovered).unwrap_or(item));
        }
        list.extend(
            present
                .iter()
                .filter(|theirs| items.iter().all(|it| it[key] != theirs[key])),
        );
        if list.len() != present.len() || list.iter().any(|it| !present.contains(it)) {
            restored.push((path, list.into_iter().cloned().collect()));
        }
    });
    restored
}

fn for_each_merged_list(
    path: FieldPath,
    value: &Value,
    visit: &mut impl FnMut(&FieldPath, &str, &[Value]),
) {
    if let Some((key, items)) = merge_key(&path).zip(value.as_array()) {
        visit(&path, key, items);
    }
    for (key, inner) in value.entries() {
        for_each_merged_list(path.key(key), inner, visit);
    }
    for (index, item) in value.items().iter().enumerate() {
        for_each_merged_list(path.index(index), item, visit);
    }
}

fn is_same_entry(key: &str, one: &Value, other: &Value) -> bool {
    let [ours, theirs] = [one, other].map(|it| it["protocol"].non_empty().unwrap_or("TCP"));
    one[key] == other[key] && ours == theirs
}

/// Whether `whole` has each value that `part` sets.
fn is_part_of(part: &Value, whole: &Value) -> bool {
    let mut is_part = true;
    FieldPath::for_each_scalar(part, &mut |path, value| {
        is_part &= is_empty(value) || path.read(whole) == value;
    });
    is_part
}

/// Whether the server may leave `value` out of a built-in kind.
fn is_empty(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_empty),
        Value::Array(items) => items.is_empty(),
        _ => value.is_null() || *value == "" || *value == false || *value == 0,
    }
}

/// The first field of a custom resource that the server prunes under the `openAPIV3Schema` given.
pub fn pruned_field(schema: &Value, resource: &Value) -> Option<FieldPath> {
    find_pruned(FieldPath::default(), schema, resource)
}

fn find_pruned(path: FieldPath, schema: &Value, value: &Value) -> Option<FieldPath> {
    let is_resource = path.steps().is_empty() || schema["x-kubernetes-embedded-resource"] == true;
    let keeps_unknown = schema["x-kubernetes-preserve-unknown-fields"] == true
        || schema["additionalProperties"] == true;
    for (key, inner) in value.entries() {
        let known = [&schema["properties"][key], &schema["additionalProperties"]];
        let pruned = match known.into_iter().find(|it| it.is_object()) {
            _ if is_resource && matches!(key, "apiVersion" | "kind" | "metadata") => None,
            Some(schema) => find_pruned(path.key(key), schema, inner),
            None => (!keeps_unknown).then(|| path.key(key)),
        };
        if pruned.is_some() {
            return pruned;
        }
    }
    let mut items = value
        .items()
        .iter()
        .enumerate()
        .filter(|_| schema["items"].is_object());
    items.find_map(|(index, item)| find_pruned(path.index(index), &schema["items"], item))
}
