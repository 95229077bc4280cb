//! Finds the fields that differ from one render to the next.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use crate::context::Context;
use crate::manifest::{FieldPath, Fields, Object, Step};
use crate::repair::embedded::holders_in;

/// A field that differs from one render to the next.
pub(super) struct Change<'a> {
    pub object: &'a Object,
    pub path: FieldPath,
    /// What the second render has there. Null when there was none.
    pub again: &'a Value,
}

impl<'a> Change<'a> {
    /// The field's value in the first render.
    pub fn value(&self) -> &'a Value {
        self.path.read(&self.object.value)
    }

    /// Whether the field is the object's name.
    pub fn is_of_name(&self) -> bool {
        self.path == FieldPath::of("metadata.name")
    }
}

/// The fields of `first` that differ in `second`, another render with the same values.
pub(super) fn between<'a>(first: &'a [Arc<Object>], second: &'a [Arc<Object>]) -> Vec<Change<'a>> {
    let twins: HashMap<_, _> = second.iter().map(|own| (identity(own), own)).collect();
    let mut changes = Vec::new();
    for (position, object) in first.iter().enumerate() {
        // Helm's order does not depend on names, so a renamed object stays in its place.
        let in_place = second
            .get(position)
            .filter(|other| other.kind() == object.kind());
        let twin = match in_place {
            Some(other) if identity(other) == identity(object) => Some(other),
            _ => twins.get(&identity(object)).copied().or(in_place),
        };
        let mut differences = Vec::new();
        match twin {
            Some(twin) => {
                for (key, value) in object.value.entries() {
                    let path = FieldPath::default().key(key);
                    compare(value, &twin.value[key], path, &mut differences);
                }
            }
            None => differences.push((FieldPath::of("metadata.name"), &Value::Null)),
        }
        changes.extend(differences.into_iter().map(|(path, again)| Change {
            object,
            path,
            again,
        }));
    }
    changes
}

fn identity(object: &Object) -> (&str, Option<&str>, &str, bool) {
    let (kind, name) = (object.kind(), object.name());
    (kind, object.namespace(), name, object.is_hook())
}

/// Adds the fields that differ, going down only as far as both renders can address a field.
fn compare<'a>(
    first: &Value,
    second: &'a Value,
    path: FieldPath,
    differences: &mut Vec<(FieldPath, &'a Value)>,
) {
    match (first, second) {
        _ if first == second => {}
        (Value::Object(ours), Value::Object(theirs))
            if ours.len() == theirs.len() && ours.keys().all(|key| theirs.contains_key(key)) =>
        {
            for (key, value) in ours {
                compare(value, &theirs[key], path.key(key), differences);
            }
        }
        (Value::Array(ours), Value::Array(theirs)) if have_same_names(ours, theirs) => {
            for (index, item) in ours.iter().enumerate() {
                compare(item, &theirs[index], path.index(index), differences);
            }
        }
        _ => differences.push((path, second)),
    }
}

fn have_same_names(first: &[Value], second: &[Value]) -> bool {
    let mut seen = HashSet::new();
    first.len() == second.len()
        && first.iter().zip(second).all(|(ours, theirs)| {
            let name = &ours["name"];
            name.is_string() && *name == theirs["name"] && seen.insert(name.text())
        })
}

/// The changes that one render alone shows: the certificates that it has just made, and their keys.
pub(super) fn of_fresh_certificates(context: Context<'_>) -> Vec<Change<'_>> {
    let holders: Vec<_> = context.input.objects().flat_map(holders_in).collect();
    let mut fresh = HashMap::new();
    for certificate in holders.iter().flat_map(|own| &own.found.certificates) {
        if context.is_fresh(certificate) {
            fresh.insert(certificate.fingerprint(), certificate);
        }
    }
    let mut changes = Vec::new();
    for holder in &holders {
        let mut certificates = holder.found.certificates.iter();
        let mut keys = holder.found.keys.iter();
        if certificates.any(|own| context.is_fresh(own))
            || keys.any(|key| fresh.values().any(|own| key.belongs_to(own)))
        {
            changes.push(Change {
                object: holder.object,
                path: addressable_part(&holder.path, &holder.object.value),
                again: &Value::Null,
            });
        }
    }
    changes
}

/// `path`, up to the first item of a list that has no name.
fn addressable_part(path: &FieldPath, root: &Value) -> FieldPath {
    let mut part = FieldPath::default();
    for step in path.steps() {
        part = match step {
            Step::Key(key) => part.key(key),
            Step::Index(index) if part.read(root)[index]["name"].is_string() => part.index(*index),
            Step::Index(_) => break,
        };
    }
    part
}
