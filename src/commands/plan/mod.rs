//! `caulk plan`: what an upgrade would do.

mod aftermath;
mod lost_newlines;
pub mod output;
mod preview;
mod record;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;

use super::render;
use crate::cli::common::{Common, FailOn};
use crate::cli::{FINDINGS, console};
use crate::cluster::Cluster;
use crate::helm::{DryRun, Helm};
use crate::judge::Verdict;
use crate::report::{self, Format};
use crate::rules::Severity;
use preview::{Preview, Request};

/// Each takes a value. All other arguments are Helm's, even those that `Common` knows too.
const OWN_FLAGS: [&str; 5] = ["--format", "--fail-on", "--config", "--now", "--color"];

/// The arguments of `caulk plan`.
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

/// Previews the upgrade, prints the verdicts, and exits by the one with caulk.
pub fn run(args: &Args) -> Result<ExitCode> {
    let (dry_run, prepares) = dry_run_of(&args.arguments)?;
    let words: Vec<_> = dry_run
        .renderer_arguments
        .iter()
        .map(OsString::from)
        .collect();
    let mut renderer = render::Args::of_words(&words)?;
    renderer.inherit(&args.common);
    let request = Request {
        dry_run: &dry_run,
        renderer: &renderer,
        settings: renderer.settings()?,
        prepares,
    };
    let cluster = Cluster::new(dry_run.command.kube.clone());
    let preview = preview::preview(&Helm::find(), &cluster, &request)?;
    print(args, &preview)?;

    let threshold = args.fail_on.and_then(FailOn::threshold);
    let fails = preview.with_caulk.verdict() != Verdict::Safe
        || threshold.is_some_and(|level| preview.report.has_unfixed(level));
    if fails && args.fail_on != Some(FailOn::Never) {
        return Ok(ExitCode::from(FINDINGS));
    }
    Ok(ExitCode::SUCCESS)
}

/// Takes out the switches of `caulk upgrade`, and says whether `--prepare` was among them.
fn dry_run_of(arguments: &[String]) -> Result<(DryRun, bool)> {
    let mut arguments = arguments.to_vec();
    let prepares = arguments.iter().any(|word| word == "--prepare");
    arguments.retain(|word| !matches!(word.as_str(), "--prepare" | "--verify-calls"));
    // For a packaged chart, `--verify` is Helm's check of its signature.
    if DryRun::new(&arguments)?
        .command
        .chart
        .is_some_and(|chart| chart.is_dir())
    {
        arguments.retain(|word| word != "--verify");
    }
    Ok((DryRun::new(&arguments)?, prepares))
}

fn print(args: &Args, preview: &Preview) -> Result<()> {
    let mut style = args.common.stdout_style();
    if args.fail_on != Some(FailOn::Note) {
        style.least_shown = Severity::Warning;
    }
    let text = match args.format {
        Format::Human | Format::Concise => output::human(preview, style),
        Format::Json => output::json(preview),
        // These hold findings only, so the verdicts go to the job's log.
        format => {
            console::print_error(&output::human(preview, args.common.file_style()));
            report::format(&preview.report, format, style)
        }
    };
    console::print(text.as_bytes())
}
