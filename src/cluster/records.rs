//! Helm's release records, one release at a time, so that a whole cluster never sits in memory.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::client::{JSON, METADATA_ONLY, resource};
use super::server::Reply;
use super::{Cluster, Connection};
use crate::helm::{Record, Storage};
use crate::manifest::{Fields, Object};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReleaseName {
    /// That of its records.
    pub namespace: String,
    pub name: String,
}

impl Cluster {
    /// The releases of a namespace, or of all. `None` when listing them is forbidden.
    pub fn release_names(&self, namespace: Option<&str>) -> Result<Option<BTreeSet<ReleaseName>>> {
        let selector = "owner=helm,status notin (superseded,uninstalled)";
        let Some(records) = self.list_records(namespace, selector, METADATA_ONLY)? else {
            return Ok(None);
        };
        let mut names = BTreeSet::new();
        for record in records {
            if let Some(name) = record.labels()["name"].non_empty() {
                names.insert(ReleaseName {
                    namespace: record.namespace().unwrap_or_default().to_owned(),
                    name: name.to_owned(),
                });
            }
        }
        Ok(Some(names))
    }

    /// Every revision's record, oldest first. `None` when reading them is forbidden.
    pub fn history(&self, release: &ReleaseName) -> Result<Option<Vec<Arc<Object>>>> {
        let selector = Record::selector(&release.name);
        let mut records = self.list_records(Some(&release.namespace), &selector, JSON)?;
        if let Some(records) = &mut records {
            records.sort_by_key(|record| Record::revision_of(record));
        }
        Ok(records)
    }

    fn list_records(
        &self,
        namespace: Option<&str>,
        selector: &str,
        accept: &str,
    ) -> Result<Option<Vec<Arc<Object>>>> {
        let storage = Storage::of_driver(self.flags.driver.as_deref())
            .context("HELM_DRIVER keeps release records outside the cluster")?;
        let Connection { client, runtime } = self.connection()?;
        let kind = resource(storage.kind())?;
        match runtime.run(client.list(kind, namespace, selector, accept))? {
            Reply::Found(records) => Ok(Some(records)),
            Reply::NotFound => Ok(Some(Vec::new())),
            Reply::Forbidden => Ok(None),
        }
    }
}
