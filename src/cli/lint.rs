//! `caulk lint`: the rules on charts and manifests.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;

use anyhow::{Result, bail};

use super::common::{Common, Output};
use super::{console, sources};
use crate::analysis::lint::Linter;
use crate::config::Baseline;
use crate::fix::Rewrite;
use crate::input::is_stdin;
use crate::report::text::count;
use crate::report::{self, diff};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  caulk lint charts/
  caulk lint charts/web -f prod.yaml --fix
  helm template web ./chart -n apps | caulk lint - -n apps
  caulk lint --format sarif > caulk.sarif")]
pub struct Args {
    #[command(flatten)]
    sources: sources::Args,
    /// Repair manifests and templates in place
    #[arg(long)]
    fix: bool,
    /// Print what --fix would change; the report goes to standard error
    #[arg(long)]
    diff: bool,
    /// Leave out the findings that this file lists
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Accept today's findings by listing them in this file
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    write_baseline: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    common: Common,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if args.fix && args.sources.paths.iter().any(|path| is_stdin(path)) {
        bail!("--fix cannot rewrite standard input; pipe it through `caulk render` instead");
    }
    let baseline = args
        .baseline
        .as_deref()
        .map(Baseline::load)
        .transpose()?
        .map(Mutex::new);
    let (loader, cluster) = args.sources.open(&args.common)?;
    let linter = Linter {
        loader: &loader,
        cluster: cluster.as_ref(),
        baseline,
        fix: args.fix,
        diff: args.diff,
    };
    let (mut report, rewrites) = linter.run()?;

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
        for Rewrite {
            path,
            before,
            after,
        } in rewrites
        {
            console::print(diff::unified(&path.display().to_string(), &before, &after).as_bytes())?;
        }
        console::print_error(&report::format(
            &report,
            args.output.format,
            args.common.file_style(),
        ));
        return Ok(args.output.exit_code(&report));
    }
    args.output.finish(&report, &args.common)
}
