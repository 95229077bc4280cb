//! The `managedFields` of a live object.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// Gives all of `object` to Helm, but for the fields in `others`: a manager for each JSON pointer.
pub fn managed_fields(object: &Value, others: &BTreeMap<String, &str>) -> Value {
    let mut owned = BTreeMap::new();
    claim(object, "", &[], others, &mut owned);
    owned
        .into_iter()
        .map(|(manager, fields)| json!({"manager": manager, "fieldsV1": fields}))
        .collect()
}

fn claim<'m>(
    value: &Value,
    pointer: &str,
    members: &[String],
    others: &BTreeMap<String, &'m str>,
    owned: &mut BTreeMap<&'m str, Value>,
) {
    let (other, parts) = (others.get(pointer), parts_of(value));
    if other.is_some() || parts.is_empty() {
        let mut set = owned.entry(other.unwrap_or(&"helm")).or_default();
        for member in members {
            set = &mut set[member];
        }
        *set = json!({});
        return;
    }
    for (step, member, part) in parts {
        let (pointer, members) = (format!("{pointer}/{step}"), [members, &[member]].concat());
        claim(part, &pointer, &members, others, owned);
    }
}

/// What can be owned apart within `value`, each with its step in a pointer and in a field set.
fn parts_of(value: &Value) -> Vec<(String, String, &Value)> {
    let mut parts = Vec::new();
    for (key, part) in value.as_object().into_iter().flatten() {
        parts.push((key.clone(), format!("f:{key}"), part));
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        if let Some(name) = item.get("name") {
            parts.push((
                index.to_string(),
                format!("k:{}", json!({"name": name})),
                item,
            ));
        }
    }
    parts
}
