//! `caulk disown`: takes fields that have a writer out of a release's history.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::common::Common;
use super::console;
use crate::analysis::disown::{Disown, Rewrite};
use crate::cluster::{Cluster, Kubeconfig};
use crate::helm::{Record, Storage};
use crate::manifest::shell_word;
use crate::report::text::{count, printable};

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  caulk disown web -n apps")]
pub struct Args {
    /// The Helm release
    release: String,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Where to save the records first [default: a new file in the current folder]
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

pub fn run(args: &Args) -> Result<()> {
    let flags = args.common.kube_flags()?;
    let storage = Storage::of_driver(flags.driver.as_deref()).with_context(|| {
        format!(
            "HELM_DRIVER is {}: disown works only with releases stored in Secrets or ConfigMaps",
            flags.driver.as_deref().unwrap_or_default()
        )
    })?;
    let namespace = Kubeconfig::read(&flags)?.namespace();
    let disown = Disown {
        cluster: &Cluster::new(flags),
        storage,
        namespace: &namespace,
        release: &args.release,
        config: args.common.config()?,
        now: args.common.now(),
    };
    let rewrites = disown.plan()?;
    for notice in &rewrites.notices {
        say(notice)?;
    }
    let number = rewrites.revisions.len();
    if number == 0 {
        return say(&format!(
            "No revision of {} holds a field to take out.",
            args.release
        ));
    }
    for Rewrite {
        stored, changes, ..
    } in &rewrites.revisions
    {
        say(&format!(
            "Revision {} ({}):",
            Record::revision_of(stored),
            Record::status_of(stored)
        ))?;
        for change in changes {
            say(&format!("  {change}"))?;
        }
    }
    if !args.yes && !console::confirm(&format!("Rewrite {}?", count(number, "release record")))? {
        return say("Nothing was changed.");
    }

    let backup = backup_path(args);
    rewrites.back_up(&backup)?;
    let backup = backup.display().to_string();
    say(&format!(
        "Saved the records, which may hold secrets, to {backup}."
    ))?;
    say(&format!(
        "To restore them before the next Helm operation: kubectl replace -f {}",
        shell_word(&backup)
    ))?;
    disown.apply(&rewrites)?;
    say(&format!(
        "Rewrote {}. Upgrades still need caulk while the chart renders these fields.",
        count(number, "revision")
    ))
}

fn backup_path(args: &Args) -> PathBuf {
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3f");
    args.backup
        .clone()
        .unwrap_or_else(|| format!("caulk-disown-{}-{time}.json", args.release).into())
}

fn say(line: &str) -> Result<()> {
    console::print(format!("{}\n", printable(line)).as_bytes())
}
