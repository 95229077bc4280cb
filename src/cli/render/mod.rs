//! `caulk render`: the post-renderer.

mod channel;
mod options;
mod target;

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;

pub use channel::{MESSAGES_VARIABLE, MessageChannel};
use target::RenderTarget;

use super::common::{Common, FailOn};
use super::{FAILURE, FINDINGS, console};
use crate::analysis::render::Rendered;
use crate::analysis::{self, Report, Session};
use crate::cluster::{Cluster, Unreachable};
use crate::helm::Caller;
use crate::input::{Inputs, read_manifest, read_previous};
use crate::manifest::{Inventory, Manifest, Schemas};
use crate::plan::CaMode;
use crate::platform;
use crate::report::{self, Format, summary};
use crate::rules::Severity;
use crate::trust::HelmOperation;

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
    let channel = MessageChannel::new(&caller);
    render(args, &caller, &channel).unwrap_or_else(|error| {
        channel.fail(&console::error_text(&error));
        // The error has been said; a second one about the report would only bury it.
        let _ = write_report(
            args,
            &Report {
                errors: vec![format!("{error:#}")],
                ..Report::default()
            },
        );
        ExitCode::from(FAILURE)
    })
}

/// A bad flag must reach the user like any other failure.
pub fn usage_error(error: &clap::Error) -> ExitCode {
    MessageChannel::new(&Caller::detect()).fail(&format!("caulk: {}", error.render()));
    ExitCode::from(FAILURE)
}

fn render(args: &Args, caller: &Caller, channel: &MessageChannel) -> Result<ExitCode> {
    let started = Timestamp::now();
    let input = read_manifest(
        args.file.as_deref().unwrap_or(Path::new("-")),
        Schemas::Skip,
    )?;
    // The process is about to end, and freeing a large input piece by piece is a tenth of the run.
    let input = ManuallyDrop::new(input);
    let Rendered { output, report, .. } = correct(args, caller, &input, started)?;
    write_report(args, &report)?;
    if let Some(threshold) = args.fail_on.threshold()
        && report.has_unfixed(threshold)
    {
        let findings = Report {
            findings: report.findings,
            ..Report::default()
        };
        channel.fail(
            &(summary::format(&findings, threshold)
                + &format!("caulk: stopped, because of --fail-on {threshold}\n")),
        );
        return Ok(ExitCode::from(FINDINGS));
    }
    console::print(&output)?;
    if !args.quiet {
        channel.say(&summary::format(&report, Severity::Warning));
    }
    Ok(ExitCode::SUCCESS)
}

fn correct<'a>(
    args: &Args,
    caller: &Caller,
    manifest: &'a Manifest,
    started: Timestamp,
) -> Result<Rendered<'a>> {
    let config = args.common.config()?;
    let previous = read_previous(args.previous.as_deref())?;
    let now = args.common.now();
    let options = args.ca.options(now)?;
    let RenderTarget {
        cluster,
        namespace,
        operation,
        unknown_caller,
    } = RenderTarget::assess(args, caller, manifest, started)?;
    if options.mode == CaMode::Live && cluster.is_none() {
        bail!("--ca live needs the cluster, and this run is offline; pass --live");
    }

    let inputs = Inputs {
        previous: previous.map(|objects| Inventory::new(objects, namespace.as_deref())),
        operation: HelmOperation {
            is_render: true,
            ..operation
        },
        ..Inputs::of_manifests(
            std::slice::from_ref(manifest),
            namespace.as_deref(),
            config,
            now,
        )
    };
    let cluster = cluster.map(Cluster::new);
    let mut session = Session::new(cluster.as_ref());
    let rendered = analysis::render::render(
        &mut session,
        manifest,
        &inputs,
        &options,
        args.report.is_some(),
    )
    .map_err(with_offline_hint)?;
    if let Some(program) = unknown_caller
        && options.mode != CaMode::Remove
        && let Some(removal) = rendered
            .plan
            .changes
            .iter()
            .find(|change| change.removes_bundle())
    {
        bail!(
            "{program} started caulk and may be about to apply its output, where removing the \
             caBundle of {} could delete the live one; \
             pass --live (with --kube-context and --namespace) or --offline",
            removal.object
        );
    }
    Ok(rendered)
}

fn with_offline_hint(error: anyhow::Error) -> anyhow::Error {
    if !error.is::<Unreachable>() {
        return error;
    }
    anyhow!(
        "{error:#}\nTo render without the cluster, pass --offline; \
         on an upgrade that may delete a live caBundle."
    )
}

fn write_report(args: &Args, report: &Report) -> Result<()> {
    let Some(path) = &args.report else {
        return Ok(());
    };
    let format = args.format.unwrap_or(
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("json") => Format::Json,
            Some("sarif") => Format::Sarif,
            Some("xml") => Format::Junit,
            _ => Format::Human,
        },
    );
    let mut text = report::format(report, format, args.common.file_style());
    if format == Format::Human {
        text.extend(report.errors.iter().map(console::error_text));
    }
    platform::write_atomically(path, text.as_bytes())
        .with_context(|| format!("cannot write the report to {}", path.display()))
}
