//! What follows from the upgrade: which pods restart, and whether a rollback would work.

use super::server::Review;
use crate::cluster::{Seen, Supposed};
use crate::context::Context;
use crate::helm::Release;
use crate::history::deletions::{self, Usage};
use crate::judge::forecast::{self, Forecast, Verdict};
use crate::manifest::Inventory;
use crate::trust::{Graph, Workload};

pub fn restarts(context: Context, review: &Review) -> Vec<String> {
    let mut names = Vec::new();
    for workload in context.input.objects().filter_map(Workload::of) {
        let (object, template) = (workload.object, &workload.template);
        let result = object.origin.as_ref().and_then(|at| review.results.get(at));
        let restarts = match (result, context.live(object).found()) {
            (Some(Some(after)), Some(live)) => {
                workload.rolls_by_itself()
                    && template.read(&after.value) != template.read(&live.value)
            }
            (Some(None), _) => false,
            _ => forecast::restarts::restarts(context, &workload),
        };
        if restarts {
            names.push(object.to_string());
        }
    }
    names
}

/// Judges a rollback to today's revision on the objects that the server said the upgrade leaves.
pub fn rollback(context: Context, review: &Review, revision: u64) -> Forecast {
    let input = context.input;
    let namespace = input.namespace().unwrap_or_default();
    let name = context.operation.release.as_deref().unwrap_or_default();
    let today = match context.cluster.release(namespace, name) {
        Seen::Found(release) => release,
        Seen::Absent => {
            return Verdict::Refused
                .because("there is no earlier revision")
                .into();
        }
        Seen::Hidden | Seen::Pending => {
            return Verdict::Unknown
                .because("Helm's record is out of sight")
                .into();
        }
    };
    let Some(changes) = changes(context, review) else {
        let message = "it starts from what the upgrade leaves, which takes a dry run to know";
        return Verdict::Unknown.because(message).into();
    };
    let upgraded = Release {
        revision,
        objects: Inventory::new(input.shared_objects().to_vec(), Some(namespace)),
        server_side: context.operation.server_side == Some(true),
        ..Release::default()
    };
    let before = context.cluster;
    let mut forecast = before.supposing(&changes, Some((namespace, name, upgraded)), |cluster| {
        let context = Context { cluster, ..context };
        forecast::rollback::to(context, &today.objects, today.server_side)
    });
    for deletion in deletions::in_use(&Graph::build(context)) {
        let object = deletion.object;
        if matches!(deletion.usage, Usage::Content(_)) || object.kind() == "PersistentVolumeClaim" {
            forecast.extend([Verdict::Breaks.on(object, "it comes back empty")]);
        }
    }
    forecast
}

/// `None` when the server has not said what becomes of a live object.
fn changes<'a>(context: Context<'a>, review: &Review) -> Option<Vec<Supposed<'a>>> {
    let (mut changes, mut succeeds) = (Vec::new(), true);
    for object in context.input.objects().filter(|it| context.is_applied(it)) {
        match review.results.get(object.origin.as_ref()?) {
            Some(Some(after)) => changes.push(Supposed {
                object,
                namespace: context.input.namespace_of(object),
                after: Some(after.clone()),
            }),
            Some(None) => succeeds = false,
            None if context.live(object).is_absent() => {}
            None => return None,
        }
    }
    // Helm deletes nothing once an update has failed.
    if succeeds {
        for object in deletions::dropped(context) {
            if !context.live(object).found().is_some_and(deletions::is_kept) {
                changes.push(Supposed {
                    object,
                    namespace: context.input.namespace_of(object),
                    after: None,
                });
            }
        }
    }
    Some(changes)
}
