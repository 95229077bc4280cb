//! `caulk plan`: what an upgrade would do, with and without caulk. It stores nothing.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

use super::server::{Review, Server};
use super::{aftermath, helm_failure, lost_newlines, prepared, record, second_render};
use crate::cluster::{Cluster, Snapshot};
use crate::config::Config;
use crate::context::{Context, KeptField};
use crate::helm::{
    self, ChartFacts, DryRun, Helm, HelmFailure, Operation, RenderedRelease, SecretLookups, Storage,
};
use crate::input::Inputs;
use crate::judge::forecast::{Forecast, Judgement, Verdict};
use crate::judge::{Report, Session, locate_and_silence, mark_fixed};
use crate::manifest::{Manifest, Schemas};
use crate::repair::{self, Repairs, prepare};
use crate::rules::{Finding, Location, Severity};
use crate::trust::Graph;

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
    pub dry_run: &'a DryRun,
    pub namespace: String,
    pub options: &'a repair::Options,
    /// What the chart reads with `lookup`; `None` unless it is a local one.
    pub lookups: Option<SecretLookups>,
    pub config: Arc<Config>,
    /// `None` for the present.
    pub now: Option<Timestamp>,
    /// The post-renderer is told not to read the cluster.
    pub is_offline: bool,
    /// The level of an unfixed finding at which it stops Helm.
    pub stops_at: Option<Severity>,
    /// The upgrade will run with `--prepare`.
    pub prepares: bool,
}

/// A manifest and its hooks, as Helm would apply them.
pub struct Candidate {
    pub manifests: [Manifest; 2],
    pub inputs: Inputs,
}

