//! Which of the cluster's objects the user asked about.

use std::sync::Arc;

use anyhow::{Result, bail};

use crate::cluster::{Seen, Snapshot};
use crate::manifest::Object;
use crate::trust::{Address, Site, TRUST_KINDS};

const WORKLOAD_KINDS: [&str; 4] = ["Deployment", "StatefulSet", "DaemonSet", "CronJob"];

/// The names or the namespace that a check is limited to.
pub struct Scope {
    names: Vec<String>,
    pub namespace: Option<String>,
}

impl Scope {
    /// Reduces each name, which may have been pasted from an error with its punctuation or URL.
    pub fn new(names: &[String], namespace: Option<String>) -> Self {
        let names = names.iter().map(|it| bare_name(it).to_owned()).collect();
        Self { names, namespace }
    }

    /// Whether the user asked about this webhook, conversion webhook or APIService.
    pub(super) fn includes(&self, site: &Site) -> bool {
        match (&self.names[..], &self.namespace) {
            ([], None) => true,
            ([], Some(wanted)) => {
                matches!(site.address(), Address::Service { namespace, .. } if namespace == wanted)
            }
            (names, _) => names.iter().any(|name| goes_by(site, name)),
        }
    }

    /// The trust points in scope and, unless some were named, the workloads.
    pub(super) fn objects(&self, snapshot: &Snapshot) -> Result<Vec<Arc<Object>>> {
        let mut objects = self.candidates(snapshot);
        objects.retain(|object| Site::all_in(object).iter().any(|site| self.includes(site)));
        for name in &self.names {
            let mut sites = objects.iter().flat_map(|object| Site::all_in(object));
            if !sites.any(|site| goes_by(&site, name)) {
                bail!(
                    "no webhook configuration, webhook, CRD conversion or APIService is called \
                     {name:?}{}",
                    blind_spots(snapshot)
                );
            }
        }
        if self.unlisted_kinds(snapshot).len() == TRUST_KINDS.len() {
            let blind_spots = blind_spots(snapshot);
            bail!("there is nothing that this user may check{blind_spots}");
        }
        if self.names.is_empty() {
            objects.extend(self.workloads(snapshot));
        }
        Ok(objects.into_iter().cloned().map(Arc::new).collect())
    }

    /// The kinds whose trust points are in scope, and that the user may not list.
    pub(super) fn unlisted_kinds(&self, snapshot: &Snapshot) -> Vec<&'static str> {
        let mut kinds = Vec::new();
        for (kind, _) in TRUST_KINDS {
            if self.names.is_empty() && matches!(snapshot.list(kind, None, ""), Seen::Hidden) {
                kinds.push(kind);
            }
        }
        kinds
    }

    fn candidates<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Object> {
        let mut objects = Vec::new();
        for (kind, _) in TRUST_KINDS {
            match snapshot.list(kind, None, "") {
                Seen::Found(all) => objects.extend(all.objects()),
                // A restricted user may get what they may not list.
                Seen::Hidden => {
                    for name in &self.names {
                        let name = name.rsplit_once('/').map_or(&**name, |(_, name)| name);
                        objects.extend(snapshot.get(kind, None, name).found());
                    }
                }
                Seen::Absent | Seen::Pending => {}
            }
        }
        objects
    }

    fn workloads<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Object> {
        let namespace = self.namespace.as_deref();
        // One list answers every later question about an account.
        snapshot.list("ServiceAccount", namespace, "");
        let mut workloads = Vec::new();
        for kind in WORKLOAD_KINDS {
            if let Some(all) = snapshot.list(kind, namespace, "").found() {
                workloads.extend(all.objects());
            }
        }
        workloads
    }
}

fn blind_spots(snapshot: &Snapshot) -> String {
    let spots = snapshot.blind_spots().into_iter();
    spots.map(|what| format!("; {what}")).collect()
}

fn bare_name(pasted: &str) -> &str {
    let mut name = pasted.trim_matches(['"', '\'', '\\', ':']);
    if let Some(url) = name.strip_prefix("https://") {
        name = url.split_once(['/', '?']).map_or(url, |(host, _)| host);
    }
    match name.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host,
        _ => name,
    }
}

fn goes_by(site: &Site, name: &str) -> bool {
    let object = site.object;
    let is_object = match name.split_once('/') {
        Some((kind, name)) => name == object.name() && stands_for(kind, object.kind()),
        None => name == object.name(),
    };
    is_object || site.webhook_name() == Some(name) || site.address().host() == name
}

/// Accepts a kind as kubectl spells it, with or without its group, or as doctor's table does.
fn stands_for(word: &str, kind: &str) -> bool {
    let word = word.split('.').next().unwrap_or(word).to_lowercase();
    match word.as_str() {
        "crd" | "crds" => kind == "CustomResourceDefinition",
        word => format!("{}s", kind.to_lowercase()).starts_with(word),
    }
}
