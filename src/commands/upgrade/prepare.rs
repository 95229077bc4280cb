//! Makes the writes to live objects that must come before Helm's.

use anyhow::{Context as _, Result, bail};

use super::journal::Journal;
use super::recreate;
use crate::cluster::{Cluster, Supposed};
use crate::input::Inputs;
use crate::judge::{self, Session};
use crate::repair::prepare::{self, Moment, Preparation};
use crate::repair::{Options, Repairs};

/// An object may need a write of each kind, and one more if its writer has just come back.
const MOST_ROUNDS: usize = 4;

/// Writes to the cluster, and tells `say` of each write before it is made.
pub struct Writer<'a> {
    pub cluster: &'a Cluster,
    /// It only tells.
    pub is_dry_run: bool,
    pub say: Box<dyn Fn(&str) + 'a>,
}

impl Writer<'_> {
    /// Makes the writes without which Helm could not apply the repaired `inputs`.
    pub fn prepare(&self, inputs: &Inputs, options: &Options) -> Result<()> {
        for _ in 0..MOST_ROUNDS {
            let writes =
                judge::preparations(&mut Session::new(Some(self.cluster)), inputs, options)?;
            self.write(inputs, &writes)?;
            if writes.is_empty() || self.is_dry_run {
                return Ok(());
            }
        }
        bail!("something keeps undoing these writes; Helm has changed nothing yet")
    }

    /// Has the live bundles trust the CAs that `inputs`, with `repairs` made, will bring.
    pub fn trust_first(&self, inputs: &Inputs, repairs: &Repairs, options: &Options) -> Result<()> {
        let mut session = Session::new(Some(self.cluster));
        let writes = judge::inspect_repaired(&mut session, inputs, repairs, |graph| {
            prepare::trust(graph, options, Moment::BeforeHelm)
        })?;
        self.write(inputs, &writes)
    }

    /// Deletes the live version of each object of `inputs` that is among `ids`.
    pub fn take_away(&self, inputs: &Inputs, ids: &[String]) -> Result<()> {
        for object in inputs.objects.objects().filter(|it| !it.is_hook()) {
            if ids.contains(&recreate::id_of(&inputs.objects, object)) {
                (self.say)(&format!("deleting {object}, for Helm to create it again"));
                recreate::take_away(self.journal_of(inputs)?, object)?;
            }
        }
        Ok(())
    }

    fn journal_of<'j>(&'j self, inputs: &'j Inputs) -> Result<Journal<'j>> {
        let release = inputs
            .objects
            .namespace()
            .zip(inputs.operation.release.as_deref());
        let journal =
            release.and_then(|(namespace, name)| Journal::of(self.cluster, namespace, name));
        journal.context("without Helm's records in the cluster, this could not be undone")
    }

    /// Makes `writes`, which are for the release of `inputs`.
    pub fn write(&self, inputs: &Inputs, writes: &[Preparation]) -> Result<()> {
        for write in writes {
            let (live, summary) = (&write.live, &write.summary);
            if self.is_dry_run {
                (self.say)(&format!("the real run will prepare {live}: {summary}"));
                continue;
            }
            (self.say)(&format!("preparing {live}: {summary}"));
            if write.needs_undo {
                self.journal_of(inputs)?.save_field(write)?;
            }
            let fields = write.fields.iter();
            let fields =
                Vec::from_iter(fields.map(|(path, value)| (path.pointer(), value.clone())));
            let outcome = if write.changes_only_owners() {
                self.cluster.update(live, &fields)
            } else {
                self.cluster.update_without_owning(live, &fields)
            };
            outcome.context("it is safe to run the command again")?;
        }
        Ok(())
    }
}

/// Returns the writes of [`Writer::prepare`], and has `session` see the cluster as they leave it.
pub fn suppose(
    session: &mut Session,
    inputs: &Inputs,
    options: &Options,
) -> Result<Vec<Preparation>> {
    let mut all = Vec::new();
    for _ in 0..MOST_ROUNDS {
        let writes = judge::preparations(session, inputs, options)?;
        if writes.is_empty() {
            break;
        }
        session.suppose(writes.iter().map(|write| {
            let after = Some(write.result().into());
            Supposed::object(&write.live, write.live.namespace(), after)
        }));
        all.extend(writes);
    }
    Ok(all)
}
