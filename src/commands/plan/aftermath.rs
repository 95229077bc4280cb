//! What follows from the upgrade: which pods restart, and whether a rollback would work.

use crate::cluster::{DryRunResult, Seen, Supposed};
use crate::context::Context;
use crate::helm::Release;
use crate::history::{deletions, pods};
use crate::judge::Forecast;
use crate::manifest::{FieldPath, Inventory};
use crate::rules::{Consequence, deleted_in_use, refused_upgrade, unchecked_upgrade};
use crate::trust::Workload;

/// The workloads whose pods the upgrade replaces.
pub fn restarts(context: Context) -> Vec<String> {
    let workloads = context.input.objects().filter_map(Workload::of);
    let restarted = workloads.filter(|workload| pods::restarts(context, workload));
    restarted.map(|it| it.object.to_string()).collect()
}

/// Judges a rollback to today's revision on the objects that the server said the `upgrade` leaves.
pub fn rollback(context: Context, upgrade: &Forecast, revision: u64) -> Forecast {
    let input = context.input;
    let namespace = input.namespace().unwrap_or_default();
    let name = context.operation.release.as_deref().unwrap_or_default();
    let today = match context.cluster.release(namespace, name) {
        Seen::Found(release) => release,
        Seen::Absent => return refused_upgrade::because("there is no earlier revision").into(),
        _ => return unchecked_upgrade::because("Helm's record cannot be read").into(),
    };
    let Some(mut changes) = changes(context) else {
        let message = "it starts from what the upgrade leaves, which takes a dry run to know";
        return unchecked_upgrade::because(message).into();
    };
    let upgraded = Release {
        revision,
        objects: Inventory::new(input.shared_objects().to_vec(), Some(namespace)),
        server_side: context.operation.server_side == Some(true),
        ..Release::default()
    };
    changes.push(Supposed::release(namespace, name, upgraded));
    let mut forecast = context.cluster.supposing(&changes, |cluster| {
        Forecast::of_rollback(
            Context { cluster, ..context },
            &today.objects,
            today.server_side,
        )
    });
    for object in deletions::deleted(context) {
        let mut losses = upgrade
            .findings
            .iter()
            .filter(|it| it.consequence == Some(Consequence::Loss));
        if object.kind() == "PersistentVolumeClaim"
            || losses.any(|it| it.object == Some(object.full_name()))
        {
            let finding =
                deleted_in_use::RULE.on(object, FieldPath::default(), "it comes back empty");
            forecast.findings.push(finding.causes(Consequence::Loss));
        }
    }
    forecast
}

/// What the upgrade leaves. `None` when the server has not said what becomes of a live object.
fn changes(context: Context) -> Option<Vec<Supposed>> {
    let (input, mut changes, mut succeeds) = (context.input, Vec::new(), true);
    for object in input.objects().filter(|it| context.is_applied(it)) {
        match context.dry_run(object) {
            Some(DryRunResult::Accepted(after)) => {
                changes.push(Supposed::object(
                    object,
                    input.namespace_of(object),
                    Some(after.clone()),
                ));
            }
            Some(DryRunResult::Refused(_)) => succeeds = false,
            _ if context.live(object).is_absent() => {}
            _ => return None,
        }
    }
    // Helm deletes nothing once an update has failed.
    if succeeds {
        let deleted = deletions::deleted(context).into_iter();
        changes.extend(deleted.map(|it| Supposed::object(it, input.namespace_of(it), None)));
    }
    Some(changes)
}
