//! The patches that Helm computes when it applies client-side.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::schema::{merge_key, retains_keys};
use crate::manifest::{FieldPath, Fields};

/// The strategic merge patch that deletes what left the manifest, and sets what differs from live.
pub fn three_way(stored: &Value, output: &Value, live: &Value) -> Value {
    Value::Object(mapping(&FieldPath::default(), stored, output, live))
}

/// The JSON merge patch from one manifest to the next.
pub fn two_way(stored: &Value, output: &Value) -> Value {
    let mut patch = deletions(stored, output);
    for (key, value) in output.entries() {
        match stored.get(key) {
            Some(old) if old == value => {}
            Some(old) if old.is_object() && value.is_object() => {
                patch.insert(key.to_owned(), two_way(old, value));
            }
            _ => {
                patch.insert(key.to_owned(), value.clone());
            }
        }
    }
    Value::Object(patch)
}

fn deletions(stored: &Value, output: &Value) -> Map<String, Value> {
    let dropped = stored
        .entries()
        .filter(|(key, _)| output.get(key).is_none());
    dropped
        .map(|(key, _)| (key.to_owned(), Value::Null))
        .collect()
}

fn mapping(path: &FieldPath, stored: &Value, output: &Value, live: &Value) -> Map<String, Value> {
    let mut patch = deletions(stored, output);
    for (key, value) in output.entries() {
        let (inner, old, now) = (path.key(key), &stored[key], &live[key]);
        if value.is_object() && now.is_object() {
            let changes = mapping(&inner, old, value, now);
            if !changes.is_empty() {
                patch.insert(key.to_owned(), changes.into());
            }
        } else if let Some(merge_key) = merge_key(&inner)
            && value.is_array()
            && now.is_array()
        {
            let changes = list(&inner, merge_key, old, value, now);
            if !changes.is_empty() {
                let order = value.items().iter();
                let order = order.map(|item| json!({merge_key: item[merge_key]}));
                patch.insert(format!("$setElementOrder/{key}"), order.collect());
                patch.insert(key.to_owned(), changes.into());
            }
        } else if live.get(key) != Some(value) {
            patch.insert(key.to_owned(), value.clone());
        }
    }
    if retains_keys(path) && !patch.is_empty() {
        let kept = output.entries().filter(|(_, value)| !value.is_null());
        let kept: Vec<_> = kept.map(|(key, _)| key).collect();
        if !kept.is_empty() {
            patch.insert("$retainKeys".into(), kept.into());
        }
    }
    patch
}

fn list(
    path: &FieldPath,
    merge_key: &str,
    stored: &Value,
    output: &Value,
    live: &Value,
) -> Vec<Value> {
    let (mut old, mut now) = (by_key(stored, merge_key), by_key(live, merge_key));
    let mut patch = Vec::new();
    for item in output.items() {
        let id = &item[merge_key];
        let old_item = old.get_mut(id).and_then(Vec::pop);
        let Some(live_item) = now.get_mut(id).and_then(Vec::pop) else {
            patch.push(item.clone());
            continue;
        };
        let mut changes = mapping(path, old_item.unwrap_or(&Value::Null), item, live_item);
        if !changes.is_empty() {
            changes.insert(merge_key.to_owned(), id.clone());
            patch.push(changes.into());
        }
    }
    for item in stored.items() {
        let id = &item[merge_key];
        if old.remove(id).is_some_and(|left| !left.is_empty()) {
            patch.push(json!({"$patch": "delete", merge_key: id}));
        }
    }
    patch
}

/// The items under each key, the last first: namesakes are paired off in order.
fn by_key<'a>(list: &'a Value, merge_key: &str) -> HashMap<&'a Value, Vec<&'a Value>> {
    let mut items = HashMap::<_, Vec<_>>::new();
    for item in list.items().iter().rev() {
        items.entry(&item[merge_key]).or_default().push(item);
    }
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(variables: Value) -> Value {
        json!({"spec": {"containers": [{"name": "main", "env": variables}]}})
    }

    #[test]
    fn an_item_that_someone_else_added_is_left_alone() {
        let stored = pod(json!([{"name": "A", "value": "1"}, {"name": "B"}]));
        let output = pod(json!([{"name": "A", "value": "2"}]));
        let live = pod(json!([{"name": "A", "value": "1"}, {"name": "B"}, {"name": "THEIRS"}]));
        assert_eq!(
            three_way(&stored, &output, &live)["spec"]["containers"][0]["env"],
            json!([{"name": "A", "value": "2"}, {"name": "B", "$patch": "delete"}])
        );
    }

    #[test]
    fn a_strategy_loses_the_keys_that_the_manifest_lacks() {
        let output = json!({"spec": {"strategy": {"type": "Recreate"}}});
        let live = json!({"spec": {"strategy": {"type": "RollingUpdate", "rollingUpdate": {}}}});
        assert_eq!(
            three_way(&json!({}), &output, &live)["spec"]["strategy"],
            json!({"type": "Recreate", "$retainKeys": ["type"]})
        );
    }

    #[test]
    fn a_two_way_patch_holds_only_what_the_manifests_differ_in() {
        let stored = json!({"spec": {"same": 1, "dropped": 2, "list": [1]}});
        let output = json!({"spec": {"same": 1, "list": [1, 2]}});
        assert_eq!(
            two_way(&stored, &output),
            json!({"spec": {"dropped": null, "list": [1, 2]}})
        );
    }
}
