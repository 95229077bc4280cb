//! Takes fields that have a writer out of a release's history.
//!
//! A rollback runs no post-renderer, so it would apply whatever an old revision holds.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde_json::json;

use super::Session;
use crate::cluster::{Cluster, Seen};
use crate::config::Config;
use crate::helm::{Record, Storage};
use crate::input::Inputs;
use crate::manifest::Object;
use crate::trust::{Graph, HelmOperation};
use crate::{plan, platform};

pub struct Disown<'a> {
    pub cluster: &'a Cluster,
    pub storage: Storage,
    pub namespace: &'a str,
    pub release: &'a str,
    pub config: Arc<Config>,
    pub now: Timestamp,
}

/// The revisions to rewrite, newest first: the next upgrade depends on that one, should we be
/// interrupted.
#[derive(Default)]
pub struct Rewrites {
    pub revisions: Vec<Rewrite>,
    pub notices: BTreeSet<String>,
}

pub struct Rewrite {
    pub stored: Object,
    /// What leaves the revision, in words.
    pub changes: Vec<String>,
    /// The record's new data.
    data: String,
}

impl Disown<'_> {
    pub fn plan(&self) -> Result<Rewrites> {
        let mut session = Session::new(Some(self.cluster));
        let mut rewrites = Rewrites::default();
        for stored in self.history(&mut session)? {
            self.plan_revision(&mut session, stored, &mut rewrites)?;
        }
        Ok(rewrites)
    }

    pub fn apply(&self, rewrites: &Rewrites) -> Result<()> {
        for Rewrite { stored, data, .. } in &rewrites.revisions {
            self.cluster
                .update(stored, &[("/data/release".into(), data.as_str().into())])
                .context("stopped part of the way; it is safe to run disown again")?;
        }
        Ok(())
    }

    fn history(&self, session: &mut Session) -> Result<Vec<Object>> {
        let Self {
            namespace, release, ..
        } = self;
        let listed = session.read(|snapshot| {
            let records = snapshot.list(
                self.storage.kind(),
                Some(namespace),
                &Record::selector(release),
            );
            records.and_then(|all| Some(all.objects().cloned().collect::<Vec<_>>()))
        })?;
        let mut records = match listed {
            Seen::Found(records) if !records.is_empty() => records,
            Seen::Hidden => bail!("reading Helm's release records in {namespace} is forbidden"),
            _ => bail!("there is no release {release} in the namespace {namespace}"),
        };
        records.sort_by_key(|stored| std::cmp::Reverse(Record::revision_of(stored)));
        let status = Record::status_of(&records[0]);
        if status.starts_with("pending") || status == "uninstalling" {
            bail!(
                "the release {release} has an operation pending ({status}); \
                 wait for it to end, or roll it back"
            );
        }
        Ok(records)
    }

    fn plan_revision(
        &self,
        session: &mut Session,
        stored: Object,
        rewrites: &mut Rewrites,
    ) -> Result<()> {
        let record = Record::decode(&stored)?;
        let manifests = [record.manifest()?, record.hooks()?];
        let inputs = Inputs {
            operation: HelmOperation {
                release: Some(self.release.to_owned()),
                // Only Helm 4 follows the apply method that a release has recorded.
                is_helm4: true,
                ..HelmOperation::default()
            },
            ..Inputs::of_manifests(
                &manifests,
                Some(self.namespace),
                self.config.clone(),
                self.now,
            )
        };
        let chart_text = record.chart_text();
        let plan = session.read(|snapshot| {
            plan::disown::plan(&Graph::build(inputs.context(snapshot)), &chart_text)
        })?;
        if let Some(blind_spot) = session.blind_spots().first() {
            bail!("cannot tell who writes each field: {blind_spot}");
        }
        rewrites.notices.extend(plan.notices.iter().cloned());
        if !plan.is_empty() {
            let data = record.with_manifest(&manifests[0].rewrite(plan.edits(), &[])?)?;
            rewrites.revisions.push(Rewrite {
                stored,
                changes: plan::describe(&plan.changes),
                data,
            });
        }
        Ok(())
    }
}

impl Rewrites {
    /// Saves the records as they are, in a form that `kubectl replace` takes.
    pub fn back_up(&self, path: &Path) -> Result<()> {
        let mut records = Vec::new();
        for revision in &self.revisions {
            let mut record = revision.stored.value.clone();
            if let Some(metadata) = record["metadata"].as_object_mut() {
                for field in [
                    "resourceVersion",
                    "uid",
                    "managedFields",
                    "creationTimestamp",
                ] {
                    metadata.shift_remove(field);
                }
            }
            records.push(record);
        }
        let list = json!({"apiVersion": "v1", "kind": "List", "items": records});
        platform::write_private(path, &serde_json::to_vec_pretty(&list)?).with_context(|| {
            format!(
                "cannot save the records to {}, so nothing was changed",
                path.display()
            )
        })
    }
}
