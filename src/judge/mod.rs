//! The one pipeline behind every command: graph, rules, repairs, and the rules again on the result.
//! Commands differ only in the inputs that they give it.

pub mod applier;
mod chain;
mod forecast;
mod health;
pub mod helm_failure;
pub mod played;
mod report;
pub mod second_render;
mod server;
mod session;

use std::collections::{HashMap, HashSet};

use anyhow::Result;

pub use chain::{Chain, Link};
pub use forecast::{Forecast, Verdict};
pub use health::{Health, LiveSummary, PointSummary};
pub use report::Report;
pub use server::{Prepared, Server};
pub use session::Session;

use crate::cluster::Snapshot;
use crate::context::Context;
use crate::input::Inputs;
use crate::repair::prepare::{self, Preparation};
use crate::repair::{self, Repairs};
use crate::rules::{self, Finding};
use crate::trust::Graph;

/// What the repairs are for.
#[derive(Clone, Copy)]
pub enum Repair<'a> {
    Nothing,
    /// The output of a render, in which every change is made.
    Output(&'a repair::Options),
    /// Files that people maintain. They must never receive a live value, so this decides offline.
    Sources,
    LiveObjects,
}

/// What a command wants of [`analyse`].
pub struct Request<'a> {
    pub repair: Repair<'a>,
    /// Following each chain to its end may read more of the cluster, so it is done on request.
    pub with_chains: bool,
    /// Gives findings their places in the user's files.
    pub locate: &'a mut dyn FnMut(&mut [Finding]),
}

/// What was found, and the repairs for it.
pub struct Analysis {
    pub report: Report,
    pub repairs: Repairs,
    /// The findings on the unedited objects, silenced ones too.
    original: Vec<Finding>,
}

/// Checks `inputs`, works out the repairs, and marks the findings that those end.
pub fn analyse(session: &mut Session, inputs: &Inputs, request: Request) -> Result<Analysis> {
    let Request {
        repair,
        with_chains,
        locate,
    } = request;
    let (original, trust_points, repairs) = session.inspect(inputs, |graph| {
        let findings = rules::check(graph);
        let trust_points = PointSummary::all(graph, &findings, with_chains);
        let repairs = repairs_for(graph, repair, !findings.is_empty());
        (findings, trust_points, repairs)
    })?;
    let repairs = repairs?;
    for reason in &repairs.reasons {
        tracing::debug!("{reason}");
    }
    for point in &trust_points {
        tracing::debug!(
            "{} for {}: the source is {}, since {}",
            point.object,
            point.backend,
            point.source,
            point.evidence
        );
    }

    let mut findings = original.clone();
    if !repairs.is_empty() {
        let remaining = inspect_repaired(session, inputs, &repairs, rules::check)?;
        mark_fixable(&mut findings, &remaining, &repairs, repair);
        if let Repair::Output(_) = repair {
            let new = mark_fixed(&mut findings, remaining, &original);
            findings.extend(new);
        }
    }

    let mut report = Report {
        findings: locate_and_silence(findings, inputs, locate),
        trust_points,
        notices: session.blind_spot_notices(),
        objects_checked: inputs.size(),
        ..Report::default()
    };
    chain::mark_faults(&mut report.trust_points, &report.findings);
    Ok(Analysis {
        report,
        repairs,
        original,
    })
}

impl Analysis {
    /// Judges the objects again with only `made`, the repairs that were carried out.
    pub fn record(
        &mut self,
        session: &mut Session,
        inputs: &Inputs,
        made: &Repairs,
        locate: &mut dyn FnMut(&mut [Finding]),
    ) -> Result<()> {
        if !made.is_empty() {
            let remaining = inspect_repaired(session, inputs, made, rules::check)?;
            let new = mark_fixed(&mut self.report.findings, remaining, &self.original);
            self.report
                .findings
                .extend(locate_and_silence(new, inputs, locate));
        }
        Ok(())
    }
}

/// The writes that must come before Helm applies the repaired `inputs`.
pub fn preparations(
    session: &mut Session,
    inputs: &Inputs,
    options: &repair::Options,
) -> Result<Vec<Preparation>> {
    let repairs = session.inspect(inputs, |graph| Repairs::make(graph, options))??;
    inspect_repaired(session, inputs, &repairs, |graph| {
        prepare::writes(graph, options)
    })
}

/// The answer to a question about the graph of `inputs`, once `repairs` have been made.
pub fn inspect_repaired<T>(
    session: &mut Session,
    inputs: &Inputs,
    repairs: &Repairs,
    ask: impl Fn(&Graph) -> T,
) -> Result<T> {
    let input = &repairs.applied_to(&inputs.objects);
    session.read(|snapshot| {
        ask(&Graph::build(Context {
            input,
            ..inputs.context(snapshot)
        }))
    })
}

fn repairs_for(graph: &Graph, repair: Repair, has_findings: bool) -> Result<Repairs> {
    match repair {
        Repair::Output(options) => Repairs::make(graph, options),
        Repair::Sources if has_findings => {
            let options = repair::Options {
                edits_source: true,
                ..repair::Options::default()
            };
            if graph.context.cluster.has_cluster() {
                Repairs::make(
                    &Graph::build(Context {
                        cluster: &Snapshot::offline(),
                        ..graph.context
                    }),
                    &options,
                )
            } else {
                Repairs::make(graph, &options)
            }
        }
        Repair::LiveObjects => Ok(repair::live_repair::repairs(graph)),
        Repair::Sources | Repair::Nothing => Ok(Repairs::default()),
    }
}

/// Links each finding that the repairs end to the change at its field.
fn mark_fixable(
    findings: &mut [Finding],
    remaining: &[Finding],
    repairs: &Repairs,
    repair: Repair,
) {
    let remaining: HashSet<_> = remaining.iter().map(Finding::key).collect();
    let changes = repairs.changes_by_field();
    for finding in findings {
        if remaining.contains(&finding.key()) {
            continue;
        }
        finding.remedy = changes
            .get(&(finding.object.as_ref(), &finding.origin, &finding.path))
            .copied();
        // Elsewhere, changes are chosen one by one, through the findings that call for them.
        finding.fixable = finding.remedy.is_some() || matches!(repair, Repair::Output(_));
    }
}

/// Marks as fixed the findings that are not among `remaining`, and rewords those that are.
/// Returns the remaining ones that the `original` objects did not have.
pub fn mark_fixed(
    findings: &mut [Finding],
    remaining: Vec<Finding>,
    original: &[Finding],
) -> Vec<Finding> {
    let known: HashSet<_> = original.iter().map(Finding::key).collect();
    let (old, new): (Vec<_>, Vec<_>) = remaining
        .into_iter()
        .partition(|finding| known.contains(&finding.key()));
    let old: HashMap<_, _> = old.iter().map(|finding| (finding.key(), finding)).collect();
    for finding in findings {
        match old.get(&finding.key()) {
            Some(&now) => finding.reword_as(now),
            None => (finding.fixable, finding.fixed) = (true, true),
        }
    }
    new
}

/// Gives findings their places, and then drops those that the configuration silences, as by path.
pub fn locate_and_silence(
    mut findings: Vec<Finding>,
    inputs: &Inputs,
    locate: &mut dyn FnMut(&mut [Finding]),
) -> Vec<Finding> {
    if !findings.is_empty() {
        locate(&mut findings);
    }
    findings
        .into_iter()
        .filter_map(|finding| inputs.config.apply(finding))
        .collect()
}
