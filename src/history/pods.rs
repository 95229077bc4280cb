//! When a workload's pods started, and whether an upgrade replaces them.

use jiff::Timestamp;

use crate::apply::{Effect, apply};
use crate::cluster::{DryRunResult, Seen, Snapshot};
use crate::context::Context;
use crate::manifest::{Fields, Object};
use crate::trust::{Workload, is_ready};

/// Whether applying `workload` replaces pods that run now.
pub fn restarts<'a>(context: Context<'a>, workload: &Workload<'a>) -> bool {
    let (object, template) = (workload.object, &workload.template);
    if object.origin.is_none() || !workload.rolls_by_itself() || !context.is_applied(object) {
        return false;
    }
    let (Some(live), after) = (context.live(object).found(), apply(context, object)) else {
        return false;
    };
    if let Some(DryRunResult::Accepted(_)) = context.dry_run(object) {
        return template.read(&after.value) != template.read(&live.value);
    }
    // The server respells some values, such as quantities, and fills in defaults. So a field that
    // the chart leaves unchanged counts only when someone else has edited it.
    !after.is_refused
        && after.changes.iter().any(|change| {
            change.path.steps().starts_with(template.steps())
                && matches!(change.effect, Effect::Overwritten | Effect::Deleted)
                && (change.is_new || change.live.other_owner().is_some())
        })
}

/// Whether there are pods, and each is younger than the last write to every one of `secrets`.
pub fn have_pods_started_since<'a>(
    context: Context<'a>,
    live: &Workload,
    secrets: impl Iterator<Item = &'a Object>,
) -> bool {
    let Some(written) = secrets.filter_map(last_write).max() else {
        return false;
    };
    let oldest = creation_times(context, live.object).into_iter().min();
    oldest.is_some_and(|oldest| oldest > written)
}

/// Whether there are ready pods, and each is older than the last write to `secret`.
pub fn are_ready_pods_older(context: Context, live: &Workload, secret: &Object) -> bool {
    let pods = running_pods(context.cluster, live.object).found();
    let ready = pods.into_iter().flatten().filter(|it| is_ready(it));
    let newest = ready
        .map(|pod| time_of(&pod.value["metadata"]["creationTimestamp"]))
        .max();
    newest.is_some_and(|it| it < last_write(secret))
}

/// When each running pod of a live workload was created. Empty if the pods cannot be listed.
pub fn creation_times(context: Context, live: &Object) -> Vec<Timestamp> {
    let pods = running_pods(context.cluster, live)
        .found()
        .into_iter()
        .flatten();
    pods.filter_map(|pod| time_of(&pod.value["metadata"]["creationTimestamp"]))
        .collect()
}

/// The pods that a live workload selects, unless they have ended.
pub fn running_pods<'a>(cluster: &'a Snapshot, live: &Object) -> Seen<Vec<&'a Object>> {
    let labels = live.value["spec"]["selector"]["matchLabels"].entries();
    let terms: Vec<_> = labels
        .map(|(key, value)| format!("{key}={}", value.text()))
        .collect();
    if terms.is_empty() {
        return Seen::Absent;
    }
    let has_ended =
        |pod: &&Object| matches!(pod.value["status"]["phase"].text(), "Succeeded" | "Failed");
    let pods = cluster.list("Pod", live.namespace(), &terms.join(","));
    pods.and_then(|all| Some(all.objects().filter(|it| !has_ended(it)).collect()))
}

fn last_write(secret: &Object) -> Option<Timestamp> {
    let metadata = &secret.value["metadata"];
    let writes = metadata["managedFields"]
        .items()
        .iter()
        .map(|entry| &entry["time"]);
    writes
        .chain([&metadata["creationTimestamp"]])
        .filter_map(time_of)
        .max()
}

fn time_of(value: &serde_json::Value) -> Option<Timestamp> {
    value.text().parse().ok()
}
