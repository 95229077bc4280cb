//! The whole verdict that reading alone allows: trust, accounts, and what the rules find.

use std::collections::HashSet;

use super::{Forecast, Reason, Verdict, of_graph};
use crate::cluster::Seen;
use crate::context::Context;
use crate::history::deletions::{self, Usage};
use crate::manifest::ObjectName;
use crate::rules::{self, Component, Consequence, Finding, Impact, Severity};
use crate::trust::Graph;

#[derive(Clone)]
pub struct Judgement {
    pub forecast: Forecast,
    pub findings: Vec<Finding>,
}

impl Judgement {
    /// Of applying the input exactly as it is.
    pub fn of(context: Context) -> Self {
        let graph = Graph::build(context);
        let findings = rules::check(&graph);
        let harms = harms(context, &rules::check_despite_annotations(&graph));
        let mut forecast = of_graph(&graph);
        // A rule words the same refusal better, and knows the way out.
        forecast.retain(|reason| {
            reason.outcome != Verdict::Refused
                || !harms
                    .iter()
                    .any(|harm| harm.outcome == reason.outcome && harm.object == reason.object)
        });
        forecast.extend(harms);
        forecast.extend(blind_spots(&graph));
        Self { forecast, findings }
    }
}

fn harms(context: Context, findings: &[Finding]) -> Vec<Reason> {
    let mut reasons = Vec::new();
    let mut faults_before = None;
    for finding in findings {
        match finding.harm {
            Some(Consequence::Refused) => reasons.push(Verdict::Refused.of_finding(finding)),
            Some(Consequence::Breaks) => reasons.push(Verdict::Breaks.of_finding(finding)),
            None if stops_a_backend(finding) => {
                let known = faults_before.get_or_insert_with(|| faults_of_last_manifest(context));
                if !known.contains(&fault(finding)) {
                    reasons.push(Verdict::Breaks.of_finding(finding));
                }
            }
            None => {}
        }
    }
    reasons
}

/// Bundles are left out, since what counts for them is the value that Helm leaves in the cluster.
fn stops_a_backend(finding: &Finding) -> bool {
    finding.severity == Severity::Error
        && finding.rule.impact == Impact::Now
        && finding.rule.component != Component::Authority
}

type Fault = (&'static str, Option<ObjectName>, String);

fn fault(finding: &Finding) -> Fault {
    let message = finding.message.clone();
    (finding.rule.name, finding.object.clone(), message)
}

/// A fault that the release has already is none of this upgrade's doing.
fn faults_of_last_manifest(context: Context) -> HashSet<Fault> {
    let member = context.input.objects().next();
    let Some(input) = member.and_then(|member| context.last_manifest(member).found()) else {
        return HashSet::new();
    };
    let findings = rules::check_despite_annotations(&Graph::build(Context { input, ..context }));
    findings.iter().map(fault).collect()
}

fn blind_spots(graph: &Graph) -> Vec<Reason> {
    let (context, mut reasons) = (graph.context, Vec::new());
    if !context.unreadable.is_empty() {
        reasons.push(Verdict::Unknown.because("a document of the manifest cannot be read"));
    }
    if let Some(member) = context.input.objects().next()
        && let Seen::Hidden = context.release(member)
    {
        reasons.push(Verdict::Unknown.because("Helm's record of the release is out of sight"));
    }
    for object in context.input.objects().filter(|object| !object.is_hook()) {
        if let Seen::Hidden = context.live(object) {
            reasons.push(Verdict::Unknown.on(object, "its live version is out of sight"));
        }
    }
    for deletion in deletions::in_use(graph) {
        if let Usage::Unknown = deletion.usage {
            let message = "it or a key of it is deleted, and what may use it is out of sight";
            reasons.push(Verdict::Unknown.on(deletion.object, message));
        }
    }
    reasons
}
