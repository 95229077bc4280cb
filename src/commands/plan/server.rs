//! Lets the API server rule on each request that Helm would send. Its word outranks the model's.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::preview::Candidate;
use crate::apply::refusal::{Refusal, refusals};
use crate::apply::request::{is_made_anew, request_for};
use crate::cluster::{Cluster, Ruling, Verb, Write};
use crate::context::Context;
use crate::judge::Session;
use crate::judge::forecast::{Judgement, Verdict};
use crate::manifest::{self, Fields, Object, Origin};
use crate::rules::{self, Consequence};

/// Remembers its rulings, since most requests are the same with and without caulk.
pub struct Server<'a> {
    cluster: &'a Cluster,
    known: HashMap<String, Vec<(Write, Ruling)>>,
}

/// What the server made of each object.
#[derive(Default)]
pub struct Review {
    /// The object as it would be, or `None` for one that is refused.
    pub results: HashMap<Origin, Option<Arc<Object>>>,
    /// How many objects got no ruling, for each reason.
    untried: BTreeMap<&'static str, usize>,
}

enum Decision {
    Accepted(Arc<Object>),
    /// A hook that is valid, and whose live version Helm deletes first.
    Recreated,
    Refused(Vec<Refusal>),
    /// Refused under a schema that the same upgrade changes.
    Doubted,
    Untried(&'static str),
}

impl<'a> Server<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            known: HashMap::new(),
        }
    }

    /// Returns `judgement` as corrected by what the server says. It has no say on the live objects
    /// that are to be `prepared`.
    pub fn review(
        &mut self,
        session: &mut Session,
        candidate: &Candidate,
        judgement: &Judgement,
        prepared: &[&Object],
    ) -> Result<(Judgement, Review)> {
        let (inputs, wholes) = (&candidate.inputs, whole_crds(candidate));
        let (objects, writes): (Vec<&Object>, Vec<Write>) = session.read(|snapshot| {
            let requests = inputs.objects.objects().filter_map(|object| {
                let whole = object.origin.as_ref().and_then(|at| wholes.get(at));
                let whole = whole.unwrap_or(&object.value).clone();
                Some((
                    object,
                    request_for(inputs.context(snapshot), object, whole)?,
                ))
            });
            requests.unzip()
        })?;
        self.send(&writes)?;
        // The server validates only what does not conflict, so a conflict may hide more.
        let conflicting = writes.iter().filter(|it| is_conflict(self.ruling(it)));
        self.send(&conflicting.map(forced).collect::<Vec<_>>())?;

        session.read(|snapshot| {
            let (mut review, mut corrected) = (Review::default(), judgement.clone());
            let context = inputs.context(snapshot);
            for (object, write) in objects.iter().zip(&writes) {
                let live = context.live(object).found().map(Object::full_name);
                let decision = if prepared.iter().any(|it| Some(it.full_name()) == live) {
                    Decision::Untried("--prepare changes them first")
                } else {
                    self.decide(context, object, write)
                };
                correct(context, object, &decision, &mut corrected);
                review.add(object, decision);
            }
            (corrected, review)
        })
    }

    fn send(&mut self, writes: &[Write]) -> Result<()> {
        let new: Vec<_> = writes.iter().filter(|it| self.find(it).is_none()).collect();
        for (write, ruling) in new.iter().zip(self.cluster.dry_run(&new)?) {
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

    fn decide<'c>(&self, context: Context<'c>, object: &'c Object, write: &Write) -> Decision {
        let status = match self.ruling(write) {
            Ruling::Accepted(after) => return Decision::Accepted(after.clone()),
            Ruling::Untried(why) => return Decision::Untried(why),
            Ruling::Refused(status) => status,
        };
        if status["reason"] == "AlreadyExists" && object.is_hook() && is_made_anew(object) {
            return Decision::Recreated;
        }
        if waits_for_the_upgrade(context, status) {
            return Decision::Untried("they need something that the same upgrade brings");
        }
        if is_about_schema(status) && self.changes_crd_of(context, object) {
            return Decision::Doubted;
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
                found.retain(|cause| cause.owner.as_deref() != Some("helm"));
            }
            match self.ruling(&forced(write)) {
                Ruling::Refused(status) => found.extend(refusals(status, &versions)),
                Ruling::Accepted(after) if found.is_empty() => {
                    return Decision::Accepted(after.clone());
                }
                Ruling::Untried(why) if found.is_empty() => return Decision::Untried(why),
                _ => {}
            }
        }
        Decision::Refused(found)
    }

    fn changes_crd_of<'c>(&self, context: Context<'c>, object: &Object) -> bool {
        let mut crds = context.input.of_kind("CustomResourceDefinition");
        let Some(crd) = crds.find(|crd| {
            let spec = &crd.value["spec"];
            spec["group"] == object.group() && spec["names"]["kind"] == object.kind()
        }) else {
            return false;
        };
        let today = context.live(crd).found().map(generation);
        let mut rulings = self.known.get(crd.name()).into_iter().flatten();
        rulings.any(
            |(_, it)| matches!(it, Ruling::Accepted(after) if Some(generation(after)) != today),
        )
    }
}

