//! `caulk gitops`: settings for tools that cannot run a post-renderer.

use std::process::ExitCode;

use anyhow::Result;

use super::common::{Common, failure_of};
use super::{console, sources};
use crate::analysis;
use crate::report::gitops::{Entries, Tool};

#[derive(clap::Args)]
#[command(after_help = "\
Object names depend on the release, so give the real --release, --namespace and values.

Examples:
  caulk gitops argocd charts/web --release web -n apps -f prod.yaml
  helm get manifest web -n apps | caulk gitops flux - -n apps")]
pub struct Args {
    /// Argo CD's Application, or Flux's HelmRelease
    tool: Tool,
    #[command(flatten)]
    sources: sources::Args,
    #[command(flatten)]
    common: Common,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (loader, cluster) = args.sources.open(&args.common)?;
    let advice = analysis::gitops::advise(&loader, cluster.as_ref())?;
    if let Some(failure) = failure_of(&advice.report) {
        return Ok(failure);
    }
    let mut all = Entries::default();
    for exemptions in &advice.exemptions {
        all.absorb(Entries::of(args.tool, exemptions));
    }
    console::print(all.format(args.tool).as_bytes())?;
    if advice.has_chart
        && (args.sources.release.is_none() || args.common.chosen_namespace().is_none())
    {
        console::print_error(
            "caulk: note: names may depend on the release; pass the real --release and --namespace\n",
        );
    }
    Ok(ExitCode::SUCCESS)
}
