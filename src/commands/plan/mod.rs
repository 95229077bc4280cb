//! `caulk plan`: what an upgrade would do.

mod aftermath;
pub mod crds;
mod diff;
pub mod hand_over;
pub mod helmfile;
mod lost_newlines;
mod markdown;
mod next;
mod objects;
pub mod output;
pub mod planned;
mod preview;
mod record;
mod sync;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::render;
use super::upgrade::{Cures, RENDERER_FLAG, Words};
use crate::cli::common::{Common, FailOn};
use crate::cli::{FINDINGS, console};
use crate::cluster::Cluster;
use crate::helm::{DryRun, Helm};
use crate::judge::Verdict;
use crate::platform::PrivateFolder;
use crate::report::{self, Format};
use crate::rules::Severity;
use planned::Request;
use preview::Preview;

/// Each takes a value. All other arguments are Helm's, even those that `Common` knows too.
const OWN_FLAGS: [&str; 5] = ["--format", "--fail-on", "--config", "--now", "--color"];

/// The arguments of `caulk plan`.
#[derive(clap::Args)]
#[command(
    override_usage = "caulk plan RELEASE CHART [HELM UPGRADE'S FLAGS] [OPTIONS]\n       \
        caulk plan APPLICATION-OR-HELMRELEASE.yaml [CHART] [--release NAME] [OPTIONS]\n       \
        caulk plan --helmfile [HELMFILE'S FLAGS] [--diff]",
    after_help = "\
Examples:
  caulk plan web ./chart -n apps -f prod.yaml
  caulk plan web repo/chart --reuse-values --diff --format markdown
  caulk plan clusters/prod/web.yaml

Nothing is changed. Exit status: 0 when the upgrade with caulk is safe, else 1."
)]
pub struct Args {
    /// The format of the report
    #[arg(long, default_value = "human")]
    format: Format,
    /// Also exit with 1 for an unfixed finding at or above this level; `never` always exits with 0
    #[arg(long, value_name = "LEVEL")]
    fail_on: Option<FailOn>,
    /// Show each change as the server will store it, with no Secret's value
    #[arg(long)]
    diff: bool,
    #[command(flatten)]
    common: Common,
    /// The arguments of `caulk upgrade`. Add `--post-renderer caulk` to plan for the bare one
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
        } else if OWN_FLAGS.contains(&flag) || matches!(flag, "-h" | "--help" | "--diff") {
            own.push(word);
        } else {
            helms.push(word);
        }
    }
    [own, vec!["--".into()], helms].concat()
}

/// Previews the upgrade, prints the verdicts, and exits by the one with caulk.
pub fn run(args: &Args) -> Result<ExitCode> {
    if let [first, rest @ ..] = &args.arguments[..]
        && first == "--helmfile"
    {
        return helmfile::run(args, rest);
    }
    let preview = match sync::preview(args)? {
        Some(preview) => preview,
        None => of_upgrade(args)?,
    };
    print(args, &preview)?;

    let threshold = args.fail_on.and_then(FailOn::threshold);
    let fails = preview.with_caulk.verdict() != Verdict::Safe
        || threshold.is_some_and(|level| preview.report.has_unfixed(level));
    if fails && args.fail_on != Some(FailOn::Never) {
        return Ok(ExitCode::from(FINDINGS));
    }
    Ok(ExitCode::SUCCESS)
}

fn of_upgrade(args: &Args) -> Result<Preview> {
    let mut words = Words(args.arguments.iter().map(OsString::from).collect());
    let (prepares, cures) = (words.take_prepare(), words.take_cures());
    let given = DryRun::new("upgrade", &words.without_own_flags().after("upgrade")[1..])?;
    words.take_verify(given.command.chart.as_deref());
    words.0.extend(
        args.common
            .config
            .iter()
            .map(|it| format!("--config={}", it.display()).into()),
    );
    words
        .0
        .extend(args.common.now.map(|now| format!("--now={now}").into()));
    // Another post-renderer counts as part of the chart, and keeps its arguments.
    let theirs = if given.command.post_renderer.is_some() {
        words.take_values(RENDERER_FLAG)
    } else {
        Vec::new()
    };
    let folder = PrivateFolder::new().context("cannot make a temporary folder")?;
    let renderer = render::Args::of_words(&words.take_renderer_arguments_saving_streams(&folder)?)?;
    words
        .0
        .extend(theirs.into_iter().flat_map(|it| [RENDERER_FLAG.into(), it]));
    let cluster = Cluster::new(
        DryRun::new("upgrade", &words.after("upgrade")[1..])?
            .command
            .kube,
    );
    let preview_with = |flags: &[&str], with_diff| {
        let mut words = words.clone();
        words.0.extend(flags.iter().map(OsString::from));
        let more = words.take_cures();
        let dry_run = DryRun::new("upgrade", &words.after("upgrade")[1..])?;
        let request = Request {
            dry_run: &dry_run,
            renderer: &renderer,
            settings: renderer.settings()?,
            is_wrapped: !dry_run.names_caulk,
            prepares: prepares && !dry_run.names_caulk && !renderer.is_offline(),
            cures: Cures {
                crds: cures.crds || more.crds,
                recreate: cures.recreate || more.recreate,
            },
        };
        preview::preview(&Helm::find(), &cluster, &request, with_diff)
    };
    let mut preview = preview_with(&[], args.diff)?;
    if given.command.post_renderer.is_none() {
        let mut arguments = args.arguments.clone();
        arguments.extend(
            args.common
                .config
                .iter()
                .map(|it| format!("--config={}", it.display())),
        );
        preview.next = next::command(&arguments, &preview, |flags| preview_with(flags, false))?;
    } else if helmfile::is_planning() {
        preview.with_caulk = preview.plain.clone();
        let notice = "it has a post-renderer of its own, so a sync runs plain Helm";
        preview.report.notices.insert(notice.into());
    }
    Ok(preview)
}

fn print(args: &Args, preview: &Preview) -> Result<()> {
    let mut style = args.common.stdout_style();
    if args.fail_on != Some(FailOn::Note) {
        style.least_shown = Severity::Warning;
    }
    let text = match args.format {
        Format::Human | Format::Concise => output::human(preview, style),
        Format::Json => output::json(preview),
        Format::Markdown => markdown::format(preview, style),
        Format::Junit => output::junit(preview),
        // These hold findings only, so the verdicts go to the job's log.
        format => {
            console::print_error(&output::human(preview, args.common.file_style()));
            report::format(&preview.report, format, style)
        }
    };
    console::print(text.as_bytes())
}
