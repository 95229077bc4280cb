//! The request that Helm sends for one object.

use serde_json::{Value, json};

use super::{Method, patch};
use crate::cluster::{Seen, Verb, Write};
use crate::context::Context;
use crate::helm::{RELEASE_NAME, RELEASE_NAMESPACE};
use crate::manifest::{Fields, Object};

/// The request for `object`, whose value with a CRD's schemas is `whole`. `None` when Helm sends
/// nothing, or when that depends on an object that may not be read.
pub fn request_for<'a>(context: Context<'a>, object: &'a Object, whole: Value) -> Option<Write> {
    if !context.is_applied(object) {
        return None;
    }
    let (verb, body) = match Method::of(context, object) {
        Method::Replace if object.is_hook() => (Verb::Create, whole),
        method => update(context, object, method, marked(context, object, whole))?,
    };
    Some(Write {
        api_version: object.api_version().to_owned(),
        kind: object.kind().to_owned(),
        namespace: object.namespace().or(context.input.namespace())?.to_owned(),
        name: object.name().to_owned(),
        verb,
        body,
    })
}

fn update<'a>(
    context: Context<'a>,
    object: &'a Object,
    method: Method,
    mut output: Value,
) -> Option<(Verb, Value)> {
    let live = match context.live(object) {
        Seen::Found(live) => Some(&live.value),
        Seen::Absent => None,
        Seen::Hidden | Seen::Pending => return None,
    };
    // An adopted object is its own base, so nothing is deleted from it.
    let stored = context.last(object).found().map(|last| &*last.value);
    Some(match (method, live) {
        (Method::ServerSide, _) => (Verb::Apply, output),
        (Method::ForcedServerSide, _) => (Verb::ForcedApply, output),
        (_, None) => (Verb::Create, output),
        (Method::Replace, Some(live)) => {
            output["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
            (Verb::Replace, output)
        }
        // The server takes a strategic merge patch for built-in kinds only.
        (Method::ThreeWayPatch, _) if method != Method::client_side(object.group()) => {
            let patch = patch::two_way(stored.unwrap_or(&output), &output);
            (Verb::MergePatch, with_deletions(output, &patch))
        }
        (Method::ThreeWayPatch, Some(live)) => (
            Verb::StrategicPatch,
            patch::three_way(stored.unwrap_or(&output), &output, live),
        ),
        (Method::TwoWayPatch | Method::EmptyPatch, Some(_)) => (
            Verb::MergePatch,
            patch::two_way(stored.unwrap_or(&output), &output),
        ),
    })
}

/// `output`, with the nulls by which the merge `patch` deletes a field.
fn with_deletions(mut output: Value, patch: &Value) -> Value {
    for (key, value) in patch.entries() {
        if value.is_null() || value.is_object() && output[key].is_object() {
            output[key] = with_deletions(output[key].take(), value);
        }
    }
    output
}

/// The `output` for `object` with the label and annotations by which Helm knows its own objects.
pub(super) fn marked<'a>(context: Context<'a>, object: &'a Object, mut output: Value) -> Value {
    let is_marked = context.operation.applier.is_helm() && !object.is_hook();
    let Some((namespace, release)) = context.release_name(object).filter(|_| is_marked) else {
        return output;
    };
    if !output["metadata"].is_object() {
        output["metadata"] = json!({});
    }
    for (section, key, value) in [
        ("labels", "app.kubernetes.io/managed-by", "Helm"),
        ("annotations", RELEASE_NAME, release),
        ("annotations", RELEASE_NAMESPACE, namespace),
    ] {
        let section = &mut output["metadata"][section];
        if section.is_object() || section.is_null() {
            section[key] = value.into();
        }
    }
    output
}
