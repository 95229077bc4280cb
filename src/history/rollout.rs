//! Whether a backend's pods have all been replaced since some moment.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::accounts;
use super::edits::{CHECKSUM_ANNOTATION, OldCa, digest};
use super::pods::creation_times;
use crate::cluster::Seen;
use crate::context::Context;
use crate::manifest::{Fields, Object};
use crate::trust::{Backend, Workload};

/// Controllers count rollouts here. `metadata.generation` also counts scaling, so it comes last.
const REVISION_ANNOTATIONS: [&str; 3] = [
    "deployment.kubernetes.io/revision",
    "rollout.argoproj.io/revision",
    "deprecated.daemonset.template.generation",
];

const UNKNOWN_TEMPLATE: &str = "?";
/// How many revisions Helm keeps by default.
const HELM_HISTORY: u64 = 10;

/// The live workloads behind a backend.
pub struct Rollouts<'a> {
    workloads: Vec<&'a Object>,
    /// A workload of the render has yet to be created.
    has_newcomer: bool,
}

impl<'a> Rollouts<'a> {
    /// Looks up the live version of each of the backend's workloads.
    pub fn of(context: Context<'a>, backend: &Backend<'a>) -> Self {
        let mut rollouts = Self {
            workloads: Vec::new(),
            has_newcomer: false,
        };
        for workload in &backend.workloads {
            match context.live(workload.object) {
                Seen::Found(live) => rollouts.workloads.push(live),
                Seen::Absent | Seen::Pending => rollouts.has_newcomer = true,
                Seen::Hidden => {}
            }
        }
        rollouts
    }

    /// Names the present moment, as in `web:3`. Where the chart is changing the pods, a digest of
    /// their present template follows, as in `web:3@9f86d081884c7d65`.
    ///
    /// A chart that undoes an unfinished rollout leaves the old pods running. Unless it also holds
    /// their certificate, the mark then waits for [`Self::renewed`].
    pub fn mark(context: Context<'a>, backend: &Backend<'a>) -> String {
        let mut marks = Vec::new();
        for workload in &backend.workloads {
            let Some(live) = context.live(workload.object).found() else {
                continue;
            };
            let mark = mark_of(live);
            if !differs_from_stored(context, workload).contains(&true) {
                marks.push(mark);
            } else if !backend.has_rendered_certificate() && undoes_rollout(context, workload, live)
            {
                marks.push(format!("{mark}@{UNKNOWN_TEMPLATE}"));
            } else {
                marks.push(format!("{mark}@{}", template_digest(live)));
            }
        }
        marks.join(",")
    }

    /// `mark`, or the present moment if the chart is now undoing a rollout, or if it was then and the
    /// pods have since settled.
    pub fn renewed(&self, mark: &str, context: Context<'a>, backend: &Backend<'a>) -> String {
        let present = Self::mark(context, backend);
        if present.contains(UNKNOWN_TEMPLATE) || mark.contains(UNKNOWN_TEMPLATE) && self.are_up() {
            present
        } else {
            mark.to_owned()
        }
    }

    /// Whether each workload has finished a rollout that began after `mark`. True when caulk knows
    /// of no workload.
    pub fn have_finished_since(&self, mark: &str) -> bool {
        let has_moved_on = |it: &Object| !mark.split(',').any(|then| is_still_at(it, then));
        let mut workloads = self.workloads.iter();
        !self.has_newcomer && workloads.all(|it| has_moved_on(it) && is_finished(it))
    }

    /// When the newest running pod was created, by the cluster's clock.
    pub fn newest_pod(&self, context: Context) -> Option<String> {
        let times = self
            .workloads
            .iter()
            .flat_map(|it| creation_times(context, it));
        times.max().map(|time| time.to_string())
    }

    /// Whether no pod can still need `old`. An undone rollout counts as finished although it has
    /// replaced no pod, so the pods themselves must be newer too.
    pub fn have_moved_on_from(&self, context: Context, old: &OldCa) -> bool {
        let then: Option<Timestamp> = old.pods.as_ref().and_then(|time| time.parse().ok());
        let mut times = self
            .workloads
            .iter()
            .flat_map(|it| creation_times(context, it));
        self.have_finished_since(&old.since) && then.is_none_or(|then| times.all(|it| it > then))
    }

    /// Whether there are pods, and all of them are ready and up to date.
    pub fn are_up(&self) -> bool {
        let mut workloads = self.workloads.iter();
        let is_up = workloads.all(|it| is_finished(it) && has_ready_pods(it));
        is_up && !self.workloads.is_empty() && !self.has_newcomer
    }
}

/// Whether the chart gives the pods a template that neither the last manifest nor a failed upgrade
/// since has given them.
pub fn chart_replaces_pods<'a>(context: Context<'a>, workload: &Workload<'a>) -> bool {
    let differences = differs_from_stored(context, workload);
    !differences.is_empty() && !differences.contains(&false)
}

