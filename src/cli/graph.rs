//! `caulk graph`: draws trust chains.

use std::process::ExitCode;

use anyhow::Result;

use super::common::{Common, failure_of};
use super::doctor::Checkup;
use super::sources::{self, Sources};
use super::{console, scene};
use crate::report::{Report, chains};
use crate::trust::Probe;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Mermaid,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  caulk graph charts/web
  caulk graph --live                     the whole cluster
  caulk graph charts/web --format mermaid")]
pub struct Args {
    #[command(flatten)]
    sources: sources::Args,
    /// A terminal tree, or a Mermaid flowchart
    #[arg(long, default_value = "text")]
    format: Format,
    /// For a whole cluster, how to see the certificate that a backend serves
    #[arg(long, default_value = "forward")]
    probe: Probe,
    #[command(flatten)]
    common: Common,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let report = if args.sources.live && args.sources.paths.is_empty() {
        Checkup::start(&[], args.probe, &args.common)?.examine(true)?.0
    } else {
        of_sources(&Sources::new(&args.sources, &args.common)?)?
    };
    let drawing = match args.format {
        Format::Text => chains::tree(&report.trust_points, args.common.stdout_style().color),
        Format::Mermaid => chains::mermaid(&report.trust_points),
    };
    if report.errors.is_empty() || !report.trust_points.is_empty() {
        console::print(drawing.as_bytes())?;
    }
    Ok(failure_of(&report).unwrap_or(ExitCode::SUCCESS))
}

/// A chart is drawn for its first set of values.
fn of_sources(sources: &Sources) -> Result<Report> {
    let examine = |set: &sources::Set| sources.view().analyse(&set.scene, |graph| scene::examine(graph, true));
    let (reports, mut report) = sources.visit(|loaded| loaded.sets.first().map(examine).transpose())?;
    reports.into_iter().flatten().for_each(|own| report.absorb(own));
    Ok(report)
}
