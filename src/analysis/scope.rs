//! Which of the cluster's objects the user asked about.

use std::sync::Arc;

use anyhow::{Result, bail};

use crate::cluster::{Seen, Snapshot};
use crate::manifest::{Inventory, Object};
use crate::trust::{Address, Site, TRUST_KINDS};

const WORKLOAD_KINDS: [&str; 4] = ["Deployment", "StatefulSet", "DaemonSet", "CronJob"];

pub struct Scope {
    names: Vec<String>,
    pub namespace: Option<String>,
}

impl Scope {
    /// A name pasted from an error message may bring its punctuation, or be the URL of the call.
    pub fn new(names: &[String], namespace: Option<String>) -> Self {
        Self {
            names: names
                .iter()
                .map(|name| bare_name(name).to_owned())
                .collect(),
            namespace,
        }
    }

    pub(super) fn includes(&self, site: &Site) -> bool {
        match (&self.names[..], &self.namespace) {
            ([], None) => true,
            ([], Some(wanted)) => {
                matches!(site.address(), Address::Service { namespace, .. } if namespace == wanted)
            }
            (names, _) => names.iter().any(|name| is_called(site, name)),
        }
    }

    /// The trust points in scope and, unless some were named, the workloads.
    pub(super) fn objects(&self, snapshot: &Snapshot) -> Result<Vec<Arc<Object>>> {
        let mut objects = Vec::new();
        let mut can_list = false;
        for (kind, _) in TRUST_KINDS {
            let listed = snapshot.list(kind, None, "");
            can_list |= listed.is_known();
            match listed {
                Seen::Found(all) => objects.extend(all.objects()),
                // A restricted user may get what they may not list.
                Seen::Hidden => {
                    objects.extend(self.names.iter().filter_map(|name| {
                        snapshot.get(kind, None, name.rsplit('/').next()?).found()
                    }))
                }
                Seen::Absent | Seen::Pending => {}
            }
        }
        objects.retain(|object| Site::all_in(object).iter().any(|site| self.includes(site)));

        for name in &self.names {
            if !objects
                .iter()
                .flat_map(|object| Site::all_in(object))
                .any(|site| is_called(&site, name))
            {
                bail!(
                    "no webhook configuration, webhook, CRD conversion or APIService is called {name:?}{}",
                    blind_spots(snapshot)
                );
            }
        }
        if self.names.is_empty() {
            // One list answers every later question about an account.
            snapshot.list("ServiceAccount", self.namespace.as_deref(), "");
            for kind in WORKLOAD_KINDS {
                let listed = snapshot.list(kind, self.namespace.as_deref(), "").found();
                objects.extend(listed.into_iter().flat_map(Inventory::objects));
            }
            if !can_list {
                bail!(
                    "there is nothing that this user may check{}",
                    blind_spots(snapshot)
                );
            }
        }
        Ok(objects.into_iter().cloned().map(Arc::new).collect())
    }
}

fn blind_spots(snapshot: &Snapshot) -> String {
    snapshot
        .blind_spots()
        .into_iter()
        .map(|what| format!("; {what}"))
        .collect()
}

fn bare_name(pasted: &str) -> &str {
    let name = pasted.trim_matches(['"', '\'', '\\', ':']);
    let name = name
        .strip_prefix("https://")
        .and_then(|url| url.split(['/', '?']).next())
        .unwrap_or(name);
    name.rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(name, |(host, _)| host)
}

fn is_called(site: &Site, name: &str) -> bool {
    let object = site.object;
    let is_object = match name.split_once('/') {
        Some((kind, name)) => name == object.name() && stands_for(kind, object.kind()),
        None => name == object.name(),
    };
    is_object || site.webhook_name() == Some(name) || site.address().host() == name
}

/// Accepts a kind as kubectl spells it, with or without its group, and as doctor's table shortens it.
fn stands_for(word: &str, kind: &str) -> bool {
    let word = word.split('.').next().unwrap_or(word).to_lowercase();
    match word.as_str() {
        "crd" | "crds" => kind == "CustomResourceDefinition",
        word => format!("{}s", kind.to_lowercase()).starts_with(word),
    }
}
