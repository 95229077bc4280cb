//! What a chart sees as `.Capabilities`, for a render that does not reach the cluster itself.

use anyhow::{Result, bail};

use super::client::JSON;
use super::server::Reply;
use super::{Cluster, Connection};
use crate::manifest::Fields;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

impl Cluster {
    /// The Kubernetes version, and each API version by itself and with each of its kinds.
    pub fn capabilities(&self) -> Result<(String, Vec<String>)> {
        let Connection { client, runtime } = self.connection()?;
        let get = |path, accept| match runtime.run(client.get(path, accept))? {
            Reply::Found(reply) => Ok(reply),
            _ => bail!("cannot read {path} of the cluster"),
        };
        let (lists, mut names) = (
            [get("/api", AGGREGATED)?, get("/apis", AGGREGATED)?],
            Vec::new(),
        );
        for group in lists.iter().flat_map(|it| it["items"].items()) {
            for version in group["versions"].items() {
                let name = format!(
                    "{}/{}",
                    group["metadata"]["name"].text(),
                    version["version"].text()
                );
                let name = name.trim_start_matches('/');
                let kinds = version["resources"]
                    .items()
                    .iter()
                    .map(|it| it["responseKind"]["kind"].text());
                names.extend(
                    kinds
                        .map(|kind| format!("{name}/{kind}"))
                        .chain([name.to_owned()]),
                );
            }
        }
        Ok((
            get("/version", JSON)?["gitVersion"].text().to_owned(),
            names,
        ))
    }
}
