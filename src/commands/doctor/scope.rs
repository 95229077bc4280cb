//! Which of the cluster's objects the user asked about.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::names;
use crate::cluster::{Seen, Snapshot};
use crate::manifest::Object;
use crate::trust::{Address, Site, TRUST_KINDS};

const WORKLOAD_KINDS: [&str; 4] = ["Deployment", "StatefulSet", "DaemonSet", "CronJob"];

/// What the user has named, or the namespace that a check is limited to.
pub struct Scope {
    names: Vec<String>,
    /// The names are the words of an error, of which only some mean anything.
    is_pasted: bool,
    pub namespace: Option<String>,
}

/// The objects to check, and the backends that the names stand for.
pub(super) struct Selection {
    pub objects: Vec<Arc<Object>>,
    hosts: HashSet<String>,
}

impl Scope {
    /// Takes names, or an error as it was pasted.
    pub fn new(arguments: &[String], namespace: Option<String>) -> Self {
        let words = Vec::from_iter(arguments.iter().flat_map(|it| it.split_whitespace()));
        Self {
            is_pasted: words.len() > arguments.len()
                || words.len() > 1 && words.iter().any(|it| it.ends_with(':')),
            names: words
                .into_iter()
                .map(|it| names::bare(it).to_owned())
                .collect(),
            namespace,
        }
    }

    /// Whether the user asked about this webhook, conversion webhook or APIService, or its backend.
    pub(super) fn includes(&self, selection: &Selection, site: &Site) -> bool {
        if self.names.is_empty() {
            return self.is_in_namespace(site);
        }
        let is_service = matches!(site.address(), Address::Service { .. });
        is_service && selection.hosts.contains(&site.address().host())
            || self.names.iter().any(|it| names::goes_by(site, it))
    }

    fn is_in_namespace(&self, site: &Site) -> bool {
        let is_in = |wanted: &String| matches!(site.address(), Address::Service { namespace, .. } if namespace == wanted);
        self.namespace.as_ref().is_none_or(is_in)
    }

    /// The trust points in scope and, unless some were named, the workloads.
    pub(super) fn select(&self, snapshot: &Snapshot) -> Result<Selection> {
        let mut objects = self.candidates(snapshot);
        let sites = Vec::from_iter(objects.iter().flat_map(|it| Site::all_in(it)));
        let mut selection = Selection {
            objects: Vec::new(),
            hosts: HashSet::new(),
        };
        for name in &self.names {
            let mut meant = Vec::from_iter(sites.iter().filter(|it| names::goes_by(it, name)));
            if meant.is_empty() && !self.is_pasted {
                meant.extend(sites.iter().filter(|it| {
                    self.is_in_namespace(it) && names::belongs_to(snapshot, it, name)
                }));
                if meant.is_empty() {
                    bail!(
                        "no webhook configuration, webhook, CRD conversion or APIService is called {name:?}, \
                         or belongs to such a release or Service{}{}",
                        names::suggestion(&sites, name),
                        blind_spots(snapshot)
                    );
                }
            }
            selection
                .hosts
                .extend(meant.iter().map(|it| it.address().host()));
        }
        if self.is_pasted && selection.hosts.is_empty() {
            bail!(
                "this text names no webhook or backend of the cluster; run `caulk doctor` to check them all{}",
                blind_spots(snapshot)
            );
        }
        if self.unlisted_kinds(snapshot).len() == TRUST_KINDS.len() {
            let blind_spots = blind_spots(snapshot);
            bail!("there is nothing that this user may check{blind_spots}");
        }
        objects.retain(|object| {
            Site::all_in(object)
                .iter()
                .any(|it| self.includes(&selection, it))
        });
        if self.names.is_empty() {
            objects.extend(self.workloads(snapshot));
        }
        selection.objects = objects.into_iter().cloned().map(Arc::new).collect();
        Ok(selection)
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
