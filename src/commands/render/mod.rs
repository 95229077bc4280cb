//! `caulk render`: the post-renderer.

mod options;
pub mod post_renderer;
mod report_file;
mod settings;
mod target;

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use jiff::Timestamp;

use super::upgrade::prepare;
use crate::cli::common::{Common, FailOn};
use crate::cli::{FAILURE, FINDINGS, MessageChannel, console};
use crate::cluster::{Cluster, Unreachable};
use crate::helm::{self, Caller, plugin};
use crate::input::read_manifest;
use crate::judge::{Report, Session};
use crate::manifest::{Manifest, Schemas};
use crate::report::text::printable;
use crate::report::{Format, summary};
use crate::rules::Severity;
pub use options::CaArgs;
use post_renderer::{PostRenderer, Rendered};
pub use settings::Settings;
pub use target::{RenderTarget, namespace_of};

/// The flags of `caulk render`.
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
    ca: CaArgs,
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
    /// Set by `caulk upgrade --prepare`
    #[arg(long, hide = true, conflicts_with = "offline")]
    prepare: bool,
    /// Set by `caulk upgrade --prepare` on Helm 3
    #[arg(long, hide = true, value_name = "FILE")]
    hooks: Option<PathBuf>,
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    common: Common,
}

/// Runs the post-renderer. Its errors go where Helm does not hide them.
pub fn run(args: &Args) -> ExitCode {
    let caller = Caller::detect();
    let channel = MessageChannel::new(&caller);
    render(args, &caller, &channel).unwrap_or_else(|error| {
        channel.fail(&console::error_text(&error));
        let report = Report {
            errors: vec![format!("{error:#}")],
            ..Report::default()
        };
        // The error has been reported; a second one about the report would only bury it.
        let _ = report_file::write(args, &report, &channel);
        ExitCode::from(FAILURE)
    })
}

/// Reports a bad flag, which must reach the user like any other failure.
pub fn usage_error(error: &clap::Error) -> ExitCode {
    MessageChannel::new(&Caller::detect()).fail(&format!("caulk: {}", error.render()));
    ExitCode::from(FAILURE)
}

fn render(args: &Args, caller: &Caller, channel: &MessageChannel) -> Result<ExitCode> {
    let started = Timestamp::now();
    report_file::check(args)?;
    let input = read_input(args)?;
    // The process is about to end, and freeing a large input piece by piece is a tenth of the run.
    let input = ManuallyDrop::new(input);
    let Rendered { output, report, .. } = correct(args, caller, &input, started)?;
    report_file::write(args, &report, channel)?;
    if let Some(threshold) = args.stops_at(&report) {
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
    let is_plugin = plugin::is_running() || caller.helm().is_some_and(|helm| helm.is_helm4);
    if is_plugin && output.trim_ascii().is_empty() {
        // Helm 4 installs a chart that renders nothing, but refuses an empty answer.
        console::print(b"# The chart renders nothing.\n")?;
    } else {
        console::print(&output)?;
    }
    if !args.quiet {
        channel.say(&summary::format(&report, Severity::Warning));
    }
    Ok(ExitCode::SUCCESS)
}

fn read_input(args: &Args) -> Result<Manifest> {
    let path = args.file.as_deref().unwrap_or(Path::new("-"));
    let input = read_manifest(path, Schemas::Skip)?;
    if !input
        .objects
        .iter()
        .any(|object| helm::is_from_helm4(object))
    {
        return Ok(input);
    }
    Ok(input.with_shared_anchors_written_out(plugin::TEMPLATE_ANNOTATION)?)
}

fn correct<'a>(
    args: &Args,
    caller: &Caller,
    manifest: &'a Manifest,
    started: Timestamp,
) -> Result<Rendered<'a>> {
    let target = RenderTarget::assess(args, caller, manifest, started)?;
    let mut renderer = PostRenderer::new(args, target, manifest)?;
    let cluster = renderer.cluster.clone().map(Cluster::new);
    if args.prepare
        && let Some(cluster) = &cluster
    {
        let channel = MessageChannel::new(caller);
        let is_dry_run = caller.helm().is_none_or(|helm| helm.command.dry_run);
        prepare::prepare(
            cluster,
            &renderer.inputs,
            &renderer.options,
            is_dry_run,
            |line| {
                channel.say(&format!("caulk: {}\n", printable(line)));
            },
        )?;
    }
    let rendered = renderer.run(&mut Session::new(cluster.as_ref()));
    rendered.map_err(with_offline_hint)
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
