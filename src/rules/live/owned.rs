//! The rendered fields that differ from a live value of another manager's, by its `managedFields`.

use serde_json::Value;

use crate::manifest::{FieldPath, Fields, Object};

/// The mappings that are owned as a whole. Owning any other says nothing of its entries.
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

pub struct Difference<'a> {
    pub owner: &'a str,
    /// In the rendered object.
    pub path: FieldPath,
    pub live: &'a Value,
    pub rendered: &'a Value,
}

pub fn differences<'a>(object: &'a Object, live: &'a Object) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    for entry in live.value["metadata"]["managedFields"].items() {
        let whole = Difference {
            owner: entry["manager"].text(),
            path: FieldPath::default(),
            live: &live.value,
            rendered: &object.value,
        };
        if whole.owner != "helm" && entry["subresource"] != "status" {
            collect(&entry["fieldsV1"], whole, &mut found);
        }
    }
    found
}

/// `owned` is the part of a manager's field set that stands for the place `at`.
fn collect<'a>(owned: &Value, at: Difference<'a>, found: &mut Vec<Difference<'a>>) {
    if at.live == at.rendered {
        return;
    }
    if owned.entries().next().is_none() {
        let is_atomic = ATOMIC_MAPPINGS.contains(&at.path.last_key().unwrap_or_default());
        if is_atomic || !at.live.is_object() {
            found.push(at);
        }
        return;
    }
    for (member, inner) in owned.entries() {
        if let Some(part) = at.enter(member) {
            collect(inner, part, found);
        }
    }
}

impl Difference<'_> {
    /// `member` is `f:KEY` for a field, or `k:{...}` for an item of a list.
    fn enter(&self, member: &str) -> Option<Self> {
        if let Some(key) = member.strip_prefix("f:") {
            return Some(Self {
                owner: self.owner,
                path: self.path.key(key),
                live: self.live.get(key)?,
                rendered: self.rendered.get(key)?,
            });
        }
        let id = serde_json::from_str(member.strip_prefix("k:")?).ok()?;
        let index = position_of(&id, self.rendered)?;
        Some(Self {
            owner: self.owner,
            path: self.path.index(index),
            live: &self.live[position_of(&id, self.live)?],
            rendered: &self.rendered[index],
        })
    }
}

/// The item with the fields of `id`. The server fills in a port's protocol.
fn position_of(id: &Value, list: &Value) -> Option<usize> {
    list.items().iter().position(|item| {
        id.entries()
            .all(|(key, value)| item[key] == *value || item[key].is_null() && value == "TCP")
    })
}
