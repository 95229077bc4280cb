//! What follows once Helm has ended, whether or not it has succeeded.

use std::process::ExitCode;

use anyhow::{Context, Result};

use super::journal::Journal;
use super::prepare::Writer;
use super::{Words, verify};
use crate::cli::console::say;
use crate::cluster::Cluster;
use crate::commands::disown::rewrites::Disown;
use crate::commands::render::Settings;
use crate::helm::{Operation, Record};
use crate::input::Inputs;
use crate::judge::Session;
use crate::manifest::Object;
use crate::platform::Interruption;
use crate::repair::prepare::{self, Moment};

/// The steps after Helm's run on one release.
pub struct Afterwards<'a> {
    pub cluster: &'a Cluster,
    pub namespace: &'a str,
    pub release: &'a str,
    pub settings: Settings,
    /// Helm's arguments.
    pub words: Words,
    pub verifies: bool,
    /// When caulk has had a hand in it: the oldest revision to disown, and the one that Helm makes.
    pub prepared: Option<(u64, u64)>,
}

impl Afterwards<'_> {
    /// The release's journal, if it can have one.
    pub fn journal(&self) -> Option<Journal<'_>> {
        Journal::of(self.cluster, self.namespace, self.release)
    }

    /// Puts back what this command, or a killed one before it, has changed for Helm's sake. The
    /// release works either way, so a failure is only noted.
    pub fn settle_journal(&self) {
        if let Some(Err(error)) = self.journal().map(|journal| journal.settle()) {
            tracing::debug!("{error:#}");
            if self.prepared.is_some() {
                say(&format!(
                    "note: the next caulk command will put Helm's records right: {error:#}"
                ));
            }
        }
    }

    /// Tidies up and checks the release. `status` is Helm's, and is the result unless `--verify` fails.
    pub fn run(&self, status: Result<u8>, interruption: &Interruption) -> Result<ExitCode> {
        if let Some((journal, (oldest, revision))) = self.journal().zip(self.prepared) {
            self.settle_journal();
            if let Err(error) = self.tidy(journal, oldest, revision) {
                say(&format!(
                    "note: live values may remain stored in Helm's history: {error:#}"
                ));
            }
        }
        let status = status?;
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

    fn tidy(&self, journal: Journal, oldest: u64, revision: u64) -> Result<()> {
        let mut records = journal.records()?;
        records.retain(|stored| Record::revision_of(stored) >= revision);
        match &records[..] {
            [] => return Ok(()),
            [failed, _rollback, ..] => self
                .trust_again(failed)
                .context("cannot repair the bundles")?,
            [_] => {}
        }
        let Settings { config, now, .. } = &self.settings;
        let disown = Disown {
            journal,
            config: config.clone(),
            now: *now,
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

    /// Repairs the trust that Helm has broken by rolling the `failed` revision back.
    fn trust_again(&self, failed: &Object) -> Result<()> {
        let Settings {
            config,
            now,
            options,
            ..
        } = &self.settings;
        let manifests = [Record::decode(failed)?.manifest()?];
        let inputs = Inputs {
            operation: Operation::next_upgrade(Some(self.release.to_owned())),
            ..Inputs::of_manifests(&manifests, Some(self.namespace), config.clone(), *now)
        };
        let mut session = Session::new(Some(self.cluster));
        let writes = session.inspect(&inputs, |it| {
            prepare::trust(it, options, Moment::AfterRollback)
        })?;
        let writer = Writer {
            cluster: self.cluster,
            is_dry_run: false,
            say: Box::new(say),
        };
        writer.write(&inputs, &writes)
    }
}
