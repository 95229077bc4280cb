//! Corrects the revision that Helm is about to roll back to.
//!
//! A rollback runs no post-renderer. So the correction stays in the revision's record while Helm
//! runs, and Helm copies it into the new revision.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use crate::cli::console::say;
use crate::commands::render::post_renderer;
use crate::commands::upgrade::{journal::Journal, prepare::Writer};
use crate::config::Config;
use crate::helm::{Operation, Record, RollbackCommand};
use crate::input::Inputs;
use crate::judge::{Report, Session};
use crate::manifest::{Manifest, Object, Schemas};
use crate::repair::{self, Options, prepare};

/// One run of `caulk rollback`.
pub struct Rollback<'a> {
    pub journal: Journal<'a>,
    pub command: &'a RollbackCommand,
    pub is_helm4: bool,
    pub options: &'a Options,
    pub config: Arc<Config>,
    pub now: Timestamp,
}

/// The target revision as stored and as corrected. It has no `Debug`, since a manifest holds Secrets.
pub struct Correction {
    pub revision: u64,
    /// The revision that the rollback makes.
    pub new_revision: u64,
    pub report: Report,
    stored: Object,
    /// `None` when the revision needs no correction.
    manifest: Option<Vec<u8>>,
}

impl Rollback<'_> {
    /// Prepares the cluster, and works out the correction. `None` when there is no such revision,
    /// which Helm will say.
    pub fn plan(&self) -> Result<Option<Correction>> {
        let (cluster, history) = (self.journal.cluster, self.journal.records()?);
        let Some(latest) = history.last() else {
            return Ok(None);
        };
        let revision = match self.command.revision {
            None | Some(0) => Record::revision_of(latest).saturating_sub(1),
            Some(revision) => revision,
        };
        let Some(stored) = history
            .iter()
            .find(|stored| Record::revision_of(stored) == revision)
        else {
            return Ok(None);
        };
        let new_revision = Record::revision_of(latest) + 1;
        let (target, latest) = (Record::decode(stored)?, Record::decode(latest)?);
        let original = target.manifest()?;

        let (inputs, chart_text) = (
            self.inputs(&original, &target, &latest)?,
            target.chart_text(),
        );
        let mut session = Session::new(Some(cluster));
        let undoing = session.inspect(&inputs, |graph| {
            repair::rollback::without_past_decisions(graph, &chart_text)
        })?;
        if let Some(blind_spot) = session.blind_spots().first()
            && !undoing.is_empty()
        {
            bail!("cannot tell what is trusted now: {blind_spot}");
        }
        let text = original.rewrite(undoing.edits(), &[])?.into_owned();
        let as_rendered = Manifest::parse(&format!("revision {revision}"), text, Schemas::Skip)?;

        let inputs = self.inputs(&as_rendered, &target, &latest)?;
        let writer = Writer {
            cluster,
            is_dry_run: self.command.dry_run,
            say: Box::new(say),
        };
        // A rollback is an emergency, so it does not stop.
        writer.write(&inputs, &session.inspect(&inputs, prepare::keep_data)?)?;
        writer.prepare(&inputs, self.options)?;
        let mut session = Session::new(Some(cluster));
        let mut rendered =
            post_renderer::render(&mut session, &as_rendered, &inputs, self.options, false)?;
        writer.trust_first(&inputs, &rendered.repairs, self.options)?;
        rendered
            .report
            .changes
            .splice(..0, repair::describe(&undoing.changes));
        Ok(Some(Correction {
            revision,
            report: rendered.report,
            stored: stored.clone(),
            new_revision,
            manifest: (*rendered.output != *original.text()).then(|| rendered.output.into()),
        }))
    }

    /// Puts the corrected manifest into the record, until the journal is settled.
    pub fn apply(&self, correction: &Correction) -> Result<()> {
        match &correction.manifest {
            Some(manifest) if !self.command.dry_run => {
                self.journal.rewrite(&correction.stored, manifest, None)
            }
            _ => Ok(()),
        }
    }

    /// Helm compares with the latest revision, even a failed one, and applies as the target was.
    fn inputs(&self, manifest: &Manifest, target: &Record, latest: &Record) -> Result<Inputs> {
        let command = self.command;
        let server_side = command.server_side.unwrap_or(target.is_server_side());
        let operation = Operation {
            is_helm4: self.is_helm4,
            replaces: command.replaces,
            forces_conflicts: command.forces_conflicts,
            hides_hooks: true,
            skips_hooks: true,
            is_prepared: true,
            is_preview: command.dry_run,
            ..Operation::rollback(Some(command.release.clone()), server_side)
        };
        let manifests = std::slice::from_ref(manifest);
        Ok(Inputs {
            operation,
            previous: Some(
                latest
                    .objects()
                    .context("cannot read the latest revision")?,
            ),
            ..Inputs::of_manifests(
                manifests,
                Some(self.journal.namespace),
                self.config.clone(),
                self.now,
            )
        })
    }
}
