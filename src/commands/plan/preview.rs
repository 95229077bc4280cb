//! What an upgrade would do, with and without caulk. Nothing is stored.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::Timestamp;

use super::{aftermath, lost_newlines, record};
use crate::cluster::{Cluster, DryRunResult, Unreachable};
use crate::commands::render::post_renderer::PostRenderer;
use crate::commands::render::{self, RenderTarget, Settings, namespace_of};
use crate::commands::upgrade::prepare;
use crate::context::{Context, DryRuns};
use crate::helm::{self, DryRun, Helm, HelmFailure, Operation, RenderedRelease, Storage};
use crate::input::Inputs;
use crate::judge::{self, Forecast, Report, Server, Session, Verdict, helm_failure, second_render};
use crate::manifest::{Manifest, ObjectName, Schemas};
use crate::rules::{Finding, Location, refused_upgrade, unchecked_upgrade};

/// The verdicts on one upgrade.
#[derive(Default)]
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

/// The upgrade to preview.
pub struct Request<'a> {
    pub dry_run: &'a DryRun,
    /// The post-renderer's flags.
    pub renderer: &'a render::Args,
    pub settings: Settings,
    /// The upgrade will run with `--prepare`.
    pub prepares: bool,
}

/// What caulk would do on the way to Helm.
#[derive(Default)]
struct Intervention {
    /// `None` when the post-renderer fails.
    output: Option<Vec<u8>>,
    report: Report,
    /// The live objects that `--prepare` changes.
    prepared: Vec<ObjectName>,
    /// Why the post-renderer stops Helm.
    stop: Option<Finding>,
}

/// Has Helm render the upgrade, and judges it as it is and as the post-renderer leaves it.
pub fn preview(helm: &Helm, cluster: &Cluster, request: &Request) -> Result<Preview> {
    let (command, started) = (&request.dry_run.command, Timestamp::now());
    let render = || request.dry_run.run(helm, None);
    let rendered = match render() {
        Ok(rendered) => rendered,
        Err(error) => return of_failure(request, error.downcast()?),
    };
    let (mut session, mut server) = (Session::new(Some(cluster)), Server::new(cluster));
    let inputs_of = |manifests: &[Manifest], operation| {
        let Settings { config, now, .. } = &request.settings;
        Inputs {
            operation,
            ..Inputs::of_manifests(manifests, Some(rendered.namespace()), config.clone(), *now)
        }
    };

    let originals = rendered.manifests()?;
    let operation = Operation {
        server_side: rendered.server_side(),
        ..Operation::of_command(command, rendered.is_from_helm4(), started)
    };
    let mut plain = inputs_of(&originals, operation.having_rendered(&rendered, started));
    let mut shared = second_render::add_if_needed(&mut session, &mut plain, &rendered, render)?;
    if let Some(storage) = Storage::of_driver(command.kube.driver.as_deref()) {
        shared.extend(record::refusal(cluster, storage, &rendered)?);
    }
    let dry_runs = server.dry_run(&mut session, &plain, &originals, &[])?;
    let mut without = session.read(|snapshot| {
        Forecast::of(Context {
            dry_runs: Some(&dry_runs),
            kept_fields: &[],
            ..plain.context(snapshot)
        })
    })?;

    let intervention = intervene(&mut session, request, &rendered, &originals, started)?;
    let mut manifests = rendered.manifests()?;
    if let Some(output) = intervention.output {
        manifests[0] = Manifest::parse(&originals[0].file, output, Schemas::Skip)?;
    }
    let edited = inputs_of(&manifests, plain.operation.clone());
    let dry_runs = server.dry_run(&mut session, &edited, &manifests, &intervention.prepared)?;
    let (mut with, restarts, rollback) = session.read(|snapshot| {
        let context = Context {
            dry_runs: Some(&dry_runs),
            ..edited.context(snapshot)
        };
        let forecast = Forecast::of(context);
        let rollback = aftermath::rollback(context, &forecast, rendered.revision());
        (forecast, aftermath::restarts(context), rollback)
    })?;

    let findings = merged(&without, &with, &plain, &originals);
    without.findings.extend(shared.iter().cloned());
    with.findings
        .extend(shared.into_iter().chain(intervention.stop));
    let mut notices = untried(&dry_runs);
    let is_judged_by_server = notices.is_empty();
    notices.extend(session.blind_spot_notices());
    notices.extend(lost_newlines::notices(&rendered, &originals[0]));
    notices.extend(hook_notice(&edited, &with));
    notices.extend(intervention.report.notices);
    Ok(Preview {
        release: rendered.name().to_owned(),
        namespace: rendered.namespace().to_owned(),
        revision: Some(rendered.revision()),
        plain: without,
        with_caulk: with,
        rollback,
        restarts,
        is_judged_by_server,
        report: Report {
            findings,
            changes: intervention.report.changes,
            notices,
            objects_checked: plain.size(),
            ..Report::default()
        },
    })
}

