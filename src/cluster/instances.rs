//! The objects of a CRD.

use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::Value;

use super::client::{Client, JSON, METADATA_ONLY, forbidden};
use super::resource::{collection_url, is_possible_name};
use super::server::Reply;
use super::snapshot::Answer;
use super::{Cluster, Connection};
use crate::manifest::{Fields, Inventory, Object};

const SAMPLE_SIZE: usize = 100;

/// The metadata of some objects of the CRD named `crd`, through the first version that is served.
pub async fn sample(client: &Client, crd: &str, versions: &[String]) -> Result<Answer> {
    let (plural, group) = crd.split_once('.').unwrap_or_default();
    for version in versions {
        if ![plural, group, version].into_iter().all(is_possible_name) {
            continue;
        }
        let collection = collection_url(&format!("{group}/{version}"), None, plural);
        let url = format!("{collection}?limit={SAMPLE_SIZE}");
        // A conversion webhook that is down makes this one list fail, and must not stop a render.
        match client.get(&url, METADATA_ONLY).await {
            Ok(Reply::Found(page)) => {
                let items = page["items"].items().iter().cloned();
                let objects = items.map(Object::live).map(Arc::new).collect();
                return Ok(Answer::Objects(Inventory::new(objects, None)));
            }
            Ok(Reply::NotFound) => {}
            Ok(Reply::Forbidden) => return Ok(forbidden(crd)),
            Err(_) => break,
        }
    }
    Ok(Answer::Hidden(format!("the cluster does not list {crd}")))
}

impl Cluster {
    /// All objects of the CRD named `crd`, whole, as one of its versions serves them.
    pub fn instances(&self, crd: &str, version: &str) -> Result<Vec<Value>> {
        let Connection { client, runtime } = self.connection()?;
        let (plural, group) = crd.split_once('.').unwrap_or_default();
        let url = collection_url(&format!("{group}/{version}"), None, plural);
        match runtime.run(client.get(&url, JSON))? {
            Reply::Found(list) => Ok(list["items"].items().to_vec()),
            Reply::NotFound => bail!("the cluster does not serve {version}"),
            Reply::Forbidden => bail!("listing them is forbidden"),
        }
    }
}
