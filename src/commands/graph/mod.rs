//! `caulk graph`: draws trust chains.

mod drawing;

use std::process::ExitCode;

use anyhow::Result;

use super::doctor::cluster_check;
use crate::cli::common::{Common, failure_of};
use crate::cli::console;
use crate::cluster::Cluster;
use crate::context::Probe;
use crate::input::{Depth, InputLoader, Settings};
use crate::judge::{Repair, Report, Request, Session, analyse};
use crate::report::text::printable;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Mermaid,
}

const EXAMPLES: &str = "\
Examples:
  caulk graph charts/web
  caulk graph --live                     the whole cluster
  caulk graph charts/web --format mermaid";

/// The flags of `caulk graph`.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    sources: Settings,
    /// A terminal tree, or a Mermaid flowchart
    #[arg(long, default_value = "text")]
    format: Format,
    /// For a whole cluster, how to see the certificate that a backend serves
    #[arg(long, default_value = "forward")]
    probe: Probe,
    #[command(flatten)]
    common: Common,
}

/// Draws the trust chains of the inputs, or of the whole cluster for `--live` without a path.
pub fn run(args: &Args) -> Result<ExitCode> {
    let report = if args.sources.live && args.sources.paths.is_empty() {
        let cluster = Cluster::new(args.common.kube_flags()?);
        cluster_check(&cluster, &[], args.probe, &args.common)?
            .diagnose(true)?
            .report
    } else {
        let (loader, cluster) = args.common.open(&args.sources, Depth::Listed)?;
        chains(&loader, cluster.as_ref())?
    };
    let drawing = match args.format {
        Format::Text => drawing::tree(&report.trust_points, args.common.stdout_style().color),
        Format::Mermaid => drawing::mermaid(&report.trust_points),
    };
    if report.errors.is_empty() || !report.trust_points.is_empty() {
        console::print(drawing.as_bytes())?;
    }
    for notice in &report.notices {
        console::print_error(&format!("caulk: note: {}\n", printable(notice)));
    }
    Ok(failure_of(&report).unwrap_or(ExitCode::SUCCESS))
}

/// The trust points of each input, with their chains. A chart is drawn for its first set of values.
fn chains(loader: &InputLoader, cluster: Option<&Cluster>) -> Result<Report> {
    let (reports, problems) = loader.visit(|loaded| {
        let mut report = Report::default();
        for rendering in loaded.deployments() {
            let unreadable = rendering.inputs.unreadable.iter();
            report.notices.extend(unreadable.map(ToString::to_string));
            let request = Request {
                repair: Repair::Nothing,
                with_chains: true,
                locate: &mut |findings| {
                    loaded.locate(rendering, findings);
                    rendering.caveats.apply(findings, &rendering.inputs);
                },
            };
            report.absorb(analyse(&mut Session::new(cluster), &rendering.inputs, request)?.report);
        }
        Ok(report)
    })?;
    let mut report = Report::from(problems);
    for own in reports {
        report.absorb(own);
    }
    Ok(report)
}
