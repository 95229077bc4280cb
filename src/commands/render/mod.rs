//! `caulk render`: the post-renderer.

mod helm4_values;
mod hidden_hooks;
mod options;
pub mod post_renderer;
mod report_file;
mod settings;
pub mod stop;
mod target;

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use jiff::Timestamp;

use super::upgrade::prepare::Writer;
use crate::cli::common::{Common, FailOn};
use crate::cli::{FAILURE, FINDINGS, MessageChannel, console};
use crate::cluster::{Cluster, Unreachable};
use crate::config::Acceptance;
use crate::helm::{self, Caller, plugin};
use crate::input::{read_manifest, read_previous};
use crate::judge::{Report, Session};
use crate::manifest::{Inventory, Manifest, Object, Schemas};
use crate::report::Format;
use crate::report::text::printable;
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
    /// Also stop Helm for an unfixed finding at or above this level; `never` stops for nothing
    #[arg(long, value_name = "LEVEL")]
    fail_on: Option<FailOn>,
    /// Do not stop for this loss, outage or refusal; may be repeated
    #[arg(long, value_name = "RULE[:KIND/NAME]")]
    accept: Vec<Acceptance>,
    /// Set by `caulk upgrade`, which lets the post-renderer write to the cluster
    #[arg(long, hide = true, conflicts_with = "offline")]
    prepare: bool,
    /// Set by `caulk upgrade`: what Helm has rendered without a post-renderer
    #[arg(long, hide = true, value_name = "FILE")]
    plain_render: Option<PathBuf>,
    /// Set by `caulk upgrade --recreate`: an object whose live version is to be deleted
    #[arg(long, hide = true, requires = "prepare")]
    recreate_object: Vec<String>,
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
    let plain = read_previous(args.plain_render.as_deref())?;
    let input = read_input(args, plain.as_deref())?;
    // The process is about to end, and freeing a large input piece by piece is a tenth of the run.
    let input = ManuallyDrop::new(input);
    let Rendered {
        output,
        report,
        stop,
        ..
    } = correct(args, caller, &input, plain, started)?;
    report_file::write(args, &report, channel)?;
    if let Some(stop) = stop {
        channel.fail(&stop.to_string());
        return Ok(ExitCode::from(FINDINGS));
    }
    let is_plugin = plugin::is_running() || caller.helm().is_some_and(|helm| helm.is_helm4);
    if is_plugin && output.trim_ascii().is_empty() {
        // Helm 4 installs a chart that renders nothing, but refuses an empty answer.
        console::print(b"# The chart renders nothing.\n")?;
    } else {
        console::print(&output)?;
    }
    channel.say(&args.summary(&report));
    Ok(ExitCode::SUCCESS)
}

fn read_input(args: &Args, plain: Option<&[Arc<Object>]>) -> Result<Manifest> {
    let path = args.file.as_deref().unwrap_or(Path::new("-"));
    let input = read_manifest(path, Schemas::Skip)?;
    if !input
        .objects
        .iter()
        .any(|object| helm::is_from_helm4(object))
    {
        return Ok(input);
    }
    let input = input.with_shared_anchors_written_out(plugin::TEMPLATE_ANNOTATION)?;
    match plain {
        Some(plain) => helm4_values::restored(input, plain),
        None => Ok(input),
    }
}

fn correct<'a>(
    args: &Args,
    caller: &Caller,
    manifest: &'a Manifest,
    plain: Option<Vec<Arc<Object>>>,
    started: Timestamp,
) -> Result<Rendered<'a>> {
    let target = RenderTarget::assess(args, caller, manifest, started)?;
    let mut renderer = PostRenderer::new(args, target, manifest)?;
    let inputs = &mut renderer.inputs;
    let other = match (plain, caller.helm()) {
        (None, Some(helm)) if renderer.cluster.is_some() => hidden_hooks::find(helm, inputs),
        (plain, _) => plain,
    };
    inputs.other_render = other.map(|it| Inventory::new(it, inputs.objects.namespace()).into());

    let cluster = renderer.cluster.clone().map(Cluster::new);
    let channel = MessageChannel::new(caller);
    let writer = cluster
        .as_ref()
        .filter(|_| args.prepare)
        .map(|cluster| Writer {
            cluster,
            is_dry_run: caller.helm().is_none_or(|helm| helm.command.dry_run),
            say: Box::new(|line| channel.say(&format!("caulk: {}\n", printable(line)))),
        });
    if let Some(writer) = &writer {
        writer.prepare(&renderer.inputs, &renderer.options)?;
    }
    let rendered = renderer
        .run(&mut Session::new(cluster.as_ref()))
        .map_err(with_offline_hint)?;
    if let Some(writer) = writer.filter(|_| rendered.stop.is_none()) {
        writer.trust_first(&renderer.inputs, &rendered.repairs, &renderer.options)?;
        // Not before now, since the chart may look the object up.
        writer.take_away(&renderer.inputs, &args.recreate_object)?;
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
