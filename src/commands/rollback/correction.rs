//! Corrects the revision that Helm is about to roll back to.
//!
//! A rollback runs no post-renderer. So the correction stays in the revision's record while Helm
//! runs, and Helm copies it into the new revision.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use crate::cluster::{Cluster, Seen};
use crate::commands::render::post_renderer;
use crate::commands::upgrade::prepare::prepare;
use crate::config::Config;
use crate::helm::{Operation, Record, RollbackCommand, Storage};
use crate::input::Inputs;
use crate::judge::{Report, Session};
use crate::manifest::{Manifest, Object, Schemas};
use crate::repair::{self, Options};

/// One run of `caulk rollback`.
pub struct Rollback<'a> {
    pub cluster: &'a Cluster,
    pub storage: Storage,
    pub namespace: &'a str,
    pub command: &'a RollbackCommand,
    pub is_helm4: bool,
    pub options: &'a Options,
    pub config: Arc<Config>,
    pub now: Timestamp,
}

/// The target revision as stored and as corrected. It has no `Debug`, since a manifest holds Secrets.
pub struct Correction {
    pub revision: u64,
    pub report: Report,
    stored: Object,
    original: Vec<u8>,
    corrected: Vec<u8>,
}

impl Rollback<'_> {
    /// Prepares the cluster, and works out the correction. `None` when there is no such revision,
    /// which Helm will say.
    pub fn plan(&self, say: impl FnMut(&str)) -> Result<Option<Correction>> {
        let history = self.history()?;
        let Some(latest) = history
            .iter()
            .max_by_key(|stored| Record::revision_of(stored))
        else {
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
        let (target, latest) = (Record::decode(stored)?, Record::decode(latest)?);
        let original = target.manifest()?;

        let (inputs, chart_text) = (
            self.inputs(&original, &target, &latest)?,
            target.chart_text(),
        );
        let mut session = Session::new(Some(self.cluster));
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
        prepare(
            self.cluster,
            &inputs,
            self.options,
            self.command.dry_run,
            say,
        )?;
        let mut session = Session::new(Some(self.cluster));
        let mut rendered =
            post_renderer::render(&mut session, &as_rendered, &inputs, self.options, false)?;
        rendered
            .report
            .changes
            .splice(..0, repair::describe(&undoing.changes));
        Ok(Some(Correction {
            revision,
            report: rendered.report,
            stored: stored.clone(),
            original: original.text().to_vec(),
            corrected: rendered.output.into_owned(),
        }))
    }

    /// Puts the corrected manifest into the record.
    pub fn apply(&self, correction: &Correction) -> Result<()> {
        if !self.has_to_write(correction) {
            return Ok(());
        }
        self.store(&correction.stored, &correction.corrected)
    }

    /// Puts the record back as it was, unless Helm has pruned it or someone else has changed it.
    pub fn restore(&self, correction: &Correction) -> Result<()> {
        if !self.has_to_write(correction) {
            return Ok(());
        }
        for stored in self.history()? {
            if stored.name() == correction.stored.name()
                && Record::decode(&stored)?.manifest()?.text() == correction.corrected
            {
                self.store(&stored, &correction.original)?;
            }
        }
        Ok(())
    }

    fn has_to_write(&self, correction: &Correction) -> bool {
        !self.command.dry_run && correction.corrected != correction.original
    }

    fn store(&self, stored: &Object, manifest: &[u8]) -> Result<()> {
        let data = Record::decode(stored)?.with_manifest(manifest)?;
        self.cluster
            .update_without_owning(stored, &[("/data/release".into(), data.into())])
    }

    fn history(&self) -> Result<Vec<Object>> {
        let selector = Record::selector(&self.command.release);
        Session::new(Some(self.cluster)).read(|snapshot| {
            match snapshot.list(self.storage.kind(), Some(self.namespace), &selector) {
                Seen::Found(records) => Ok(records.objects().cloned().collect()),
                Seen::Hidden => bail!("reading Helm's release records is forbidden"),
                Seen::Absent | Seen::Pending => Ok(Vec::new()),
            }
        })?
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
                Some(self.namespace),
                self.config.clone(),
                self.now,
            )
        })
    }
}
