//! Sends each request of Helm's to the API server as a dry run.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::Session;
use crate::apply::{HELM_MANAGER, apply, is_recreated, request_for};
use crate::cluster::{Cluster, DryRunResult, Ruling, Verb, Write, harmless, refusals};
use crate::context::{Context, DryRuns};
use crate::input::Inputs;
use crate::manifest::{Fields, Manifest, Object, ObjectName, Origin};
use crate::trust::Site;

/// The API server as a judge of requests. It remembers its answers, since most requests are the
/// same with and without caulk.
pub struct Server<'a> {
    cluster: &'a Cluster,
    known: HashMap<String, Vec<(Write, Ruling)>>,
    /// What it has warned of in the last run, with nothing private.
    pub warnings: BTreeSet<String>,
}

/// The live objects that caulk changes before Helm does. No dry run keeps such a write.
#[derive(Default)]
pub struct Prepared {
    /// Each as it is now.
    pub edited: HashMap<ObjectName, Object>,
    /// The objects of the input whose live version is deleted.
    pub recreated: Vec<Origin>,
}

/// Words of a refusal that rests on another object, with the kinds that this may be of.
const GATES: [(&str, &[&str]); 3] = [
    ("already allocated", &["Service"]),
    (
        "is forbidden: ",
        &[
            "LimitRange",
            "ResourceQuota",
            "Namespace",
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
        ],
    ),
    (
        "denied the request",
        &[
            "MutatingWebhookConfiguration",
            "ValidatingWebhookConfiguration",
        ],
    ),
];

const NEW_CRD: &str = "--crds changes their CRD first";

impl Prepared {
    /// Whether the live version of `object` is deleted.
    pub fn recreates(&self, object: &Object) -> bool {
        object
            .origin
            .as_ref()
            .is_some_and(|it| self.recreated.contains(it))
    }
}

impl<'a> Server<'a> {
    /// One that has not been asked anything yet.
    pub fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            known: HashMap::new(),
            warnings: BTreeSet::new(),
        }
    }

    /// What it says of each object of `inputs`, which were read from `manifests`.
    pub fn dry_run(
        &mut self,
        session: &mut Session,
        inputs: &Inputs,
        manifests: &[Manifest],
        prepared: &Prepared,
    ) -> Result<DryRuns> {
        let wholes = whole_crds(manifests);
        let (objects, writes): (Vec<&Object>, Vec<Write>) = session.read(|snapshot| {
            let requests = inputs.objects.objects().filter_map(|object| {
                let whole = object.origin.as_ref().and_then(|at| wholes.get(at));
                let whole = whole.unwrap_or(&object.value).clone();
                let mut write = request_for(inputs.context(snapshot), object, whole.clone())?;
                if prepared.recreates(object) {
                    (write.verb, write.body) = (Verb::Create, whole);
                }
                Some((object, write))
            });
            requests.unzip()
        })?;
        self.send(&writes, inputs)?;
        // The server validates only what does not conflict, so a conflict may hide more.
        let conflicting = writes.iter().filter(|it| is_conflict(self.ruling(it)));
        self.send(&conflicting.map(forced).collect::<Vec<_>>(), inputs)?;

        self.warnings = self.warnings_on(&objects, &writes);
        session.read(|snapshot| {
            let (context, mut results) = (inputs.context(snapshot), DryRuns::new());
            for (object, write) in objects.iter().zip(&writes) {
                let live = context.live(object).found();
                let result =
                    if live.is_some_and(|live| prepared.edited.contains_key(&live.full_name())) {
                        DryRunResult::Untried("caulk changes them before Helm does")
                    } else {
                        self.decide(context, object, write)
                    };
                results.extend(object.origin.clone().map(|origin| (origin, result)));
            }
            results
        })
    }

    fn warnings_on(&self, objects: &[&Object], writes: &[Write]) -> BTreeSet<String> {
        let mut all = BTreeSet::new();
        for (object, write) in objects.iter().zip(writes) {
            if let Ruling::Accepted(_, warnings) = self.ruling(write) {
                // `dropped-field` reports those.
                for warning in warnings
                    .iter()
                    .filter(|it| !it.starts_with("unknown field"))
                {
                    all.insert(format!(
                        "the API server warns of {object}: {}",
                        harmless(warning, &[object])
                    ));
                }
            }
        }
        all
    }

    fn send(&mut self, writes: &[Write], inputs: &Inputs) -> Result<()> {
        let new: Vec<_> = writes.iter().filter(|it| self.find(it).is_none()).collect();
        let rulings = self.cluster.dry_run_by(inputs.operation.applier, &new)?;
        for (write, ruling) in new.iter().zip(rulings) {
            let namesakes = self.known.entry(write.name.clone()).or_default();
            namesakes.push(((*write).clone(), ruling));
        }
        Ok(())
    }

    fn find(&self, write: &Write) -> Option<&Ruling> {
        let mut namesakes = self.known.get(&write.name)?.iter();
        Some(&namesakes.find(|(sent, _)| sent == write)?.1)
    }

    fn ruling(&self, write: &Write) -> &Ruling {
        self.find(write)
            .unwrap_or(&Ruling::Untried("they were not sent"))
    }

    fn decide<'c>(&self, context: Context<'c>, object: &'c Object, write: &Write) -> DryRunResult {
        let gets_new_crd = context.operation.applies_crds && context.stale_crd_of(object).is_some();
        let status = match self.ruling(write) {
            Ruling::Accepted(..) if gets_new_crd => return DryRunResult::Untried(NEW_CRD),
            Ruling::Refused(status)
                if gets_new_crd && status["message"].text().contains("not declared in schema") =>
            {
                return DryRunResult::Untried(NEW_CRD);
            }
            Ruling::Accepted(after, _) => return DryRunResult::Accepted(after.clone()),
            Ruling::Untried(why) => return DryRunResult::Untried(why),
            Ruling::Refused(status) => status,
        };
        if status["reason"] == "AlreadyExists" && object.is_hook() && is_recreated(object) {
            // The hook is valid, and Helm deletes its live version first.
            return DryRunResult::Accepted(Arc::new(Object::live(object.value.clone())));
        }
        if status["reason"] == "AlreadyExists"
            && !object.is_hook()
            && context.live(object).found().is_some()
        {
            // It is valid, and `--recreate` deletes its live version first.
            return DryRunResult::Accepted(Arc::new(Object::live(apply(context, object).value)));
        }
        if waits_for_the_upgrade(context, status) {
            return DryRunResult::Untried("they need something that the same upgrade brings");
        }
        // Helm applies webhooks before custom resources, and the upgrade may be their cure.
        let mut objects = context.input.objects();
        if is_failed_call(status) && objects.any(|it| !Site::all_in(it).is_empty()) {
            return DryRunResult::Untried("a webhook is failing, and the release has webhooks");
        }
        if is_about_schema(status) && (gets_new_crd || self.changes_crd_of(context, object))
            || changes_a_gate(context, object, status)
        {
            return DryRunResult::Doubted;
        }
        let versions: Vec<_> = context
            .live(object)
            .found()
            .into_iter()
            .chain([object])
            .collect();
        let mut found = refusals(status, &versions);
        if write.verb == Verb::Apply && is_conflict(self.ruling(write)) {
            if takes_over_own_fields(context, object) {
                found.retain(|cause| cause.owner.as_deref() != Some(HELM_MANAGER));
            }
            match self.ruling(&forced(write)) {
                Ruling::Refused(status) => found.extend(refusals(status, &versions)),
                Ruling::Accepted(after, _) if found.is_empty() => {
                    return DryRunResult::Accepted(after.clone());
                }
                Ruling::Untried(why) if found.is_empty() => return DryRunResult::Untried(why),
                _ => {}
            }
        }
        DryRunResult::Refused(found)
    }

    fn changes_crd_of<'c>(&self, context: Context<'c>, object: &Object) -> bool {
        let mut crds = context.input.of_kind("CustomResourceDefinition");
        let Some(crd) = crds.find(|crd| crd.defines(object)) else {
            return false;
        };
        let today = context.live(crd).found().map(generation);
        let mut rulings = self.known.get(crd.name()).into_iter().flatten();
        rulings.any(
            |(_, it)| matches!(it, Ruling::Accepted(after, _) if Some(generation(after)) != today),
        )
    }
}

