//! Follows an address to its Service, workloads and Secrets.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use serde_json::Value;

use super::labels::{LabelIndex, has_all};
use super::{Serving, TlsSecret, Workload, World};
use crate::cluster::Seen;
use crate::manifest::{Fields, Object};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Address<'a> {
    Service {
        namespace: &'a str,
        name: &'a str,
        port: i64,
    },
    /// Shown, and never dialled.
    Url(&'a str),
    Nowhere,
}

impl Address<'_> {
    /// The name that the serving certificate must cover.
    pub fn host(&self) -> String {
        match self {
            Self::Service { namespace, name, .. } => format!("{name}.{namespace}.svc"),
            Self::Url(url) => {
                url.parse::<http::Uri>().ok().and_then(|url| url.host().map(str::to_owned)).unwrap_or_default()
            }
            Self::Nowhere => String::new(),
        }
    }
}

impl fmt::Display for Address<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Service { namespace, name, port } => write!(f, "{namespace}/{name}:{port}"),
            // The rest of a URL may hold a token.
            Self::Url(_) => write!(f, "https://{}", self.host()),
            Self::Nowhere => f.write_str("no address"),
        }
    }
}

/// A Secret that a pod receives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mount<'a> {
    pub secret: &'a str,
    /// The keys that are projected; empty for all.
    pub items: &'a [Value],
    pub folder: Option<&'a str>,
    pub optional: bool,
}

impl<'a> Mount<'a> {
    pub fn named(secret: &'a str) -> Self {
        Self { secret, items: &[], folder: None, optional: false }
    }

    pub(super) fn candidates(&self, secret: &'a Object) -> Vec<Serving<'a>> {
        let mut candidates = Serving::candidates(&Rc::new(TlsSecret::read(secret)));
        candidates
            .retain(|candidate| self.items.is_empty() || self.items.iter().any(|item| item["key"] == candidate.key));
        candidates
    }
}

/// What answers at an address. Shared by every trust point that uses it.
pub struct Backend<'a> {
    pub address: Address<'a>,
    pub host: String,
    pub service: Seen<&'a Object>,
    pub workloads: Vec<Workload<'a>>,
    pub mounts: Vec<Mount<'a>>,
    /// Certificates in the input that it may serve.
    pub(super) rendered: Vec<Serving<'a>>,
    pub(super) world: World<'a>,
    live: OnceCell<Vec<Serving<'a>>>,
    pub(super) nearby: OnceCell<Vec<Rc<TlsSecret<'a>>>>,
}

impl<'a> Backend<'a> {
    pub fn namespace(&self) -> Option<&'a str> {
        match self.address {
            Address::Service { namespace, .. } => Some(namespace),
            _ => self.world.input.namespace(),
        }
    }

    pub fn is_url(&self) -> bool {
        matches!(self.address, Address::Url(_))
    }

    /// The Service's entry for the port that is dialled.
    pub fn service_port(&self) -> Option<&'a Value> {
        let Address::Service { port, .. } = self.address else { return None };
        self.service.found()?.value["spec"]["ports"].items().iter().find(|entry| entry["port"] == port)
    }

    pub fn rendered_secret(&self, mount: &Mount) -> Option<&'a Object> {
        self.world.input.find("Secret", self.namespace(), mount.secret)
    }

    pub fn live_secret(&self, mount: &Mount) -> Seen<&'a Object> {
        self.world.cluster.get("Secret", self.namespace(), mount.secret)
    }

    /// What brings files from outside the input, if anything does.
    pub fn outside_source(&self) -> Option<String> {
        let outside = || self.mounts.iter().filter(|mount| self.rendered_secret(mount).is_none());
        let likeliest = outside().find(|mount| super::looks_like_tls(mount.secret)).or_else(|| outside().next());
        let volume =
            || self.workloads.iter().any(Workload::has_opaque_volume).then(|| "a CSI or projected volume".to_owned());
        likeliest.map(|mount| format!("Secret/{}", mount.secret)).or_else(volume)
    }

    /// Certificates in the cluster's versions of the mounted Secrets.
    pub(super) fn live_candidates(&self) -> &[Serving<'a>] {
        self.live.get_or_init(|| self.candidates_behind(&self.mounts))
    }

    pub(super) fn candidates_behind(&self, mounts: &[Mount<'a>]) -> Vec<Serving<'a>> {
        mounts.iter().filter_map(|mount| Some(mount.candidates(self.live_secret(mount).found()?))).flatten().collect()
    }
}

/// Indexes the input once, so that each backend resolves in constant time.
pub(super) struct Resolver<'a> {
    world: World<'a>,
    servers: LabelIndex<'a, Workload<'a>>,
    by_dns_name: OnceCell<HashMap<String, Vec<Serving<'a>>>>,
}

