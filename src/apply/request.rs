//! The request that Helm sends for one object.

use serde_json::{Value, json};

use super::{Method, patch};
use crate::cluster::{Seen, Verb, Write};
use crate::context::Context;
use crate::helm::{RELEASE_NAME, RELEASE_NAMESPACE};
use crate::manifest::Object;

/// `whole` is the object's value with nothing left out. `None` when Helm sends nothing, or when
/// what it would send depends on something out of sight.
pub fn request_for<'a>(context: Context<'a>, object: &'a Object, whole: Value) -> Option<Write> {
    if !context.is_applied(object) {
        return None;
    }
    let (verb, body) = if object.is_hook() {
        (hook_verb(context, object), whole)
    } else {
        let (namespace, release) = context.release_name(object)?;
        update(context, object, marked(whole, namespace, release))?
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

/// Whether Helm deletes a hook's live version before it creates the hook.
pub fn is_made_anew(hook: &Object) -> bool {
    let policies = hook.annotation("helm.sh/hook-delete-policy");
    policies.is_none_or(|policies| policies.contains("before-hook-creation"))
}

fn hook_verb(context: Context, hook: &Object) -> Verb {
    if context.operation.server_side == Some(true) && !is_made_anew(hook) {
        Verb::Apply
    } else {
        Verb::Create
    }
}

fn update<'a>(
    context: Context<'a>,
    object: &'a Object,
    mut output: Value,
) -> Option<(Verb, Value)> {
    let live = match context.live(object) {
        Seen::Found(live) => Some(&live.value),
        Seen::Absent => None,
        Seen::Hidden | Seen::Pending => return None,
    };
    // An adopted object is its own base, so nothing is deleted from it.
    let stored = context.last(object).found().map(|last| &*last.value);
    Some(match (Method::of(context, object), live) {
        (Method::ServerSide, _) => (Verb::Apply, output),
        (Method::ForcedServerSide, _) => (Verb::ForcedApply, output),
        (_, None) => (Verb::Create, output),
        (Method::Replace, Some(live)) => {
            output["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
            (Verb::Replace, output)
        }
        (Method::ThreeWayPatch, Some(live)) => (
            Verb::StrategicPatch,
            patch::three_way(stored.unwrap_or(&output), &output, live),
        ),
        (Method::TwoWayPatch, Some(_)) => (
            Verb::MergePatch,
            patch::two_way(stored.unwrap_or(&output), &output),
        ),
    })
}

/// The object with the label and annotations by which Helm knows its own.
fn marked(mut object: Value, namespace: &str, release: &str) -> Value {
    if !object["metadata"].is_object() {
        object["metadata"] = json!({});
    }
    for (section, key, value) in [
        ("labels", "app.kubernetes.io/managed-by", "Helm"),
        ("annotations", RELEASE_NAME, release),
        ("annotations", RELEASE_NAMESPACE, namespace),
    ] {
        let section = &mut object["metadata"][section];
        if section.is_object() || section.is_null() {
            section[key] = value.into();
        }
    }
    object
}
