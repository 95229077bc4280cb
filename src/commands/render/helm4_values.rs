//! Puts back the values that Helm 4 alters when it rewrites the YAML for a post-renderer.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use crate::manifest::{Action, Edit, FieldPath, Inventory, Manifest, Object, Schemas, Step};

/// `input` with the values of the `plain` render, wherever the rewriting explains a difference.
/// Any other difference is the chart's own randomness.
pub fn restored(input: Manifest, plain: &[Arc<Object>]) -> Result<Manifest> {
    let (plain, mut edits) = (Inventory::new(plain.to_vec(), None), Vec::new());
    for object in &input.objects {
        let original = plain.find(object.kind(), object.namespace(), object.name());
        let (Some(origin), Some(original)) = (&object.origin, original) else {
            continue;
        };
        if object.is_hook() && !original.is_hook() {
            continue;
        }
        FieldPath::for_each_scalar(&original.value, &mut |path, value| {
            if is_altered(path, value, path.get(&object.value)) {
                let (path, action) = (path.clone(), Action::Set(value.clone()));
                edits.push((origin, Edit { path, action }));
            }
        });
    }
    if edits.is_empty() {
        return Ok(input);
    }
    let text = input.rewrite(edits.iter().map(|(origin, edit)| (*origin, edit)), &[])?;
    Ok(Manifest::parse(
        &input.file,
        text.into_owned(),
        Schemas::Skip,
    )?)
}

fn is_altered(path: &FieldPath, original: &Value, rewritten: Option<&Value>) -> bool {
    match (original, rewritten) {
        // A block scalar loses its last newline, and a folded one gains blank lines.
        (Value::String(old), Some(Value::String(new))) => {
            old != new && old.split_whitespace().eq(new.split_whitespace())
        }
        // An empty value in a flow mapping becomes a string.
        (Value::Null, Some(Value::String(_))) => true,
        // Annotations that are an alias are dropped.
        (Value::String(_), None) => {
            matches!(path.steps(), [_, Step::Key(key), _] if key == "annotations")
        }
        _ => false,
    }
}