impl<'a> Resolver<'a> {
    pub fn new(world: World<'a>, workloads: &[Workload<'a>]) -> Self {
        let servers = workloads.iter().filter(|workload| !workload.is_job());
        let entry = |workload: &Workload<'a>| {
            (world.input.namespace_of(workload.object), workload.pod_labels(), workload.clone())
        };
        Self { world, servers: LabelIndex::new(servers.map(entry)), by_dns_name: OnceCell::new() }
    }

    pub fn resolve(&self, address: Address<'a>, hinted_secret: Option<&'a str>) -> Backend<'a> {
        let (service, workloads) = match address {
            Address::Service { namespace, name, .. } => {
                let service = self.world.find("Service", Some(namespace), name);
                (service, service.found().map(|service| self.workloads_behind(service, namespace)).unwrap_or_default())
            }
            _ => (Seen::Hidden, Vec::new()),
        };
        let mut mounts: Vec<_> = match hinted_secret {
            Some(secret) => vec![Mount::named(secret)],
            None => workloads.iter().flat_map(Workload::mounts).collect(),
        };
        let mut seen = std::collections::HashSet::new();
        mounts.retain(|mount| seen.insert((mount.secret, mount.items)));

        let (world, host) = (self.world, address.host());
        let mut backend = Backend {
            address,
            host,
            service,
            workloads,
            mounts,
            rendered: Vec::new(),
            world,
            live: OnceCell::new(),
            nearby: OnceCell::new(),
        };
        backend.rendered = backend
            .mounts
            .iter()
            .filter_map(|mount| Some(mount.candidates(backend.rendered_secret(mount)?)))
            .flatten()
            .collect();
        // Some backends read their Secret through the API, and some are out of sight.
        if !backend.rendered.iter().any(|candidate| candidate.leaf().covers(&backend.host)) {
            backend.rendered.extend(self.covering(&backend.host));
        }
        backend
    }

    fn workloads_behind(&self, service: &'a Object, namespace: &'a str) -> Vec<Workload<'a>> {
        let selector = &service.value["spec"]["selector"];
        let mut workloads: Vec<_> = self
            .servers
            .matching(Some(namespace), selector)
            .chain(self.servers.matching(None, selector))
            .cloned()
            .collect();
        if !workloads.is_empty() || selector.entries().next().is_none() {
            return workloads;
        }
        let mut complete = true;
        for kind in ["Deployment", "StatefulSet", "DaemonSet"] {
            let listed = self.world.cluster.list(kind, Some(namespace), "");
            complete &= !listed.is_pending();
            let listed = listed.found().into_iter().flat_map(|all| all.objects()).filter_map(Workload::of);
            workloads.extend(listed.filter(|workload| has_all(selector, workload.pod_labels())));
        }
        if workloads.is_empty() && complete {
            let pods = super::replicas::pods_behind(self.world, service, namespace).found();
            workloads.extend(pods.into_iter().flat_map(|pods| pods.objects()).filter_map(Workload::of).take(1));
        }
        workloads
    }

    fn covering(&self, host: &str) -> Vec<Serving<'a>> {
        let index = self.by_dns_name.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for candidate in self
                .world
                .input
                .of_kind("Secret")
                .flat_map(|secret| Serving::candidates(&Rc::new(TlsSecret::read(secret))))
            {
                for name in &candidate.leaf().dns_names {
                    index.entry(name.to_ascii_lowercase()).or_default().push(candidate.clone());
                }
            }
            index
        });
        let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
        [host.to_owned()].into_iter().chain(wildcard).filter_map(|name| index.get(&name)).flatten().cloned().collect()
    }
}
