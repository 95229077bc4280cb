//! `caulk disown`: takes fields that have a writer out of a release's history.

pub mod rewrites;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::upgrade::journal::Journal;
use crate::cli::common::Common;
use crate::cli::console;
use crate::cluster::{Cluster, Kubeconfig, Unreachable};
use crate::helm::{Record, Storage};
use crate::manifest::shell_word;
use crate::platform;
use crate::report::text::{count, printable};
use rewrites::{Disown, Rewrites};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  caulk disown web -n apps
  caulk disown --all -n apps --dry-run
  caulk disown apps-web --storage-namespace flux-system")]
/// The arguments of `caulk disown`.
pub struct Args {
    /// The Helm release
    #[arg(required_unless_present = "all")]
    release: Option<String>,
    /// Every release of the namespace
    #[arg(long, conflicts_with = "release")]
    all: bool,
    /// Show what would be taken out, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Where the records are, if not with the release's objects, as under Flux
    #[arg(long, value_name = "NAMESPACE")]
    storage_namespace: Option<String>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Where to save the records first [default: a new file in ~/.local/state/caulk]
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

/// Shows the rewrites, asks, saves the records and rewrites them.
pub fn run(args: &Args) -> Result<()> {
    let flags = args.common.kube_flags()?;
    let driver = flags.driver.as_deref();
    let Some(storage) = Storage::of_driver(driver) else {
        bail!(
            "HELM_DRIVER is {}: disown works only with releases stored in Secrets or ConfigMaps",
            driver.unwrap_or_default()
        );
    };
    let (namespace, deployed_to) = match &args.storage_namespace {
        Some(namespace) => (namespace.clone(), args.common.chosen_namespace()),
        None => (Kubeconfig::read(&flags)?.namespace(), None),
    };
    let disown = Disown {
        journal: Journal {
            cluster: &Cluster::new(flags),
            storage,
            namespace: &namespace,
            release: args.release.as_deref().unwrap_or_default(),
        },
        config: args.common.config()?,
        now: args.common.clock().now(),
    };
    if args.all {
        return run_on_all(&disown, deployed_to.as_deref(), args);
    }
    let rewrites = rewrites_of(&disown, args)?;
    if let Some(wanted) = deployed_to
        && wanted != rewrites.namespace
    {
        let (release, actual) = (disown.journal.release, &rewrites.namespace);
        bail!("the release {release} is deployed to {actual}, not to {wanted}");
    }
    show(disown.journal.release, &rewrites)?;
    rewrite(&disown, &rewrites, args)
}

/// Disowns every release. One that fails does not hold up the others, but fails the command.
fn run_on_all(template: &Disown, deployed_to: Option<&str>, args: &Args) -> Result<()> {
    let namespace = template.journal.namespace;
    let releases = rewrites::releases(template.journal.cluster, namespace, deployed_to)?;
    if releases.is_empty() {
        return say(&format!("Found no release in {namespace}."));
    }
    let (mut all, mut skipped) = (Rewrites::default(), Vec::new());
    for release in &releases {
        let disown = Disown {
            journal: Journal {
                release,
                ..template.journal
            },
            config: template.config.clone(),
            ..*template
        };
        match rewrites_of(&disown, args) {
            Ok(rewrites) => {
                show(release, &rewrites)?;
                all.revisions.extend(rewrites.revisions);
            }
            Err(error) if error.is::<Unreachable>() => return Err(error),
            Err(error) => {
                console::print_error(&console::error_text(&format!("{release}: {error:#}")));
                skipped.push(release.as_str());
            }
        }
    }
    rewrite(template, &all, args)?;
    if !skipped.is_empty() {
        bail!("could not disown {}", skipped.join(", "));
    }
    Ok(())
}

/// What a killed command has left in the records is put back first.
fn rewrites_of(disown: &Disown, args: &Args) -> Result<Rewrites> {
    if !args.dry_run {
        disown.journal.settle()?;
    }
    disown.rewrites(0)
}

fn show(release: &str, rewrites: &Rewrites) -> Result<()> {
    for notice in &rewrites.notices {
        say(notice)?;
    }
    if rewrites.revisions.is_empty() {
        say(&format!(
            "No revision of {release} holds a field to take out."
        ))?;
    }
    for rewrite in &rewrites.revisions {
        let stored = &rewrite.stored;
        let (revision, status) = (Record::revision_of(stored), Record::status_of(stored));
        say(&format!("Revision {revision} ({status}) of {release}:"))?;
        for change in &rewrite.changes {
            say(&format!("  {change}"))?;
        }
    }
    Ok(())
}

fn rewrite(disown: &Disown, rewrites: &Rewrites, args: &Args) -> Result<()> {
    if rewrites.revisions.is_empty() {
        return Ok(());
    }
    let records = count(rewrites.revisions.len(), "release record");
    if args.dry_run {
        return say(&format!("Would rewrite {records}. Nothing was changed."));
    }
    if !args.yes && !console::confirm(&format!("Rewrite {records}?"))? {
        return say("Nothing was changed.");
    }
    let backup = backup_path(args)?;
    rewrites.back_up(&backup)?;
    let backup = backup.display().to_string();
    say(&format!(
        "Saved the records, which may hold secrets, to {backup}."
    ))?;
    say(&format!(
        "To restore them before the next Helm operation: kubectl replace -f {}",
        shell_word(&backup)
    ))?;
    disown.apply(rewrites)?;
    say(&format!(
        "Rewrote {}. Upgrades still need caulk while the chart renders these fields.",
        count(rewrites.revisions.len(), "revision")
    ))
}

/// The records hold the release's secrets, so by default they go where no `git add` or
/// `helm package` finds them.
fn backup_path(args: &Args) -> Result<PathBuf> {
    if let Some(path) = &args.backup {
        return Ok(path.clone());
    }
    let folder = platform::state_folder()
        .context("cannot make a folder for the backup; name a file with --backup")?;
    let release = args.release.as_deref().unwrap_or("all");
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3f");
    Ok(folder.join(format!("caulk-disown-{release}-{time}.json")))
}

fn say(line: &str) -> Result<()> {
    console::print(format!("{}\n", printable(line)).as_bytes())
}