/// Whether old pods still run, and the chart may be going back to their template.
fn undoes_rollout<'a>(context: Context<'a>, workload: &Workload<'a>, live: &Object) -> bool {
    if is_finished(live) || !has_ready_pods(live) {
        return false;
    }
    if !chart_replaces_pods(context, workload) {
        return true;
    }
    let (object, rendered) = (workload.object, template_without_edits(workload));
    let namespace = context.input.namespace_of(object);
    for steps in 1..HELM_HISTORY {
        if let Some(manifest) = context.earlier_revision(object, steps).found()
            && let Some(stored) = manifest.find(object.kind(), namespace, object.name())
            && Workload::of(stored).is_some_and(|it| template_without_edits(&it) == rendered)
        {
            return true;
        }
    }
    false
}

/// For each stored version of the workload, whether its pod template is another.
fn differs_from_stored<'a>(context: Context<'a>, workload: &Workload<'a>) -> Vec<bool> {
    let rendered = template_without_edits(workload);
    let stored = context.stored_versions(workload.object).into_iter();
    stored
        .filter(|stored| !stored.is_hook())
        .filter_map(Workload::of)
        .map(|stored| template_without_edits(&stored) != rendered)
        .collect()
}

/// A pod template less what caulk adds to one: its checksum, and the account's other spelling.
fn template_without_edits(workload: &Workload) -> Value {
    let mut template = workload.template.read(&workload.object.value).clone();
    if let Some(Value::Object(metadata)) = template.get_mut("metadata") {
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.shift_remove(CHECKSUM_ANNOTATION);
        }
        metadata.retain(|_, value| !value.is_null() && *value != json!({}));
    }
    if let Some(Value::Object(spec)) = template.get_mut("spec") {
        spec.shift_remove(accounts::DEPRECATED);
        spec.insert(accounts::NAME.into(), workload.account().into());
    }
    template
}

/// Whether the pods of `mark` may still run. Undoing a stuck rollout counts as another revision,
/// but leaves the old pods running.
fn is_still_at(workload: &Object, mark: &str) -> bool {
    match mark.split_once('@') {
        Some((_, UNKNOWN_TEMPLATE)) => true,
        Some((revision, template)) => {
            revision == mark_of(workload) || template == template_digest(workload)
        }
        None => mark == mark_of(workload),
    }
}

fn template_digest(workload: &Object) -> String {
    digest(workload.value["spec"].get("template"))
}

fn mark_of(workload: &Object) -> String {
    let (metadata, status) = (&workload.value["metadata"], &workload.value["status"]);
    let counted = REVISION_ANNOTATIONS
        .iter()
        .find_map(|annotation| workload.annotation(annotation));
    let revision = match counted.or(status["updateRevision"].non_empty()) {
        Some(revision) => revision.to_owned(),
        None if workload.kind() == "Pod" => metadata["uid"].text().to_owned(),
        None => metadata["generation"].to_string(),
    };
    format!("{}:{revision}", workload.name())
}

/// Whether all pods of a live workload are of its present template.
pub fn is_finished(workload: &Object) -> bool {
    if workload.kind() == "Pod" {
        return true;
    }
    let status = &workload.value["status"];
    let is_observed = number(&status["observedGeneration"])
        >= number(&workload.value["metadata"]["generation"]).max(1);
    let (wanted, running, updated) = match workload.kind() {
        "DaemonSet" => (
            number(&status["desiredNumberScheduled"]),
            number(&status["currentNumberScheduled"]),
            number(&status["updatedNumberScheduled"]),
        ),
        _ => (
            workload.value["spec"]["replicas"].as_u64().unwrap_or(1),
            number(&status["replicas"]),
            number(&status["updatedReplicas"]),
        ),
    };
    is_observed && updated >= wanted && updated >= running
}

/// Whether a controller has begun a rollout of a live workload, and has not finished it.
pub fn is_under_way(workload: &Workload) -> bool {
    let is_observed = !workload.object.value["status"]["observedGeneration"].is_null();
    workload.rolls_by_itself() && is_observed && !is_finished(workload.object)
}

/// Whether a rollout leaves a moment with no pod.
pub fn stops_all_pods_at_once(workload: &Workload) -> bool {
    let spec = &workload.object.value["spec"];
    let strategy = spec.get("strategy").unwrap_or(&spec["updateStrategy"]);
    let (unavailable, replicas) = (
        &strategy["rollingUpdate"]["maxUnavailable"],
        spec["replicas"].as_u64().unwrap_or(1),
    );
    let most_at_once = match workload.object.kind() {
        "StatefulSet" => unavailable.as_u64().unwrap_or(1),
        "Deployment" => unavailable.as_u64().unwrap_or(0),
        _ => 0,
    };
    strategy["type"] == "Recreate" || unavailable == "100%" || most_at_once >= replicas
}

fn has_ready_pods(workload: &Object) -> bool {
    let status = &workload.value["status"];
    number(&status["readyReplicas"]) + number(&status["numberReady"]) > 0
}

/// A count from a status, or 0. An Argo Rollout gives its observed generation as text.
fn number(value: &Value) -> u64 {
    value
        .as_u64()
        .or_else(|| value.text().parse().ok())
        .unwrap_or(0)
}
