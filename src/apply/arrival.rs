//! What a manifest asks for and an object lacks: fields that the server prunes, and list entries
//! that a patch merges away.

use std::collections::HashSet;

use serde_json::Value;

use super::Method;
use super::schema::merge_key;
use crate::context::Context;
use crate::manifest::{FieldPath, Fields, Object};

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

/// Whether Helm patches `object`, and may take two entries of a list for one in doing so, as it does
/// TCP and UDP on one port.
pub fn may_lose_entries<'a>(context: Context<'a>, object: &'a Object) -> bool {
    let mut versions = context.last(object).found().into_iter().chain([object]);
    versions.any(|it| has_ambiguous_entries(&it.value))
        && Method::of(context, object) == Method::ThreeWayPatch
        && context.live(object).found().is_some()
}

fn has_ambiguous_entries(value: &Value) -> bool {
    let mut is_found = false;
    for_each_merged_list(FieldPath::default(), value, &mut |_, key, items| {
        let keys: HashSet<_> = items.iter().map(|item| &item[key]).collect();
        is_found |= keys.len() < items.len();
    });
    is_found
}

/// The lists of `other`, another version of `rendered`, that a patch would mix up on its way there.
/// Each has the entries in question as `rendered` has them, so that the patch leaves them alone.
pub fn disambiguated_lists(rendered: &Value, other: &Value) -> Vec<(FieldPath, Value)> {
    let mut lists = Vec::new();
    for_each_merged_list(FieldPath::default(), rendered, &mut |path, key, items| {
        // A second variable or volume of one name is a mistake, which caulk only reports.
        let may_repeat_a_key =
            matches!(path.last_key(), Some("ports" | "topologySpreadConstraints"));
        let Some(path) = path
            .counterpart(rendered, other)
            .filter(|_| may_repeat_a_key)
        else {
            return;
        };
        let present = path.read(other).items();
        let is_at_risk = |entry: &Value| {
            let [wanted, found] = [items, present]
                .map(|all| Vec::from_iter(all.iter().filter(|it| it[key] == entry[key])));
            let is_there = |item: &&Value| {
                found
                    .iter()
                    .any(|it| is_same_entry(key, item, it) && is_part_of(item, it))
            };
            !wanted.is_empty()
                && wanted.len().max(found.len()) > 1
                && (wanted.len() != found.len() || !wanted.iter().all(is_there))
        };
        if items.iter().any(is_at_risk) {
            let mut list = Vec::from_iter(present.iter().filter(|it| !is_at_risk(it)));
            for item in items.iter().filter(|it| is_at_risk(it)) {
                let intact = present
                    .iter()
                    .find(|it| is_same_entry(key, item, it) && is_part_of(item, it));
                list.push(intact.unwrap_or(item));
            }
            list.sort_by_key(|entry| items.iter().position(|it| is_same_entry(key, it, entry)));
            lists.push((path, list.into_iter().cloned().collect()));
        }
    });
    lists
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
