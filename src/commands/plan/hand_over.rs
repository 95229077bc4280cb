//! The last revision as Helm is to see it during an upgrade.

use anyhow::{Context, Result};

use crate::cluster::{Cluster, Supposed};
use crate::commands::render::post_renderer::PostRenderer;
use crate::helm::Record;
use crate::judge::{self, Session};
use crate::manifest::{Manifest, Object, Schemas};
use crate::repair::{self, Repairs};

/// The last manifest without the fields whose live value is to stay, and with those that failed
/// revisions have left.
pub struct HandOver {
    pub record: Object,
    pub manifest: Vec<u8>,
    /// In words.
    pub changes: Vec<String>,
}

impl HandOver {
    /// The one that `renderer` asks for, if any. `session` then sees it as made.
    pub fn plan(
        session: &mut Session,
        cluster: &Cluster,
        renderer: &PostRenderer,
    ) -> Result<Option<Self>> {
        let (inputs, options, mut hand_over) = (&renderer.inputs, &renderer.options, None);
        let release = inputs
            .objects
            .namespace()
            .zip(inputs.operation.release.as_deref());
        let (Some(release), Some(storage), None) = (release, cluster.storage(), &inputs.previous)
        else {
            return Ok(None);
        };
        let mut edit = |session: &mut Session, edits| {
            Self::add(&mut hand_over, session, storage.kind(), release, &edits)
        };
        let repairs = session.inspect(inputs, |it| Repairs::make(it, options))??;
        edit(session, repairs.of_last_manifest())?;
        for decide in [Repairs::of_failed_revisions, Repairs::of_ambiguous_entries] {
            let edits =
                judge::inspect_repaired(session, inputs, &repairs, |it| decide(it, options))?;
            edit(session, edits)?;
        }
        Ok(hand_over)
    }

    fn add(
        so_far: &mut Option<Self>,
        session: &mut Session,
        kind: &str,
        (namespace, name): (&str, &str),
        edits: &Repairs,
    ) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        let found = session.read(|snapshot| {
            let release = snapshot.release(namespace, name).found()?;
            let record = snapshot.get(
                kind,
                Some(namespace),
                &Record::name_of(name, release.revision),
            );
            Some((release.clone(), record.found()?.clone()))
        })?;
        let (mut release, record) = found.context("the release's record has gone")?;
        let (manifest, mut changes) = match so_far.take() {
            Some(earlier) => (
                Manifest::parse(&record.to_string(), earlier.manifest, Schemas::Skip)?,
                earlier.changes,
            ),
            None => (Record::decode(&record)?.manifest()?, Vec::new()),
        };
        changes.extend(repair::describe(&edits.changes));
        let manifest = manifest.rewrite(edits.edits(), &[])?.into_owned();
        *so_far = Some(Self {
            record,
            manifest,
            changes,
        });
        release.objects = edits.applied_to(&release.objects);
        session.suppose([Supposed::release(namespace, name, release)]);
        Ok(())
    }
}
