//! What follows once Helm has ended, whether or not it has succeeded.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::journal::Journal;
use super::prepare::Writer;
use super::{Words, verify};
use crate::cli::console::say;
use crate::cluster::{Cluster, Write};
use crate::commands::disown::rewrites::Disown;
use crate::commands::render::Settings;
use crate::helm::{Operation, Record};
use crate::input::Inputs;
use crate::judge::Session;
use crate::manifest::Object;
use crate::platform::Interruption;
use crate::repair::owners;
use crate::repair::prepare::{self, Moment, Preparation};
use crate::trust::Graph;

/// The steps after Helm's run on one release.
pub struct Afterwards<'a> {
    pub cluster: &'a Cluster,
    pub namespace: &'a str,
    pub release: &'a str,
    pub settings: Settings,
    /// Helm's arguments.
    pub words: Words,
    pub verifies: bool,
    /// It may mark the new revision as made through caulk.
    pub signs: bool,
    /// When caulk has had a hand in it: the oldest revision to disown, and the one that Helm makes.
    pub prepared: Option<(u64, u64)>,
    /// The live objects that failed revisions have left, to delete once Helm has succeeded.
    pub removals: Vec<Object>,
}

impl Afterwards<'_> {
    /// The release's journal, if it can have one.
    pub fn journal(&self) -> Option<Journal<'_>> {
        Journal::of(self.cluster, self.namespace, self.release)
    }

    /// Finishes what a command that was killed, or could not reach the cluster, has left undone.
    pub fn catch_up(&self) {
        if let Some(journal) = self.journal()
            && journal.is_left_over().unwrap_or(false)
        {
            settle(journal);
        }
    }

    /// Tidies up and checks the release. `status` is Helm's, and is the result unless `--verify` fails.
    pub fn run(&self, status: Result<u8>, interruption: &Interruption) -> Result<ExitCode> {
        if let Some((journal, (oldest, revision))) = self.journal().zip(self.prepared) {
            let is_settled = settle(journal);
            if let Err(error) = self.tidy(journal, oldest, revision) {
                say(&format!(
                    "note: live values may remain stored in Helm's history: {error:#}"
                ));
            }
            if !is_settled {
                self.retire_old_pods(journal, matches!(status, Ok(0)), interruption);
            }
        }
        let status = status?;
        if status == 0
            && let Err(error) = self.remove_leftovers()
        {
            say(&format!(
                "warning: {error:#}; the next `caulk upgrade` tries again"
            ));
        }
        if self.signs
            && let Some(Err(error)) = self.journal().map(Journal::sign_latest)
        {
            tracing::debug!(
                "`caulk audit` will not know that caulk has made this revision: {error:#}"
            );
        }
        if (!self.verifies || status != 0) && !interruption.has_happened() {
            let timeout = (status == 0 && self.words.waits()).then(|| verify::timeout(&self.words));
            verify::glance(
                self.cluster,
                self.namespace,
                self.release,
                timeout,
                interruption,
            );
        }
        self.verify_if_asked(status, interruption)
    }

    /// The exit status, after `--verify` if that was given and Helm has succeeded.
    pub fn verify_if_asked(&self, status: u8, interruption: &Interruption) -> Result<ExitCode> {
        if !self.verifies || status != 0 {
            return Ok(ExitCode::from(status));
        }
        let timeout = verify::timeout(&self.words);
        verify::run(
            self.cluster,
            self.namespace,
            self.release,
            timeout,
            interruption,
        )
    }

    /// Waits for the successors of replaced Deployments, if Helm `has_succeeded`.
    fn retire_old_pods(&self, journal: Journal, has_succeeded: bool, interruption: &Interruption) {
        let deadline = Instant::now() + verify::timeout(&self.words);
        if has_succeeded {
            say("waiting for the new pods, before the old ones go");
        }
        while has_succeeded
            && Instant::now() < deadline
            && verify::sleep(Duration::from_millis(300), interruption).is_continue()
        {
            if settle(journal) {
                return;
            }
        }
        say(
            "note: the old pods go on serving; once the new ones are ready, the next `caulk upgrade` removes them",
        );
    }

    fn remove_leftovers(&self) -> Result<()> {
        for live in &self.removals {
            say(&format!(
                "deleting {live}, which a failed revision has left"
            ));
            self.cluster.write(&Write::deleting(live, "Background"))?;
        }
        Ok(())
    }

    fn tidy(&self, journal: Journal, oldest: u64, revision: u64) -> Result<()> {
        let mut records = journal.records()?;
        records.retain(|stored| Record::revision_of(stored) >= revision);
        let Some(latest) = records.last() else {
            return Ok(());
        };
        if let [failed, _rollback, ..] = &records[..] {
            let trust = |graph: &Graph| {
                prepare::trust(graph, &self.settings.options, Moment::AfterRollback)
            };
            self.write_for(failed, trust)
                .context("cannot repair the bundles")?;
        }
        self.write_for(latest, owners::writes)?;
        let Settings { config, clock, .. } = &self.settings;
        let disown = Disown {
            journal,
            config: config.clone(),
            now: clock.now(),
        };
        let rewrites = disown.rewrites(oldest)?;
        disown.apply(&rewrites)?;
        for rewrite in &rewrites.revisions {
            let revision = Record::revision_of(&rewrite.stored);
            for change in &rewrite.changes {
                say(&format!("disowned in revision {revision}: {change}"));
            }
        }
        Ok(())
    }

    /// Makes the writes that `decide` asks for, given the manifest in `record`.
    fn write_for(
        &self,
        record: &Object,
        decide: impl Fn(&Graph) -> Vec<Preparation>,
    ) -> Result<()> {
        let Settings { config, clock, .. } = &self.settings;
        let manifests = [Record::decode(record)?.manifest()?];
        let inputs = Inputs {
            operation: Operation::next_upgrade(Some(self.release.to_owned())),
            ..Inputs::of_manifests(
                &manifests,
                Some(self.namespace),
                config.clone(),
                clock.now(),
            )
        };
        let writes = Session::new(Some(self.cluster)).inspect(&inputs, decide)?;
        let writer = Writer {
            cluster: self.cluster,
            is_dry_run: false,
            say: Box::new(say),
        };
        writer.write(&inputs, &writes)
    }
}

/// Puts back what was changed for Helm's sake. The release works either way, so a failure is only
/// noted. False while old pods must go on serving.
fn settle(journal: Journal) -> bool {
    journal.settle().unwrap_or_else(|error| {
        say(&format!(
            "note: the next caulk command will put Helm's records right: {error:#}"
        ));
        true
    })
}
