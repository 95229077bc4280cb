//! `caulk gitops`: settings for tools that cannot run a post-renderer.

use std::process::ExitCode;

use anyhow::Result;

use super::common::{Common, failure_of};
use super::console;
use super::sources::{self, Set, Sources};
use crate::plan::gitops::exemptions;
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
    let sources = Sources::new(&args.sources, &args.common)?;
    let entries_of = |set: &Set| sources.view().analyse(&set.scene, |graph| Entries::of(args.tool, &exemptions(graph)));
    // A patch that suits one set of values fails on another, so only the first is used.
    let (found, report) = sources
        .visit(|loaded| loaded.sets.first().map(|set| Ok((entries_of(set)?, set.options.is_some()))).transpose())?;
    if let Some(failure) = failure_of(&report) {
        return Ok(failure);
    }
    let mut all = Entries::default();
    let mut has_made_up_names = false;
    for (entries, is_chart) in found.into_iter().flatten() {
        all.absorb(entries);
        has_made_up_names |= is_chart && (args.sources.release.is_none() || args.common.chosen_namespace().is_none());
    }
    console::print(all.format(args.tool).as_bytes())?;
    if has_made_up_names {
        console::complain("caulk: note: names may depend on the release; pass the real --release and --namespace\n");
    }
    Ok(ExitCode::SUCCESS)
}