/// Each CRD with its schemas, which objects are read without and the server needs.
fn whole_crds(manifests: &[Manifest]) -> HashMap<Origin, Value> {
    let mut wholes = HashMap::new();
    for manifest in manifests {
        for crd in manifest
            .objects
            .iter()
            .filter(|it| it.kind() == "CustomResourceDefinition")
        {
            wholes.extend(crd.origin.clone().zip(manifest.whole(crd)));
        }
    }
    wholes
}

fn is_conflict(ruling: &Ruling) -> bool {
    matches!(ruling, Ruling::Refused(status)
        if status["details"]["causes"][0]["reason"] == "FieldManagerConflict")
}

fn forced(write: &Write) -> Write {
    Write {
        verb: Verb::ForcedApply,
        ..write.clone()
    }
}

/// Whether Helm first converts its own `managedFields` entry, as before its first server-side
/// apply. A dry run cannot keep that step.
fn takes_over_own_fields<'a>(context: Context<'a>, object: &'a Object) -> bool {
    let release = context.release(object).found();
    release.is_none_or(|release| !release.server_side) || context.last(object).is_absent()
}

/// Whether the refusal is for want of a namespace or another object that Helm creates first.
fn waits_for_the_upgrade(context: Context, status: &Value) -> bool {
    let (message, details) = (status["message"].text(), &status["details"]);
    if status["reason"] == "NotFound" && details["kind"] == "namespaces" {
        let name = details["name"].text();
        // Without its namespace, Helm could not even store the record.
        return context.input.namespace() == Some(name)
            || context.input.find("Namespace", None, name).is_some();
    }
    context.input.objects().any(|other| {
        let is_missed = message.contains(&format!("{:?} not found", other.name()))
            || message.contains(&format!("with name {} was found", other.name()));
        is_missed && context.live(other).is_absent()
    })
}

/// Whether the upgrade changes another object on which the refusal of `object` may rest.
fn changes_a_gate<'a>(context: Context<'a>, object: &'a Object, status: &Value) -> bool {
    let gates = GATES
        .iter()
        .filter(|(words, _)| status["message"].text().contains(words));
    let mut others = gates
        .flat_map(|(_, kinds)| *kinds)
        .flat_map(|kind| context.input.of_kind(kind));
    others.any(|other| {
        !std::ptr::eq(other, object)
            && context
                .last(other)
                .found()
                .is_some_and(|last| differs_beyond_labels(last, other))
    })
}

/// Most charts put their version into each object's labels. Those of a namespace are its policy.
fn differs_beyond_labels(one: &Object, other: &Object) -> bool {
    let mut fields = other.value.entries();
    one.kind() == "Namespace"
        || fields.any(|(key, value)| key != "metadata" && one.value[key] != *value)
}

fn is_failed_call(status: &Value) -> bool {
    let message = status["message"].text();
    message.contains("failed calling webhook") || message.contains("conversion webhook for")
}

fn is_about_schema(status: &Value) -> bool {
    matches!(status["reason"].text(), "Invalid" | "BadRequest")
        || status["message"].text().contains("typed patch object")
}

fn generation(object: &Object) -> &Value {
    &object.value["metadata"]["generation"]
}
