//! `caulk plan`: what an upgrade would do, with and without caulk. It stores nothing.

mod aftermath;
mod helm_failure;
mod lost_newlines;
mod second_render;
mod server;

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

use super::forecast::{Forecast, Judgement};
use super::{Report, Session, locate_and_silence, mark_fixed};
use crate::cluster::Cluster;
use crate::config::Config;
use crate::helm::{self, Helm, HelmFailure, Rehearsal, Rendering, SecretLookups};
use crate::input::Inputs;
use crate::manifest::{Manifest, Schemas};
use crate::plan::{self, Plan};
use crate::rules::{Finding, Location};
use crate::trust::{ChartFacts, Context, Graph, HelmOperation};
use server::Server;

pub struct Preview {
    pub release: String,
    pub namespace: String,
    /// The revision that the upgrade would make. `None` when Helm stops before it renders.
    pub revision: Option<u64>,
    pub plain: Forecast,
    pub with_caulk: Forecast,
    /// Of going back to today's revision, after the upgrade with caulk.
    pub rollback: Forecast,
    /// The workloads whose pods the upgrade with caulk replaces.
    pub restarts: Vec<String>,
    /// The API server ruled on every request.
    pub is_judged_by_server: bool,
    pub report: Report,
}

pub struct Request<'a> {
    pub rehearsal: &'a Rehearsal,
    pub namespace: String,
    pub options: &'a plan::Options,
    /// What the chart reads with `lookup`; `None` unless it is a local one.
    pub lookups: Option<SecretLookups>,
    pub config: Arc<Config>,
    /// `None` for the present.
    pub now: Option<Timestamp>,
}

/// A manifest and its hooks, as Helm would apply them.
struct Candidate {
    manifests: [Manifest; 2],
    inputs: Inputs,
}

pub fn preview(helm: &Helm, cluster: &Cluster, request: &Request) -> Result<Preview> {
    let started = Timestamp::now();
    let rendering = match request.rehearsal.run(helm) {
        Ok(rendering) => rendering,
        Err(error) => return helm_failure::preview(request, error.downcast::<HelmFailure>()?),
    };
    let mut session = Session::new(Some(cluster));
    let operation = operation_of(request, &rendering, started);
    let mut plain = Candidate::new(rendering.manifests()?, &operation, request);
    let plan = make_plan(&mut session, &plain, request)?;
    let again = second_render::if_needed(helm, &mut session, request, &rendering, &plain.inputs)?;
    plain.inputs.operation = HelmOperation {
        lookups: Some(SecretLookups::default()),
        chart: Some(ChartFacts {
            versions: rendering.chart_versions(),
            second_render: again.objects,
            ..ChartFacts::default()
        }),
        ..operation
    };
    let edited = plain.edited(&plan, request)?;

    let mut server = Server::new(cluster);
    let mut without = session.read(|snapshot| {
        Judgement::of(Context {
            kept_fields: &[],
            ..plain.inputs.context(snapshot)
        })
    })?;
    server.review(&mut session, &plain, &mut without)?;
    let mut with = session.read(|snapshot| Judgement::of(edited.inputs.context(snapshot)))?;
    let review = server.review(&mut session, &edited, &mut with)?;
    without.forecast.extend(again.doubts.iter().cloned());
    with.forecast.extend(again.doubts);

    let revision = rendering.revision();
    let restarts = session.read(|it| aftermath::restarts(edited.inputs.context(it), &review))?;
    let rollback =
        session.read(|it| aftermath::rollback(edited.inputs.context(it), &review, revision))?;
    let mut report = Report {
        findings: merged(without.findings, with.findings, &plain),
        changes: plan::describe(&plan.changes),
        notices: session.blind_spot_notices(),
        objects_checked: plain.inputs.size(),
        ..Report::default()
    };
    report.notices.extend(plan.notices);
    report.notices.extend(review.notices());
    report
        .notices
        .extend(lost_newlines::notices(&rendering, &plain.manifests[0]));
    Ok(Preview {
        release: rendering.name().to_owned(),
        namespace: rendering.namespace().to_owned(),
        revision: Some(revision),
        plain: without.forecast,
        with_caulk: with.forecast,
        rollback,
        restarts,
        is_judged_by_server: review.is_complete(),
        report,
    })
}

fn operation_of(request: &Request, rendering: &Rendering, started: Timestamp) -> HelmOperation {
    let command = &request.rehearsal.command;
    HelmOperation {
        release: Some(rendering.name().to_owned()),
        is_helm4: rendering.server_side().is_some(),
        replaces: command.replaces,
        server_side: rendering.server_side(),
        forces_conflicts: command.forces_conflicts,
        is_render: true,
        skips_hooks: !command.runs_hooks,
        rendered_since: Some(started),
        lookups: request.lookups.clone(),
        ..HelmOperation::default()
    }
}

/// What the post-renderer would decide from what Helm shows it, which in Helm 3 is no hook.
fn make_plan(session: &mut Session, plain: &Candidate, request: &Request) -> Result<Plan> {
    let operation = &plain.inputs.operation;
    let shown = if operation.is_helm4 { 2 } else { 1 };
    let mut inputs = inputs_of(&plain.manifests[..shown], operation, request);
    inputs.operation.hides_hooks = !operation.is_helm4;
    session.read(|snapshot| Plan::make(&Graph::build(inputs.context(snapshot)), request.options))?
}

fn inputs_of(manifests: &[Manifest], operation: &HelmOperation, request: &Request) -> Inputs {
    let (config, now) = (request.config.clone(), request.now);
    let now = now.unwrap_or_else(Timestamp::now);
    Inputs {
        operation: operation.clone(),
        ..Inputs::of_manifests(manifests, Some(&request.namespace), config, now)
    }
}

impl Candidate {
    fn new(manifests: [Manifest; 2], operation: &HelmOperation, request: &Request) -> Self {
        Self {
            inputs: inputs_of(&manifests, operation, request),
            manifests,
        }
    }

    /// From the very bytes that the post-renderer would hand back.
    fn edited(&self, plan: &Plan, request: &Request) -> Result<Self> {
        let [manifest, hooks] = &self.manifests;
        let manifests = [
            rewritten(manifest, plan, &plan.additions)?,
            rewritten(hooks, plan, &[])?,
        ];
        Ok(Self::new(manifests, &self.inputs.operation, request))
    }

    /// Gives each finding the template that its object came from.
    fn locate(&self, findings: &mut [Finding]) {
        for manifest in &self.manifests {
            let sources = helm::source_files(manifest);
            for finding in findings.iter_mut() {
                if let Some(origin) = &finding.origin
                    && origin.file == manifest.file
                    && let Some(Some(source)) = sources.get(origin.document)
                {
                    finding.location = Some(Location {
                        file: (*source).to_owned(),
                        ..Location::default()
                    });
                }
            }
        }
    }
}

fn rewritten(manifest: &Manifest, plan: &Plan, added: &[serde_json::Value]) -> Result<Manifest> {
    let edits = plan.edits().filter(|(at, _)| at.file == manifest.file);
    let text = manifest.rewrite(edits, added)?.into_owned();
    Ok(Manifest::parse(&manifest.file, text, Schemas::Skip)?)
}

/// The findings of plain Helm, with those that caulk ends marked as fixed.
fn merged(original: Vec<Finding>, remaining: Vec<Finding>, plain: &Candidate) -> Vec<Finding> {
    let mut findings = original.clone();
    let new = mark_fixed(&mut findings, remaining, &original);
    findings.extend(new);
    locate_and_silence(findings, &plain.inputs, &mut |it| plain.locate(it))
}
