//! What an upgrade would do, with and without caulk. Nothing is stored.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::crds::Crds;
use super::objects::{self, ObjectChange};
use super::planned::{Planned, Request};
use super::{aftermath, diff, lost_newlines};
use crate::cluster::{Cluster, DryRunResult};
use crate::commands::render::namespace_of;
use crate::context::{Context, DryRuns};
use crate::helm::{self, Helm, HelmFailure};
use crate::input::Inputs;
use crate::judge::{self, Forecast, Report, Verdict, helm_failure};
use crate::manifest::Manifest;
use crate::rules::{Finding, Location, stale_crd, unchecked_upgrade};

/// The verdicts on one upgrade.
#[derive(Default)]
pub struct Preview {
    pub release: String,
    pub namespace: String,
    /// The revision that the upgrade would make. `None` when Helm stops before it renders.
    pub revision: Option<u64>,
    /// The controller that deploys it. Its sync is then both `plain` and `with_caulk`.
    pub controller: Option<&'static str>,
    pub plain: Forecast,
    pub with_caulk: Forecast,
    /// Of going back to today's revision, after the upgrade with caulk.
    pub rollback: Forecast,
    /// The workloads whose pods the upgrade with caulk replaces.
    pub restarts: Vec<String>,
    /// caulk stops it before Helm changes anything.
    pub stops: bool,
    /// The API server ruled on every request.
    pub is_judged_by_server: bool,
    pub objects: Vec<ObjectChange>,
    /// The command that gets the upgrade through.
    pub next: Option<String>,
    /// It adopts an object that belongs to another release.
    pub takes_from_another_release: bool,
    /// The values of its Secrets, which no format may show.
    pub private_values: Vec<String>,
    pub report: Report,
}

impl Preview {
    /// Each verdict with its name, and whether it is the one that counts.
    pub fn verdicts(&self) -> Vec<(&'static str, &Forecast, bool)> {
        match self.controller {
            Some(name) => vec![(name, &self.with_caulk, true)],
            None => vec![
                ("plain Helm", &self.plain, false),
                ("with caulk", &self.with_caulk, true),
                ("rollback", &self.rollback, false),
            ],
        }
    }
}

/// Has Helm render the upgrade, and judges it as it is and as caulk leaves it.
pub fn preview(
    helm: &Helm,
    cluster: &Cluster,
    request: &Request,
    with_diff: bool,
) -> Result<Preview> {
    let mut planned = match Planned::render(helm, cluster, request) {
        Ok(planned) => planned,
        Err(error) => return of_failure(helm, cluster, request, error.downcast()?),
    };
    let plain = planned.without_caulk()?;
    let plan = planned.with_caulk(request)?;
    let ((_, output), revision) = (
        planned.output_of(request, &plan)?,
        planned.rendered.revision(),
    );
    let (objects, takes_from_another_release, restarts, rollback) =
        planned.session.read(|snapshot| {
            let context = Context {
                dry_runs: Some(&plan.dry_runs),
                ..output.context(snapshot)
            };
            (
                objects::changes(context, &plan, with_diff),
                takes_from_another_release(context),
                aftermath::restarts(context),
                aftermath::rollback(context, &plan.forecast, revision),
            )
        })?;

    let mut notices = untried(&plan.dry_runs);
    let is_judged_by_server = notices.is_empty();
    notices.extend(planned.session.blind_spot_notices());
    notices.extend(plan.report.notices);
    notices.extend(planned.notices.iter().chain(planned.warnings()).cloned());
    if !request.is_wrapped {
        notices.extend(lost_newlines::notices(
            &planned.rendered,
            &planned.manifests[0],
        ));
    }
    if let Some(job) = planned
        .job_that_runs_first()
        .filter(|_| plan.forecast.verdict() == Verdict::Refused)
    {
        notices.insert(format!(
            "{job} runs first, and no dry run can show what it would change"
        ));
    }
    if let Some(stop) = plan
        .stop
        .as_ref()
        .filter(|it| !plan.fails && !it.is_curable())
    {
        notices.insert(format!(
            "caulk will stop before Helm changes anything, unless it is given {}",
            stop.flags("")
        ));
    }
    let handed_over = plan.hand_over.into_iter().flat_map(|it| it.changes);
    Ok(Preview {
        release: planned.rendered.name().to_owned(),
        namespace: planned.rendered.namespace().to_owned(),
        revision: Some(revision),
        controller: None,
        report: Report {
            findings: merged(&plain, &plan.forecast, &planned.inputs, &planned.manifests),
            changes: handed_over.chain(plan.report.changes).collect(),
            notices,
            objects_checked: planned.inputs.size(),
            ..Report::default()
        },
        plain,
        with_caulk: plan.forecast,
        rollback,
        restarts,
        objects,
        next: None,
        takes_from_another_release,
        private_values: diff::values_of(output.objects.objects()),
        stops: plan.fails || plan.stop.is_some(),
        is_judged_by_server,
    })
}

