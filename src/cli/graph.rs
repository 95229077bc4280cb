//! `caulk graph`: draws trust chains.

use std::process::ExitCode;

use anyhow::Result;

use super::common::{Common, failure_of};
use super::doctor::cluster_check;
use super::{console, sources};
use crate::analysis;
use crate::cluster::Cluster;
use crate::report::chains;
use crate::report::text::printable;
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
        let cluster = Cluster::new(args.common.kube_flags()?);
        cluster_check(&cluster, &[], args.probe, &args.common)?
            .diagnose(true)?
            .report
    } else {
        let (loader, cluster) = args.sources.open(&args.common)?;
        analysis::lint::chains(&loader, cluster.as_ref())?
    };
    let drawing = match args.format {
        Format::Text => chains::tree(&report.trust_points, args.common.stdout_style().color),
        Format::Mermaid => chains::mermaid(&report.trust_points),
    };
    if report.errors.is_empty() || !report.trust_points.is_empty() {
        console::print(drawing.as_bytes())?;
    }
    for notice in &report.notices {
        console::print_error(&format!("caulk: note: {}\n", printable(notice)));
    }
    Ok(failure_of(&report).unwrap_or(ExitCode::SUCCESS))
}
