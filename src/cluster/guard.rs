//! Where the cluster keeps the MutatingAdmissionPolicy of `caulk guard`.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::client::{Client, JSON};
use super::resource::collection_url;
use super::server::Reply;
use super::snapshot::Answer;
use super::{Cluster, Connection};
use crate::manifest::{Fields, Object};

/// Of the policy and of its binding.
pub const NAME: &str = "caulk-guard";
const POLICIES: &str = "mutatingadmissionpolicies";
const API_VERSIONS: [&str; 2] = [
    "admissionregistration.k8s.io/v1",
    "admissionregistration.k8s.io/v1beta1",
];

impl Cluster {
    /// The latest API version in which the cluster serves MutatingAdmissionPolicies.
    pub fn policy_api_version(&self) -> Result<Option<&'static str>> {
        let Connection { client, runtime } = self.connection()?;
        for api_version in API_VERSIONS {
            match runtime.run(client.discover(api_version))? {
                Reply::Found(list)
                    if list["resources"]
                        .items()
                        .iter()
                        .any(|it| it["name"] == POLICIES) =>
                {
                    return Ok(Some(api_version));
                }
                Reply::Forbidden => bail!("reading {api_version} is forbidden"),
                _ => {}
            }
        }
        Ok(None)
    }
}

/// The policy, if it is bound. A user who may not read it is judged as if there were none, which errs
/// on the side of warning.
pub(super) async fn installed(client: &Client) -> Result<Answer> {
    for api_version in API_VERSIONS {
        let url = |plural| format!("{}/{NAME}", collection_url(api_version, None, plural));
        match client.get(&url(POLICIES), JSON).await? {
            Reply::NotFound => continue,
            Reply::Found(policy)
                if let Reply::Found(binding) = client
                    .get(&url("mutatingadmissionpolicybindings"), JSON)
                    .await?
                    && binding["spec"]["policyName"] == NAME =>
            {
                return Ok(Answer::Object(Arc::new(Object::live(policy))));
            }
            _ => break,
        }
    }
    Ok(Answer::Absent)
}