fn takes_from_another_release(context: Context) -> bool {
    context.input.objects().any(|object| {
        let owner = context.live(object).found().and_then(helm::release_of);
        !object.is_hook() && owner.is_some() && owner != context.release_name(object)
    })
}

/// An error when the failure is not about the upgrade.
fn of_failure(
    helm: &Helm,
    cluster: &Cluster,
    request: &Request,
    failure: HelmFailure,
) -> Result<Preview> {
    let (command, applies) = (&request.dry_run.command, request.cures.crds);
    let mut crds = Crds::default();
    if failure.is_unknown_kind() {
        crds = Crds::compare(helm, cluster, request.dry_run, None)?;
    }
    let is_curable = crds
        .stale
        .iter()
        .any(|it| it.obstacle.is_none() && failure.names_kind_of(&it.object));
    let plain = helm_failure::reason(&failure).ok_or(failure)?;
    let mut with_caulk = Forecast::from(match (is_curable, applies) {
        (true, true) => {
            unchecked_upgrade::because("the rest is planned once --crds has applied the CRDs")
        }
        (true, false) => plain.clone().cured_by("--crds"),
        (false, _) => plain.clone(),
    });
    with_caulk.findings.extend(
        crds.stale
            .iter()
            .filter_map(|it| stale_crd::report(it, applies)),
    );
    Ok(Preview {
        release: command.release.clone().unwrap_or_default(),
        namespace: namespace_of(&command.kube),
        plain: plain.into(),
        with_caulk,
        rollback: unchecked_upgrade::because("Helm rendered nothing").into(),
        objects: crds
            .stale
            .iter()
            .map(|it| ObjectChange::of_crd(it, applies))
            .collect(),
        report: Report {
            notices: crds.notices,
            ..Report::default()
        },
        ..Preview::default()
    })
}

/// A notice for each reason why the server gave no opinion on some objects.
pub(super) fn untried(dry_runs: &DryRuns) -> BTreeSet<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for result in dry_runs.values() {
        if let DryRunResult::Untried(why) = result {
            *counts.entry(why).or_default() += 1;
        }
    }
    let notices = counts.iter().map(|(why, count)| {
        format!(
            "the API server did not judge {count} of the objects, because {why}; \
             for those, caulk relied on its own model, which knows no admission policy"
        )
    });
    notices.collect()
}

/// The findings of plain Helm, with those that caulk ends marked as fixed.
fn merged(
    without: &Forecast,
    with: &Forecast,
    plain: &Inputs,
    manifests: &[Manifest],
) -> Vec<Finding> {
    let mut findings = without.findings.clone();
    let new = judge::mark_fixed(&mut findings, with.findings.clone(), &without.findings);
    findings.extend(new);
    findings.retain(|it| !it.is_silenced && (it.object.is_some() || it.consequence.is_none()));
    judge::locate_and_silence(findings, plain, &mut |it| locate(manifests, it))
}

/// Gives each finding the template that its object came from.
fn locate(manifests: &[Manifest], findings: &mut [Finding]) {
    for manifest in manifests {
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
