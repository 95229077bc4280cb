//! Finds who applies a release when that is not Helm itself, and what they have applied last.

use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::Session;
use crate::apply::last_applier;
use crate::cluster::{Seen, Supposed};
use crate::context::Context;
use crate::helm::{Applier, Release};
use crate::input::Inputs;
use crate::manifest::{FieldPath, Inventory, Object, Origin};

/// Where client-side apply keeps what it has sent.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Has `inputs` be applied by whoever has applied their live objects.
pub fn follow_live_objects(session: &mut Session, inputs: &mut Inputs) -> Result<()> {
    let Some((applier, server_side)) = session.read(|it| of_live_objects(inputs.context(it)))?
    else {
        return Ok(());
    };
    inputs.operation = inputs.operation.clone().by(applier, server_side);
    if !applier.is_helm() {
        suppose_last_applied(session, inputs, &[])?;
    }
    Ok(())
}

/// Goes by the first object that is in the cluster. `None` for Helm, or if there is none.
fn of_live_objects(context: Context) -> Option<(Applier, bool)> {
    let mut objects = context.input.objects().filter(|it| {
        !it.is_hook() && it.kind() != "CustomResourceDefinition" && it.kind() != "Namespace"
    });
    let (object, live) = objects.find_map(|it| match context.live(it) {
        Seen::Absent | Seen::Hidden => None,
        live => Some((it, live)),
    })?;
    match last_applier(live.found()?)? {
        (Applier::Helm, _) => None,
        (Applier::Flux, is_apply) => {
            let recorded = context.release(object).found().map(|it| it.server_side);
            Some((Applier::Flux, recorded.unwrap_or(is_apply)))
        }
        other => Some(other),
    }
}

/// Has `session` see a record for a release that has none, with what was last applied to the objects
/// of `inputs` and to the `pruned` ones.
pub fn suppose_last_applied(
    session: &mut Session,
    inputs: &mut Inputs,
    pruned: &[Object],
) -> Result<()> {
    let namespace = inputs.objects.namespace().unwrap_or_default().to_owned();
    let objects = session.read(|snapshot| {
        let context = inputs.context(snapshot);
        let lives = context
            .input
            .objects()
            .filter_map(|it| context.live(it).found());
        Vec::from_iter(lives.chain(pruned).map(|it| Arc::new(last_applied(it))))
    })?;
    if !objects.is_empty() {
        let release = Release {
            revision: 1,
            objects: Inventory::new(objects, Some(&namespace)),
            ..Release::default()
        };
        let name = inputs.operation.release.get_or_insert_default();
        session.suppose([Supposed::release(&namespace, name, release)]);
    }
    Ok(())
}

/// What kubectl or Argo CD has last applied to `live`. Server-side apply leaves no copy, and needs
/// none: there the object is known by its name alone.
pub fn last_applied(live: &Object) -> Object {
    let copy = live
        .annotation(LAST_APPLIED)
        .and_then(|it| serde_json::from_str(it).ok());
    let metadata = json!({"name": live.name(), "namespace": live.namespace()});
    let bare = json!({"apiVersion": live.api_version(), "kind": live.kind(), "metadata": metadata});
    let origin = Origin {
        file: LAST_APPLIED.into(),
        document: 0,
        path: FieldPath::default(),
    };
    Object::new(
        copy.filter(serde_json::Value::is_object).unwrap_or(bare),
        Some(origin),
    )
}