/// An error when the failure is not about the upgrade.
fn of_failure(request: &Request, failure: HelmFailure) -> Result<Preview> {
    let command = &request.dry_run.command;
    let forecast = Forecast::from(helm_failure::reason(&failure).ok_or(failure)?);
    Ok(Preview {
        release: command.release.clone().unwrap_or_default(),
        namespace: namespace_of(&command.kube),
        plain: forecast.clone(),
        with_caulk: forecast,
        rollback: unchecked_upgrade::because("Helm rendered nothing").into(),
        ..Preview::default()
    })
}

/// Runs the post-renderer as Helm would. `session` then sees the writes of `--prepare` as made.
fn intervene(
    session: &mut Session,
    request: &Request,
    rendered: &RenderedRelease,
    [shown, hidden]: &[Manifest; 2],
    started: Timestamp,
) -> Result<Intervention> {
    let command = &request.dry_run.command;
    let operation = Operation {
        is_preview: false,
        ..Operation::of_command(command, rendered.is_from_helm4(), started)
    };
    let mut intervention = Intervention::default();
    let mut run = || -> Result<()> {
        let target = RenderTarget::under_helm(request.renderer, command, operation.clone(), shown)?;
        let mut renderer = PostRenderer::new(request.renderer, target, shown)?;
        let session = match renderer.cluster {
            Some(_) => &mut *session,
            None => &mut Session::new(None),
        };
        let writes = if request.prepares {
            renderer.inputs.hidden_hooks.clone_from(&hidden.objects);
            let writes = prepare::suppose(session, &renderer.inputs, &renderer.options)?;
            intervention.prepared = writes.iter().map(|write| write.live.full_name()).collect();
            writes
        } else {
            judge::preparations(session, &renderer.inputs, &renderer.options)?
        };
        let result = renderer.run(session)?;
        intervention.stop = request.renderer.stops_at(&result.report).map(|level| {
            refused_upgrade::because(format!(
                "the post-renderer stops Helm, because of --fail-on {level}"
            ))
        });
        (intervention.output, intervention.report) = (Some(result.output.into()), result.report);
        intervention
            .report
            .notices
            .extend(writes.iter().map(|write| {
                let (live, summary) = (&write.live, &write.summary);
                format!("for {live}, `caulk upgrade --prepare` would first {summary}")
            }));
        Ok(())
    };
    match run() {
        Err(error) if error.is::<Unreachable>() => return Err(error),
        Err(error) => {
            let message = format!("the post-renderer stops Helm: {error:#}");
            intervention.stop = Some(refused_upgrade::because(message));
        }
        Ok(()) => {}
    }
    Ok(intervention)
}

/// A notice for each reason why the server gave no opinion on some objects.
fn untried(dry_runs: &DryRuns) -> BTreeSet<String> {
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

/// Some charts delete an object in a hook, to get past a field that cannot change.
fn hook_notice(inputs: &Inputs, forecast: &Forecast) -> Option<String> {
    if forecast.verdict() != Verdict::Refused || inputs.operation.skips_hooks {
        return None;
    }
    let mut jobs = inputs.objects.of_kind("Job");
    let job = jobs.find(|job| job.hook_events().any(|event| event == "pre-upgrade"))?;
    Some(format!(
        "{job} runs first, and no dry run can show what it would change"
    ))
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
    findings.retain(|finding| !finding.is_silenced);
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