pub fn preview(helm: &Helm, cluster: &Cluster, request: &Request) -> Result<Preview> {
    let started = Timestamp::now();
    let rendering = match request.dry_run.run(helm) {
        Ok(rendering) => rendering,
        Err(error) => return helm_failure::preview(request, error.downcast::<HelmFailure>()?),
    };
    let mut session = Session::new(Some(cluster));
    let operation = operation_of(request, &rendering, started);
    let mut plain = Candidate::new(rendering.manifests()?, &operation, request);
    let plan = make_plan(&mut session, &plain, request)?;
    let again = second_render::if_needed(helm, &mut session, request, &rendering, &plain.inputs)?;
    plain.inputs.operation = Operation {
        // These renders have seen the cluster, so no lookup can hide anything.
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
    let (mut without, _) = judge(&mut session, &mut server, &plain, &[], &[])?;
    let kept_fields = &request.config.kept_fields;
    let writes = session.read(|snapshot| {
        prepare::writes(
            &Graph::build(edited.inputs.context(snapshot)),
            request.options,
        )
    })?;
    let made: &[_] = if request.prepares { &writes } else { &[] };
    let (mut with, review) = judge(&mut session, &mut server, &edited, kept_fields, made)?;
    let mut shared = again.doubts;
    if let Some(storage) = Storage::of_driver(request.dry_run.command.kube.driver.as_deref()) {
        shared.extend(record::refusal(cluster, storage, &rendering)?);
    }
    without.forecast.extend(shared.iter().cloned());
    with.forecast.extend(shared);

    let revision = rendering.revision();
    let restarts = session.read(|it| aftermath::restarts(edited.inputs.context(it), &review))?;
    let rollback =
        session.read(|it| aftermath::rollback(edited.inputs.context(it), &review, revision))?;
    let mut notices = session.blind_spot_notices();
    notices.extend(review.notices());
    notices.extend(lost_newlines::notices(&rendering, &plain.manifests[0]));
    notices.extend(hook_notice(&edited.inputs, &with.forecast));
    notices.extend(prepared::notices(&writes));
    notices.extend(plan.notices);
    let mut preview = Preview {
        release: rendering.name().to_owned(),
        namespace: rendering.namespace().to_owned(),
        revision: Some(revision),
        plain: without.forecast,
        with_caulk: with.forecast,
        rollback,
        restarts,
        is_judged_by_server: review.is_complete(),
        report: Report {
            findings: merged(without.findings, with.findings, &plain),
            changes: repair::describe(&plan.changes),
            notices,
            objects_checked: plain.inputs.size(),
            ..Report::default()
        },
    };
    if let Some(level) = request.stops_at
        && preview.report.has_unfixed(level)
    {
        let message = format!("the post-renderer stops Helm, because of --fail-on {level}");
        preview
            .with_caulk
            .extend([Verdict::Refused.because(message)]);
    }
    Ok(preview)
}

/// By the model, as corrected by the API server.
fn judge(
    session: &mut Session,
    server: &mut Server,
    candidate: &Candidate,
    kept_fields: &[KeptField],
    writes: &[prepare::Preparation],
) -> Result<(Judgement, Review)> {
    let judgement = session.read(|snapshot| {
        let context = Context {
            kept_fields,
            ..candidate.inputs.context(snapshot)
        };
        prepared::judge(context, writes)
    })?;
    let prepared: Vec<_> = writes.iter().map(|write| &write.live).collect();
    server.review(session, candidate, &judgement, &prepared)
}

/// Some charts delete an object in a hook, to get past a field that cannot change.
fn hook_notice(inputs: &Inputs, forecast: &Forecast) -> Option<String> {
    if forecast.outcome() != Verdict::Refused || inputs.operation.skips_hooks {
        return None;
    }
    let mut jobs = inputs.objects.of_kind("Job");
    let job = jobs.find(|job| job.hook_events().any(|event| event == "pre-upgrade"))?;
    Some(format!(
        "{job} runs first, and no dry run can show what it would change"
    ))
}

fn operation_of(request: &Request, rendering: &RenderedRelease, started: Timestamp) -> Operation {
    let command = &request.dry_run.command;
    Operation {
        release: Some(rendering.name().to_owned()),
        is_helm4: rendering.server_side().is_some(),
        replaces: command.replaces,
        server_side: rendering.server_side(),
        forces_conflicts: command.forces_conflicts,
        is_render: true,
        skips_hooks: !command.runs_hooks,
        rendered_since: Some(started),
        lookups: request.lookups.clone(),
        ..Operation::default()
    }
}

/// What the post-renderer would decide from what Helm shows it, which in Helm 3 is no hook.
fn make_plan(session: &mut Session, plain: &Candidate, request: &Request) -> Result<Repairs> {
    let operation = &plain.inputs.operation;
    let shown = if operation.is_helm4 { 2 } else { 1 };
    let mut inputs = inputs_of(&plain.manifests[..shown], operation, request);
    inputs.operation.hides_hooks = !operation.is_helm4;
    if request.prepares && !operation.is_helm4 {
        inputs.hidden_hooks.clone_from(&plain.manifests[1].objects);
    }
    if request.is_offline {
        return Repairs::make(
            &Graph::build(inputs.context(&Snapshot::offline())),
            request.options,
        );
    }
    session
        .read(|snapshot| Repairs::make(&Graph::build(inputs.context(snapshot)), request.options))?
}

fn inputs_of(manifests: &[Manifest], operation: &Operation, request: &Request) -> Inputs {
    let (config, now) = (request.config.clone(), request.now);
    let now = now.unwrap_or_else(Timestamp::now);
    Inputs {
        operation: operation.clone(),
        ..Inputs::of_manifests(manifests, Some(&request.namespace), config, now)
    }
}

impl Candidate {
    fn new(manifests: [Manifest; 2], operation: &Operation, request: &Request) -> Self {
        Self {
            inputs: inputs_of(&manifests, operation, request),
            manifests,
        }
    }

    /// From the very bytes that the post-renderer would hand back.
    fn edited(&self, plan: &Repairs, request: &Request) -> Result<Self> {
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

fn rewritten(manifest: &Manifest, plan: &Repairs, added: &[serde_json::Value]) -> Result<Manifest> {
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
