//! `caulk gitops`: settings for tools that cannot run a post-renderer.

mod advice;
mod needs;
mod output;
mod rendered;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::cli::common::{Common, failure_of};
use crate::cli::{FAILURE, FINDINGS, console};
use crate::input::{self, Declaration, Depth, Tool};
use crate::platform::PrivateFolder;
use advice::Advice;
pub use needs::Committed;
use needs::{Level, Settings, mismatches};

const EXAMPLES: &str = "\
Object names depend on the release, so give the real --release, --namespace and values, or an
Application or HelmRelease whose chart is in the same repository.

Examples:
  caulk gitops argocd charts/web --release web -n apps -f prod.yaml
  caulk gitops flux clusters/prod/web.yaml
  caulk gitops flux web-1.2.0.tgz --check clusters/prod/web.yaml";

/// The flags of `caulk gitops`.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Argo CD's Application, or Flux's HelmRelease
    tool: Tool,
    /// Exit with 1 if the entries in this Application or HelmRelease do not match the chart
    #[arg(long, value_name = "FILE")]
    check: Option<PathBuf>,
    #[command(flatten)]
    sources: input::Settings,
    #[command(flatten)]
    common: Common,
}

/// Prints the entries that the inputs need, or with `--check` compares a file with them.
pub fn run(mut args: Args) -> Result<ExitCode> {
    if let Some(file) = args.check.take() {
        return check(&file, args);
    }
    let advice = advise(&args)?;
    if let Some(failure) = failure_of(&advice.report) {
        return Ok(failure);
    }
    console::print(output::settings(args.tool, advice.shown_sections()).as_bytes())?;
    // The output has them as comments, which nobody sees once it goes to a file.
    if !std::io::stdout().is_terminal() {
        for section in &advice.sections {
            console::print_error(&output::warnings(&section.settings));
        }
    }
    if advice.has_undeclared_chart
        && (args.sources.release.is_none() || args.common.chosen_namespace().is_none())
    {
        console::print_error(
            "caulk: note: names may depend on the release; \
             pass the real --release and --namespace\n",
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn advise(args: &Args) -> Result<Advice> {
    let (loader, cluster) = args.common.open(&args.sources, Depth::Deployed)?;
    advice::advise(&loader, cluster.as_ref(), args.tool)
}

fn check(file: &Path, mut args: Args) -> Result<ExitCode> {
    let mut all_committed = Committed::read_file(file, args.tool)?;
    let follows_file = args.sources.paths.is_empty() && all_committed[0].declaration.is_some();
    let mut _values_folder = None;
    if follows_file {
        args.sources.paths.push(file.to_owned());
    } else {
        keep_one(&mut all_committed, file, args.sources.release.as_deref())?;
        if let Some(declaration) = &all_committed[0].declaration {
            _values_folder = adopt(&mut args, declaration)?;
        }
    }
    let advice = advise(&args)?;
    if let Some(failure) = failure_of(&advice.report) {
        return Ok(failure);
    }

    let mut status = 0;
    for committed in &all_committed {
        let needed = advice.settings_for(committed.declaration.as_ref());
        status = status.max(judge(file, committed, &needed)?);
    }
    Ok(ExitCode::from(status))
}

/// Keeps the Application or HelmRelease of `release`, since one chart is compared with only one.
fn keep_one(all_committed: &mut Vec<Committed>, file: &Path, release: Option<&str>) -> Result<()> {
    if all_committed.len() > 1 {
        all_committed.retain(|committed| {
            let declaration = committed.declaration.as_ref();
            declaration.map(|own| own.release.as_str()) == release
        });
    }
    if all_committed.len() != 1 {
        let file = file.display();
        bail!("{file} declares several releases; choose one of them with --release");
    }
    Ok(())
}

/// Takes from `declaration` what the flags leave open. Returns the folder that holds its values.
fn adopt(args: &mut Args, declaration: &Declaration) -> Result<Option<PrivateFolder>> {
    let (sources, common) = (&mut args.sources, &mut args.common);
    sources.release.get_or_insert(declaration.release.clone());
    common.namespace = common.chosen_namespace().or(declaration.namespace.clone());
    let has_more = declaration.has_other_values || !declaration.values_files.is_empty();
    if has_more && sources.values.is_empty() {
        console::print_error(
            "caulk: note: only the values written in the file were used; give the others with -f\n",
        );
    }
    if !declaration.values.is_object() {
        return Ok(None);
    }
    // Both tools lay these values over those from files.
    let folder = PrivateFolder::new()?;
    let values = declaration.values.to_string();
    sources
        .values
        .push(folder.write("values.json", values.as_bytes())?);
    Ok(Some(folder))
}

/// Reports on one Application or HelmRelease, and returns the exit status.
fn judge(file: &Path, committed: &Committed, needed: &Settings) -> Result<u8> {
    console::print_error(&output::warnings(needed));
    if let Some((Level::Unseen, _)) = needed.remarks.first() {
        let error = format!("cannot check {} against what was not seen", file.display());
        console::print_error(&console::error_text(&error));
        return Ok(FAILURE);
    }
    let found = mismatches(committed, needed);
    let declaration = committed.declaration.as_ref();
    console::print(output::verdict(file, declaration, &found).as_bytes())?;
    Ok(if found.is_empty() { 0 } else { FINDINGS })
}
