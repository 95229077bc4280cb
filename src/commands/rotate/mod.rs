//! `caulk rotate`: both halves of a rotation, with no chart.
//!
//! The new certificates are saved in the cluster first. Each step then reads the cluster afresh and
//! writes only what is missing, so a run that was interrupted can simply be repeated.

mod rotation;
mod steps;
mod survey;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::render::namespace_of;
use super::upgrade::Words;
use super::upgrade::journal::Journal;
use crate::cli::FINDINGS;
use crate::cli::common::Common;
use crate::cli::console::{self, say};
use crate::cluster::Cluster;
use crate::helm::Record;
use crate::judge::Session;
use crate::manifest::Object;
use crate::report::text::printable;
use rotation::Rotation;
use steps::Steps;
use survey::Survey;

/// The arguments of `caulk rotate`.
#[derive(clap::Args)]
#[command(after_help = "\
It trusts a new CA, replaces the pair, restarts the pods, waits for them, and retires the old CA.
If it is interrupted or times out, calls go on working: run it again.

Exit status: 0 rotated, 1 an old key is still trusted, 2 could not do the job.")]
pub struct Args {
    /// A release whose chart calls genCA, or that uses `--ca generate`
    release: String,
    /// How long to wait for the pods
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = duration)]
    timeout: Duration,
    /// Go ahead although calls may fail, as when a restart stops all pods at once
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    common: Common,
}

fn duration(text: &str) -> Result<Duration> {
    let words = Words(vec![format!("--timeout={text}").into()]);
    words
        .timeout()
        .context("expected a duration such as 90s or 5m")
}

/// Rotates what caulk can, and says what to do about the rest.
pub fn run(args: &Args) -> Result<ExitCode> {
    let flags = args.common.kube_flags()?;
    let (namespace, cluster) = (namespace_of(&flags), Cluster::new(flags));
    let journal = Journal::of(&cluster, &namespace, &args.release)
        .context("caulk can rotate only releases in Secrets or ConfigMaps")?;
    let records = journal.records()?;
    let latest = records
        .last()
        .with_context(|| format!("there is no release {} in {namespace}", args.release))?;
    ensure!(
        !Record::status_of(latest).starts_with("pending"),
        "another operation is in progress; wait for it or, if it was interrupted, run `caulk rollback`"
    );
    let (config, clock) = (args.common.config()?, args.common.clock());
    let look = || Survey::of(journal, config.clone(), clock.now());
    let survey = look()?;
    let mut is_rotated = false;
    if survey.authorities.is_empty() {
        if survey.refusals.is_empty() {
            say(
                "the release has no webhook, conversion webhook or APIService with a certificate to rotate",
            );
        }
    } else if let Some(rotation) = resume_or_begin(journal, &survey, args)? {
        let steps = Steps {
            journal,
            rotation: &rotation,
            survey: &survey,
        };
        is_rotated = steps.run(args.timeout, look)?;
        if is_rotated {
            show(&rotation, &records)?;
        }
    }
    for refusal in &survey.refusals {
        say(&format!("not rotated: {refusal}"));
    }
    Ok(if is_rotated && survey.refusals.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::from(FINDINGS)
    })
}

/// `None` if it would take `--force` to begin.
fn resume_or_begin(journal: Journal, survey: &Survey, args: &Args) -> Result<Option<Rotation>> {
    let now = args.common.clock().now();
    match Rotation::saved(&mut Session::new(Some(journal.cluster)), journal)? {
        Some(mut rotation) if rotation.fits(survey) => {
            say("going on with the rotation that was begun earlier");
            if rotation.has_work_in(survey) {
                rotation.stamp_again(journal, now)?;
            }
            return Ok(Some(rotation));
        }
        Some(outdated) => outdated.discard(journal)?,
        None => {}
    }
    if !survey.hazards.is_empty() && !args.force {
        for hazard in &survey.hazards {
            say(&format!("calls may fail: {hazard}"));
        }
        say("nothing was changed. To go ahead, add --force");
        return Ok(None);
    }
    Rotation::begin(journal, survey, now).map(Some)
}

fn show(rotation: &Rotation, records: &[Object]) -> Result<()> {
    let mut text = String::new();
    for swap in &rotation.swaps {
        let what = if swap.is_authority() {
            "CA"
        } else {
            "certificate"
        };
        text += &format!(
            "Replaced the {what} {} and its key\n  old SHA-256 {}\n  new SHA-256 {}\n",
            printable(&swap.old.subject),
            swap.old.fingerprint(),
            swap.new.fingerprint()
        );
    }
    text += "The old CA is no longer trusted.\n";
    if let Some(deployed) = records
        .iter()
        .skip(1)
        .rfind(|it| Record::status_of(it) == "deployed")
    {
        let revision = Record::revision_of(deployed);
        text += &format!(
            "Revisions before {revision} hold an old key; rotate again after a rollback to one.\n"
        );
    }
    console::print(text.as_bytes())
}