impl Review {
    fn add(&mut self, object: &Object, decision: Decision) {
        let result = match decision {
            Decision::Accepted(after) => Some(after),
            Decision::Recreated => Some(Arc::new(Object::live(object.value.clone()))),
            Decision::Refused(_) => None,
            Decision::Doubted => return,
            Decision::Untried(why) => return *self.untried.entry(why).or_default() += 1,
        };
        self.results
            .extend(object.origin.clone().map(|origin| (origin, result)));
    }

    pub fn is_complete(&self) -> bool {
        self.untried.is_empty()
    }

    pub fn notices(&self) -> impl Iterator<Item = String> {
        self.untried.iter().map(|(why, count)| {
            format!(
                "the API server did not judge {count} of the objects, because {why}; \
                 for those, caulk relied on its own model, which knows no admission policy"
            )
        })
    }
}

fn correct(context: Context, object: &Object, decision: &Decision, judgement: &mut Judgement) {
    let Judgement { forecast, findings } = judgement;
    match decision {
        Decision::Untried(_) => {}
        Decision::Doubted => {
            let message = "today's schema refuses it, and a dry run cannot use its CRD's new one";
            let help = "Apply the CRD first, and plan again.";
            forecast.extend([Verdict::Unknown.on(object, message).help(help)]);
        }
        Decision::Accepted(_) | Decision::Recreated => {
            let name = Some(object.full_name());
            forecast.retain(|it| it.outcome != Verdict::Refused || it.object != name);
            findings
                .retain(|it| it.harm != Some(Consequence::Refused) || it.origin != object.origin);
        }
        Decision::Refused(refusals) => {
            let mut foreseen = findings.clone();
            foreseen
                .retain(|it| it.harm == Some(Consequence::Refused) && it.origin == object.origin);
            for cause in refusals {
                let field = cause.field.split('[').next().unwrap_or_default();
                let is_foreseen = foreseen.iter().any(|finding| {
                    let words = finding.api_server_error.as_deref().unwrap_or_default();
                    cause.concerns(&finding.path) || words.starts_with(&format!("{field}:"))
                });
                if is_foreseen {
                    continue;
                }
                if let Some(finding) = rules::finding_for(context, object, cause) {
                    forecast.extend([Verdict::Refused.of_finding(&finding)]);
                    findings.push(finding);
                } else {
                    let words = format!("{}: {}", cause.field, cause.words);
                    let words = words.trim_start_matches(": ");
                    let message = format!("the API server refuses it: {words}");
                    forecast.extend([Verdict::Refused.on(object, message)]);
                }
            }
        }
    }
}

/// Objects come without a CRD's schemas, which the server needs.
fn whole_crds(candidate: &Candidate) -> HashMap<Origin, Value> {
    let mut wholes = HashMap::new();
    for manifest in &candidate.manifests {
        let documents: Vec<_> = manifest.documents().collect();
        for object in &manifest.objects {
            if object.kind() == "CustomResourceDefinition"
                && let Some(origin) = &object.origin
                && let Some(document) = manifest::read_value(documents[origin.document])
            {
                wholes.insert(origin.clone(), origin.path.read(&document).clone());
            }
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

/// Before its first server-side apply Helm converts its own `managedFields` entry, a step that a
/// dry run cannot keep.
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

fn is_about_schema(status: &Value) -> bool {
    matches!(status["reason"].text(), "Invalid" | "BadRequest")
        || status["message"].text().contains("typed patch object")
}

fn generation(object: &Object) -> &Value {
    &object.value["metadata"]["generation"]
}
