//! `caulk lint`: the rules on charts and manifests.

mod blame;
mod diff;
mod excuses;
mod fix;
mod linter;
mod merge;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use crate::cli::common::{Common, Output};
use crate::cli::console;
use crate::config::Baseline;
use crate::input::{Depth, Settings, is_stdin, refuse_link_out};
use crate::platform::write_atomically;
use crate::report::text::count;
use crate::report::{self, Format, Style};
use crate::rules::Severity;

const EXAMPLES: &str = "\
Examples:
  caulk lint charts/
  caulk lint --previous origin/main
  caulk lint charts/web -f prod.yaml --fix
  helm template web ./chart -n apps | caulk lint - -n apps
  caulk lint --format sarif > caulk.sarif";

/// The flags of `caulk lint`.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    sources: Settings,
    /// Repair manifests and templates in place
    #[arg(long)]
    fix: bool,
    /// Also make the fixes that lose a live CA, unless the next upgrade goes through caulk
    #[arg(long = "unsafe")]
    is_unsafe: bool,
    /// Print what --fix would change; the report goes to standard error
    #[arg(long)]
    diff: bool,
    /// Do not search charts for the values that switch their templates on
    #[arg(long)]
    no_explore: bool,
    /// Leave out the findings that this file lists, in place of the configured one
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Accept today's findings by listing them in this file
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    write_baseline: Option<PathBuf>,
    /// Also write the report to this file, as Markdown
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    common: Common,
}

/// Lints the inputs, and prints the report or the diff, or writes a baseline.
pub fn run(args: &Args) -> Result<ExitCode> {
    if args.fix && args.sources.paths.iter().any(|path| is_stdin(path)) {
        bail!("--fix cannot rewrite standard input; pipe it through `caulk render` instead");
    }
    for file in [&args.baseline, &args.write_baseline, &args.summary]
        .into_iter()
        .flatten()
    {
        refuse_link_out(file)?;
    }
    let depth = if args.no_explore {
        Depth::Deployed
    } else {
        Depth::Explored
    };
    let (loader, cluster) = args.common.open(&args.sources, depth)?;
    let (mut report, rewrites) = linter::run(&loader, cluster.as_ref(), args)?;

    if let Some(path) = &args.summary {
        let style = Style {
            least_shown: Severity::Warning,
            ..args.common.file_style()
        };
        let text = report::format(&report, Format::Markdown, style);
        write_atomically(path, text.as_bytes())
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    if let Some(path) = &args.write_baseline
        && report.errors.is_empty()
    {
        Baseline::write(path, report.unfixed())?;
        let written = count(report.unfixed().count(), "finding");
        report
            .notices
            .insert(format!("wrote {written} to {}", path.display()));
        args.output.finish(&report, &args.common)?;
        return Ok(ExitCode::SUCCESS);
    }
    if args.diff {
        for rewrite in rewrites {
            let name = rewrite.path.display().to_string();
            console::print(diff::unified(&name, &rewrite.before, &rewrite.after).as_bytes())?;
        }
        console::print_error(&args.output.text(&report, args.common.file_style()));
        return Ok(args.output.exit_code(&report));
    }
    args.output.finish(&report, &args.common)
}
