//! `caulk plan`: what an upgrade would do.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::Parser;

use super::common::{Common, FailOn};
use super::render::{CaArgs, lookups_of, namespace_of};
use super::{FINDINGS, console};
use crate::analysis::forecast::Outcome;
use crate::analysis::preview::{self, Preview, Request};
use crate::cluster::Cluster;
use crate::helm::{Helm, Rehearsal};
use crate::report::{self, Format};
use crate::rules::Severity;

/// Each takes a value. All other arguments are Helm's, even those that `Common` knows too.
const OWN_FLAGS: [&str; 5] = ["--format", "--fail-on", "--config", "--now", "--color"];

#[derive(clap::Args)]
#[command(
    override_usage = "caulk plan RELEASE CHART [HELM UPGRADE'S FLAGS] [OPTIONS]",
    after_help = "\
Examples:
  caulk plan web ./chart -n apps -f prod.yaml
  caulk plan web repo/chart --reuse-values --format json

Nothing is changed. Exit status: 0 when the upgrade with caulk is safe, else 1."
)]
pub struct Args {
    /// The format of the report
    #[arg(long, default_value = "human")]
    format: Format,
    /// Also exit with 1 for an unfixed finding at or above this level; `never` always exits with 0
    #[arg(long, value_name = "LEVEL")]
    fail_on: Option<FailOn>,
    #[command(flatten)]
    common: Common,
    /// The arguments of `helm upgrade`. Give the post-renderer's as --post-renderer-args=--rotate
    #[arg(allow_hyphen_values = true, required = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

/// The post-renderer's flags that change its output, and those that only change what it says.
#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct RendererArgs {
    #[command(flatten)]
    ca: CaArgs,
    #[arg(long)]
    config: Option<PathBuf>,
    #[arg(long)]
    fail_on: Option<FailOn>,
    #[arg(long = "report", alias = "format")]
    _report: Vec<String>,
    #[arg(short = 'q', long = "quiet", alias = "live", action = clap::ArgAction::Count)]
    _quiet: u8,
}

/// Puts caulk's own flags first, and Helm's arguments after a `--`.
pub fn sorted(arguments: Vec<OsString>) -> Vec<OsString> {
    let (mut own, mut helms) = (Vec::new(), Vec::new());
    let mut words = arguments.into_iter();
    while let Some(word) = words.next() {
        let text = word.to_string_lossy().into_owned();
        let flag = text.split('=').next().unwrap_or_default();
        if OWN_FLAGS.contains(&text.as_str()) {
            own.extend([word].into_iter().chain(words.next()));
        } else if OWN_FLAGS.contains(&flag) || matches!(flag, "-h" | "--help") {
            own.push(word);
        } else {
            helms.push(word);
        }
    }
    [own, vec!["--".into()], helms].concat()
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    let rehearsal = Rehearsal::new(&args.arguments)?;
    let renderer =
        RendererArgs::try_parse_from(&rehearsal.renderer_arguments).map_err(|error| {
            let words = error.to_string();
            let first_line = words.lines().next().unwrap_or_default();
            anyhow!(
                "--post-renderer-args: {}",
                first_line.replace("error: ", "")
            )
        })?;
    args.common.config = args.common.config.or(renderer.config);
    let command = &rehearsal.command;
    let request = Request {
        rehearsal: &rehearsal,
        namespace: namespace_of(&command.kube),
        options: &renderer.ca.options(args.common.now())?,
        lookups: command.chart.as_deref().and_then(lookups_of),
        config: args.common.config()?,
        now: args.common.now,
    };
    let cluster = Cluster::new(command.kube.clone());
    let preview = preview::preview(&Helm::find(), &cluster, &request)?;
    print(&args, &preview)?;

    let fail_on = args
        .fail_on
        .or(renderer.fail_on.filter(|&it| it != FailOn::Never));
    let threshold = fail_on.and_then(FailOn::threshold);
    let fails = preview.with_caulk.outcome() != Outcome::Safe
        || threshold.is_some_and(|level| preview.report.has_unfixed(level));
    if fails && fail_on != Some(FailOn::Never) {
        return Ok(ExitCode::from(FINDINGS));
    }
    Ok(ExitCode::SUCCESS)
}

fn print(args: &Args, preview: &Preview) -> Result<()> {
    let mut style = args.common.stdout_style();
    if args.fail_on != Some(FailOn::Note) {
        style.least_shown = Severity::Warning;
    }
    let text = match args.format {
        Format::Human | Format::Concise => report::preview::human(preview, style),
        Format::Json => report::preview::json(preview),
        // These hold findings only, so the verdicts go to the job's log.
        format => {
            console::print_error(&report::preview::human(preview, args.common.file_style()));
            report::format(&preview.report, format, style)
        }
    };
    console::print(text.as_bytes())
}
