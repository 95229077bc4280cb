//! Takes fields that have a writer out of a release's history.
//!
//! A rollback runs no post-renderer, so it would apply whatever an old revision holds.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::cluster::{Cluster, Snapshot};
use crate::commands::upgrade::journal::Journal;
use crate::config::Config;
use crate::helm::{DISOWNED_AT, Operation, Record, Release};
use crate::input::Inputs;
use crate::judge::Session;
use crate::manifest::{self, Fields, MAX_INPUT_BYTES, Object};
use crate::{platform, repair};

const SERVER_FIELDS: [&str; 4] = [
    "resourceVersion",
    "uid",
    "managedFields",
    "creationTimestamp",
];

/// `caulk disown` for one release.
pub struct Disown<'a> {
    /// Says where the records are. Each of those says in which namespace its objects are.
    pub journal: Journal<'a>,
    pub config: Arc<Config>,
    pub now: Timestamp,
}

/// The revisions to rewrite, newest first: the next upgrade depends on that one, should we be
/// interrupted.
#[derive(Default)]
pub struct Rewrites {
    pub revisions: Vec<Rewrite>,
    pub notices: BTreeSet<String>,
    /// Where the release's objects are.
    pub namespace: String,
}

/// The new content of one revision's record.
pub struct Rewrite {
    pub stored: Object,
    /// What leaves the revision, in words.
    pub changes: Vec<String>,
    /// The record's new data.
    data: String,
}

/// The releases that have records in `namespace`; with `deployed_to`, only those whose objects are
/// there.
pub fn releases(
    cluster: &Cluster,
    namespace: &str,
    deployed_to: Option<&str>,
) -> Result<Vec<String>> {
    let listed = cluster.release_names(Some(namespace))?;
    let mut names = Vec::new();
    for release in listed.with_context(|| forbidden(namespace))? {
        // A record that cannot be read stays in, so that disowning it reports the error.
        if let Some(wanted) = deployed_to
            && let Some(history) = cluster.history(&release)?
            && let Some(latest) = history.last()
            && namespace_of(latest).is_ok_and(|actual| actual != wanted)
        {
            continue;
        }
        names.push(release.name);
    }
    Ok(names)
}

fn forbidden(namespace: &str) -> String {
    format!("reading Helm's release records in {namespace} is forbidden")
}

fn namespace_of(stored: &Object) -> Result<String> {
    let namespace = Record::decode(stored)?.release_namespace();
    Ok(namespace.unwrap_or_else(|| stored.namespace().unwrap_or_default().to_owned()))
}

impl Disown<'_> {
    /// Works out the rewrites from the revision `oldest` on, and changes nothing.
    pub fn rewrites(&self, oldest: u64) -> Result<Rewrites> {
        let history = self.history()?;
        let mut rewrites = Rewrites {
            namespace: namespace_of(&history[0])?,
            ..Rewrites::default()
        };
        let snapshot = self.snapshot_with(&history, &rewrites.namespace)?;
        let mut session = Session::starting_from(Some(self.journal.cluster), snapshot);
        for stored in history
            .into_iter()
            .filter(|it| Record::revision_of(it) >= oldest)
        {
            self.rewrite_revision(&mut session, stored, &mut rewrites)?;
        }
        Ok(rewrites)
    }

    /// Stores the rewrites. Each write fails if its record has changed since it was read.
    pub fn apply(&self, rewrites: &Rewrites) -> Result<()> {
        for Rewrite { stored, data, .. } in &rewrites.revisions {
            let mut annotations = stored.value["metadata"]["annotations"].clone();
            annotations[DISOWNED_AT] = Timestamp::now().to_string().into();
            let fields = [
                ("/data/release".into(), data.as_str().into()),
                ("/metadata/annotations".into(), annotations),
            ];
            self.journal
                .cluster
                .update(stored, &fields)
                .context("stopped part of the way; it is safe to run disown again")?;
        }
        Ok(())
    }

    /// The release's records: newest first, and never empty.
    fn history(&self) -> Result<Vec<Object>> {
        let Journal {
            namespace, release, ..
        } = self.journal;
        let mut records = self.journal.records()?;
        if records.is_empty() {
            bail!("there is no release {release} in the namespace {namespace}");
        }
        records.reverse();
        let status = Record::status_of(&records[0]);
        if status.starts_with("pending") || status == "uninstalling" {
            bail!(
                "the release {release} has an operation pending ({status}); \
                 wait for it to end, or roll it back"
            );
        }
        Ok(records)
    }

    /// A snapshot that has the release under the namespace of its objects, where decisions look for
    /// it and its records may not be.
    fn snapshot_with(&self, history: &[Object], namespace: &str) -> Result<Snapshot> {
        let Some(current) = Release::current(&Vec::from_iter(history))? else {
            return Ok(Snapshot::live());
        };
        let mut earlier = None;
        for stored in history {
            if Record::revision_of(stored) + 1 == current.revision {
                earlier = Some(Record::decode(stored)?.objects()?);
            }
        }
        Ok(Snapshot::live().with_release(namespace, self.journal.release, current, earlier))
    }

    fn rewrite_revision(
        &self,
        session: &mut Session,
        stored: Object,
        rewrites: &mut Rewrites,
    ) -> Result<()> {
        let record = Record::decode(&stored)?;
        let manifests = [record.manifest()?, record.hooks()?];
        let inputs = Inputs {
            operation: Operation::next_upgrade(Some(self.journal.release.to_owned())),
            ..Inputs::of_manifests(
                &manifests,
                Some(&rewrites.namespace),
                self.config.clone(),
                self.now,
            )
        };
        let chart_text = record.chart_text();
        let repairs = session.inspect(&inputs, |graph| {
            repair::disown::repairs_of_history(graph, &chart_text)
        })?;
        if let Some(blind_spot) = session.blind_spots().first() {
            bail!("cannot tell who writes each field: {blind_spot}");
        }
        rewrites.notices.extend(repairs.notices.iter().cloned());
        if !repairs.is_empty() {
            let data = record.with_manifest(&manifests[0].rewrite(repairs.edits(), &[])?)?;
            rewrites.revisions.push(Rewrite {
                stored,
                changes: repair::describe(&repairs.changes),
                data,
            });
        }
        Ok(())
    }
}

impl Rewrites {
    /// Saves the records as they are, in a form that `kubectl replace` takes. A file that holds
    /// them already, as after an interrupted run, is kept.
    pub fn back_up(&self, path: &Path) -> Result<()> {
        let records: Vec<_> = self.revisions.iter().map(Rewrite::restorable).collect();
        if holds_all(path, &records) {
            return Ok(());
        }
        let list = json!({"apiVersion": "v1", "kind": "List", "items": records});
        platform::write_private(path, &serde_json::to_vec_pretty(&list)?).with_context(|| {
            let path = path.display();
            format!("cannot save the records to {path}, so nothing was changed")
        })
    }
}

impl Rewrite {
    fn restorable(&self) -> Value {
        let mut record = self.stored.value.clone();
        if let Some(metadata) = record["metadata"].as_object_mut() {
            metadata.retain(|field, _| !SERVER_FIELDS.contains(&field.as_str()));
        }
        record
    }
}

fn holds_all(backup: &Path, records: &[Value]) -> bool {
    if backup.is_file()
        && let Ok(bytes) = platform::read_limited(backup, MAX_INPUT_BYTES)
        && let Ok(saved) = manifest::read_json(&bytes)
    {
        return records.iter().all(|it| saved["items"].items().contains(it));
    }
    false
}
