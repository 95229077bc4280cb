//! `caulk render`: the post-renderer.

mod herald;
mod options;
mod situation;

use std::borrow::Cow;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use herald::Herald;
pub use herald::MESSAGES_VARIABLE;
use situation::Situation;

use super::common::{Common, FailOn};
use super::scene::{self, Scene, View};
use super::{FAILURE, FINDINGS, console};
use crate::cluster::Cluster;
use crate::helm::Caller;
use crate::manifest::{Inventory, Manifest, Schemas};
use crate::plan::{CaMode, Plan};
use crate::platform;
use crate::report::{Format, Report, summary};
use crate::rules::{Severity, unreadable_document};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  caulk render manifest.yaml
  helm upgrade web ./chart --post-renderer caulk --post-renderer-args=--ca=generate
  helm template web ./chart -n apps | caulk --live --release web -n apps")]
pub struct Args {
    /// The rendered chart; standard input by default
    file: Option<PathBuf>,
    #[command(flatten)]
    ca: options::CaArgs,
    /// Do not read the cluster
    #[arg(long, conflicts_with = "live")]
    offline: bool,
    /// Read the cluster, as is the default under `helm install` and `helm upgrade`
    #[arg(long)]
    live: bool,
    /// The release's name, when Helm is not the caller
    #[arg(long, value_name = "NAME")]
    release: Option<String>,
    /// The last manifest, in place of Helm's release record
    #[arg(long, value_name = "FILE")]
    previous: Option<PathBuf>,
    /// Write every change and finding to this file
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The format of --report [default: by its extension, else human]
    #[arg(long)]
    format: Option<Format>,
    /// Exit with 1, and write no output, when an unfixed finding is at or above this level
    #[arg(long, value_name = "LEVEL", default_value = "never")]
    fail_on: FailOn,
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    common: Common,
}

pub fn run(args: &Args) -> ExitCode {
    let caller = Caller::detect();
    let herald = Herald::new(&caller);
    deliver(args, &caller, &herald).unwrap_or_else(|error| {
        herald.fail(&console::error_text(&error));
        // The error has been said; a second one about the report would only bury it.
        let _ = write_report(args, &Report { errors: vec![format!("{error:#}")], ..Report::default() });
        ExitCode::from(FAILURE)
    })
}

/// A bad flag must reach the user like any other failure.
pub fn refuse(error: &clap::Error) -> ExitCode {
    Herald::new(&Caller::detect()).fail(&format!("caulk: {}", error.render()));
    ExitCode::from(FAILURE)
}

fn deliver(args: &Args, caller: &Caller, herald: &Herald) -> Result<ExitCode> {
    let started = Timestamp::now();
    let input = console::read_manifest(args.file.as_deref().unwrap_or(Path::new("-")), Schemas::Skip)?;
    // The process is about to end, and freeing a large input piece by piece is a tenth of the run.
    let input = ManuallyDrop::new(input);
    let (output, report) = correct(args, caller, &input, started)?;
    write_report(args, &report)?;
    if let Some(threshold) = args.fail_on.threshold().filter(|&threshold| report.has_unfixed(threshold)) {
        let findings = Report { findings: report.findings, ..Report::default() };
        herald.fail(
            &(summary::format(&findings, threshold) + &format!("caulk: stopped, because of --fail-on {threshold}\n")),
        );
        return Ok(ExitCode::from(FINDINGS));
    }
    console::print(&output)?;
    if !args.quiet {
        herald.say(&summary::format(&report, Severity::Warning));
    }
    Ok(ExitCode::SUCCESS)
}

fn correct<'a>(
    args: &Args,
    caller: &Caller,
    manifest: &'a Manifest,
    started: Timestamp,
) -> Result<(Cow<'a, [u8]>, Report)> {
    let config = Arc::new(args.common.config()?);
    let previous = scene::read_previous(args.previous.as_deref())?;
    let now = args.common.now();
    let options = args.ca.options(now)?;
    let Situation { cluster, namespace, deployment, unknown_caller } =
        Situation::assess(args, caller, manifest, started)?;
    if options.mode == CaMode::Live && cluster.is_none() {
        bail!("--ca live needs the cluster, and this run is offline; pass --live");
    }

    let scene = Scene {
        previous: previous.map(|objects| Inventory::new(objects, namespace.as_deref())),
        deployment,
        ..Scene::of_manifests(std::slice::from_ref(manifest), namespace.as_deref(), config, now)
    };
    let analysis = View::new(cluster.map(Cluster::new))
        .analyse(&scene, |graph| (Plan::make(graph, &options), scene::examine(graph, false)));
    let (plan, mut report) = analysis.map_err(|error| {
        anyhow::anyhow!(
            "{error:#}\nTo render without the cluster, pass --offline; on an upgrade that may delete a live caBundle."
        )
    })?;
    let plan = plan?;
    if let (Some(program), Some(removal)) = (
        unknown_caller.filter(|_| options.mode != CaMode::Remove),
        plan.changes.iter().find(|change| change.removes_bundle()),
    ) {
        bail!(
            "{program} started caulk and may be about to apply its output, where removing the \
             caBundle of {} could delete the live one; \
             pass --live (with --kube-context and --namespace) or --offline",
            removal.object
        );
    }
    let output = manifest.rewrite(plan.edits(), &plan.additions)?;
    if args.report.is_some() {
        scene::locate(&mut report.findings, manifest);
    }
    Ok((output, settle_report(report, plan, &scene)))
}

fn settle_report(mut report: Report, plan: Plan, scene: &Scene) -> Report {
    for (remedy, finding) in plan.remedies(&report.findings).into_iter().zip(&mut report.findings) {
        (finding.fixable, finding.fixed) = (remedy.is_some(), remedy.is_some());
        if finding.rule == unreadable_document::RULE.name {
            finding.severity = Severity::Warning;
        }
    }
    scene::apply_config(&mut report, &scene.config);
    report.changes = summary::describe(&plan.changes);
    report.notices.extend(plan.notices);
    report
}

fn write_report(args: &Args, report: &Report) -> Result<()> {
    let Some(path) = &args.report else { return Ok(()) };
    let format = args.format.unwrap_or(match path.extension().and_then(|extension| extension.to_str()) {
        Some("json") => Format::Json,
        Some("sarif") => Format::Sarif,
        Some("xml") => Format::Junit,
        _ => Format::Human,
    });
    let mut text = report.format(format, args.common.file_style());
    if format == Format::Human {
        text.extend(report.errors.iter().map(console::error_text));
    }
    platform::write_atomically(path, text.as_bytes())
        .with_context(|| format!("cannot write the report to {}", path.display()))
}
