//! `caulk render`: the post-renderer.

mod options;
pub mod post_renderer;
mod report_file;
mod settings;
mod target;

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use jiff::Timestamp;

use super::upgrade::prepare;
use crate::cli::common::{Common, FailOn};
use crate::cli::{FAILURE, FINDINGS, MessageChannel, console};
use crate::cluster::{Cluster, Unreachable};
use crate::helm::{self, Caller, Operation, plugin};
use crate::input::{Inputs, read_manifest, read_previous};
use crate::judge::{Report, Session};
use crate::manifest::{Inventory, Manifest, Schemas};
use crate::repair::{CaMode, Options};
use crate::report::text::printable;
use crate::report::{Format, summary};
use crate::rules::Severity;
pub use options::CaArgs;
use settings::Settings;
use target::{Doubt, RenderTarget};
pub use target::{lookups_of, namespace_of};

use post_renderer::Rendered;

const CHOOSE_A_MODE: &str = "pass --live (with --kube-context and --namespace) or --offline";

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

pub fn run(args: &Args) -> ExitCode {
    let caller = Caller::detect();
    let channel = MessageChannel::new(&caller);
    render(args, &caller, &channel).unwrap_or_else(|error| {
        channel.fail(&console::error_text(&error));
        let report = Report {
            errors: vec![format!("{error:#}")],
            ..Report::default()
        };
        // The error has been said; a second one about the report would only bury it.
        let _ = report_file::write(args, &report, &channel);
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
    report_file::check(args)?;
    let input = read_input(args)?;
    // The process is about to end, and freeing a large input piece by piece is a tenth of the run.
    let input = ManuallyDrop::new(input);
    let Rendered { output, report, .. } = correct(args, caller, &input, started)?;
    report_file::write(args, &report, channel)?;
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
    let Settings {
        config,
        options,
        now,
    } = args.settings()?;
    let previous = read_previous(args.previous.as_deref())?;
    let RenderTarget {
        cluster,
        namespace,
        operation,
        doubt,
    } = RenderTarget::assess(args, caller, manifest, started)?;
    if options.mode == CaMode::Live && cluster.is_none() {
        bail!("--ca live needs the cluster, and this run is offline; pass --live");
    }

    let inputs = Inputs {
        previous: previous.map(|objects| Inventory::new(objects, namespace.as_deref())),
        hidden_hooks: read_previous(args.hooks.as_deref())?.unwrap_or_default(),
        operation: Operation {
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
    if args.prepare
        && let Some(cluster) = &cluster
    {
        let channel = MessageChannel::new(caller);
        let is_dry_run = caller.helm().is_none_or(|helm| helm.command.dry_run);
        prepare::prepare(cluster, &inputs, &options, is_dry_run, |line| {
            channel.say(&format!("caulk: {}\n", printable(line)));
        })?;
    }
    let mut session = Session::new(cluster.as_ref());
    let rendered = post_renderer::render(
        &mut session,
        manifest,
        &inputs,
        &options,
        args.report.is_some(),
    )
    .map_err(with_offline_hint)?;
    match doubt {
        Some(Doubt::Likely(program)) if options.mode != CaMode::Remove => {
            refuse_removals(&program, &rendered)?;
            Ok(rendered)
        }
        Some(Doubt::Possible(program))
            if options.mode == CaMode::Auto && options.supplied.is_none() =>
        {
            tracing::debug!("{program} may apply the output, so bundles stay as rendered");
            let keeping = Options {
                mode: CaMode::Keep,
                ..options
            };
            let with_lines = args.report.is_some();
            let mut kept =
                post_renderer::render(&mut session, manifest, &inputs, &keeping, with_lines)?;
            if kept.output != rendered.output {
                kept.report.notices.insert(format!(
                    "{program} ran caulk through a script and may apply its output to a live \
                     release, so each caBundle is left as rendered; {CHOOSE_A_MODE}"
                ));
            }
            Ok(kept)
        }
        _ => Ok(rendered),
    }
}

fn refuse_removals(program: &str, rendered: &Rendered) -> Result<()> {
    let mut changes = rendered.plan.changes.iter();
    match changes.find(|change| change.removes_bundle()) {
        Some(removal) => bail!(
            "{program} started caulk and may be about to apply its output, where removing the \
             caBundle of {} could delete the live one; {CHOOSE_A_MODE}",
            removal.object
        ),
        None => Ok(()),
    }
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
