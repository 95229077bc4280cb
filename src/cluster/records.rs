//! Helm's release records, one release at a time, so that a whole cluster never sits in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::client::{JSON, METADATA_ONLY, resource, tidy};
use super::resource::Resource;
use super::server::Reply;
use super::{CONCURRENT_REQUESTS, Cluster, Connection};
use crate::helm::Record;
use crate::manifest::{Fields, Object};

/// A release, as the labels of its records name it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReleaseName {
    /// That of its records.
    pub namespace: String,
    pub name: String,
    /// The names of its records.
    records: Vec<String>,
}

impl Cluster {
    /// The releases of a namespace, or of all. `None` when listing them is forbidden.
    pub fn release_names(&self, namespace: Option<&str>) -> Result<Option<BTreeSet<ReleaseName>>> {
        let Connection { client, runtime } = self.connection()?;
        let list = client.list(self.record_kind()?, namespace, "owner=helm", METADATA_ONLY);
        let records = match runtime.run(list)? {
            Reply::Found(records) => records,
            Reply::NotFound => Vec::new(),
            Reply::Forbidden => return Ok(None),
        };
        let mut releases = BTreeMap::<_, Vec<_>>::new();
        for record in &records {
            if let Some(release) = record.namespace().zip(record.labels()["name"].non_empty()) {
                let names = releases.entry(release).or_default();
                names.push(record.name().to_owned());
            }
        }
        let mut names = BTreeSet::new();
        for ((namespace, name), records) in releases {
            names.insert(ReleaseName {
                namespace: namespace.to_owned(),
                name: name.to_owned(),
                records,
            });
        }
        Ok(Some(names))
    }

    /// Every revision's record, oldest first. `None` when reading them is forbidden.
    ///
    /// They are fetched by name: a list by label makes the server read every Secret of the
    /// namespace, once for each release.
    pub fn history(&self, release: &ReleaseName) -> Result<Option<Vec<Arc<Object>>>> {
        let Connection { client, runtime } = self.connection()?;
        let kind = self.record_kind()?;
        let replies = stream::iter(&release.records).map(async |name| {
            let url = kind.object_url(Some(&release.namespace), name);
            client.get(&url, JSON).await
        });
        let replies: Vec<_> = runtime.run(replies.buffered(CONCURRENT_REQUESTS).try_collect())?;
        let mut records = Vec::new();
        for reply in replies {
            match reply {
                Reply::Found(record) => records.push(tidy(record, kind)),
                Reply::NotFound => {}
                Reply::Forbidden => return Ok(None),
            }
        }
        records.sort_by_key(|record| Record::revision_of(record));
        Ok(Some(records))
    }

    fn record_kind(&self) -> Result<&'static Resource> {
        let storage = self
            .storage()
            .context("HELM_DRIVER keeps release records outside the cluster")?;
        resource(storage.kind())
    }
}
