//! Follows an address to its backend, and finds the certificate in the input that it serves.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::labels::{LabelIndex, has_all};
use super::replicas::pods_behind;
use super::{Address, Backend, Mount, Serving, TlsSecret, Workload};
use crate::cluster::Seen;
use crate::context::Context;
use crate::manifest::{Fields, Object};
use crate::pki::Certificate;

/// Bounds the work for one backend when a selector or a CA's name is shared by a whole fleet.
const MOST_MATCHES: usize = 32;

/// Indexes the input once, so that each backend resolves in constant time.
pub(super) struct Resolver<'a> {
    context: Context<'a>,
    servers: LabelIndex<'a, Workload<'a>>,
    stored: OnceCell<Stored<'a>>,
}

impl<'a> Resolver<'a> {
    /// Indexes the `workloads` that could stand behind a Service.
    pub fn new(context: Context<'a>, workloads: &[Workload<'a>]) -> Self {
        let mut servers = Vec::new();
        for workload in workloads.iter().filter(|workload| !workload.is_job()) {
            let namespace = context.input.namespace_of(workload.object);
            servers.push((namespace, workload.pod_labels(), workload.clone()));
        }
        Self {
            context,
            servers: LabelIndex::new(servers),
            stored: OnceCell::new(),
        }
    }

    /// The backend at `address`. The configuration may name its Secret.
    pub fn resolve(&self, address: Address<'a>, hinted_secret: Option<&'a str>) -> Backend<'a> {
        let (mut service, mut workloads) = (Seen::Hidden, Vec::new());
        if let Address::Service {
            namespace, name, ..
        } = address
        {
            service = self.context.find("Service", Some(namespace), name);
            if let Some(service) = service.found() {
                workloads = self.workloads_behind(service, namespace);
            }
        }
        let mut mounts: Vec<_> = match hinted_secret {
            Some(secret) => vec![Mount::named(secret)],
            None => workloads.iter().flat_map(Workload::mounts).collect(),
        };
        let mut seen = HashSet::new();
        mounts.retain(|mount| seen.insert((mount.secret, mount.items)));

        let (context, host) = (self.context, address.host());
        let mut backend = Backend {
            address,
            host,
            service,
            workloads,
            mounts,
            rendered: Vec::new(),
            context,
            live: OnceCell::new(),
            nearby: OnceCell::new(),
        };
        for mount in &backend.mounts {
            if let Some(secret) = backend.rendered_secret(mount) {
                backend.rendered.extend(mount.candidates(secret));
            }
        }
        // Some backends read their Secret through the API, and some are not in the input.
        if !backend
            .rendered
            .iter()
            .any(|candidate| candidate.leaf().covers(&backend.host))
        {
            backend.rendered.extend(self.covering(&backend.host));
        }
        backend
    }

    fn workloads_behind(&self, service: &'a Object, namespace: &'a str) -> Vec<Workload<'a>> {
        let selector = &service.value["spec"]["selector"];
        let workloads: Vec<_> = self
            .servers
            .matching(Some(namespace), selector)
            .chain(self.servers.matching(None, selector))
            .take(MOST_MATCHES)
            .cloned()
            .collect();
        if !workloads.is_empty() || selector.entries().next().is_none() {
            return workloads;
        }
        self.live_workloads_behind(service, namespace)
    }

    /// The cluster's workloads, or else one of its pods.
    fn live_workloads_behind(&self, service: &'a Object, namespace: &'a str) -> Vec<Workload<'a>> {
        let selector = &service.value["spec"]["selector"];
        let (mut workloads, mut is_complete) = (Vec::new(), true);
        for kind in ["Deployment", "StatefulSet", "DaemonSet"] {
            let listed = self.context.cluster.list(kind, Some(namespace), "");
            is_complete &= !listed.is_pending();
            if let Some(listed) = listed.found() {
                workloads.extend(listed.objects().filter_map(Workload::of));
            }
        }
        workloads.retain(|workload| has_all(selector, workload.pod_labels()));
        if workloads.is_empty()
            && is_complete
            && let Some(pods) = pods_behind(self.context, service, namespace).found()
        {
            workloads.extend(pods.objects().find_map(Workload::of));
        }
        workloads
    }

    /// The certificate in the input that `backend` serves to a trust point with this bundle.
    pub fn rendered_serving(
        &self,
        backend: &Backend<'a>,
        bundle: &[Certificate],
    ) -> Option<Serving<'a>> {
        let (candidates, host) = (&backend.rendered, &backend.host);
        let has_no_other_source = !backend.is_url() && backend.outside_source().is_none();
        let Some(picked) = Serving::pick(candidates, host, bundle) else {
            if !has_no_other_source {
                return None;
            }
            let meant = candidates.iter().find(|one| one.was_meant_for(host));
            return meant.or_else(|| self.signed_by(bundle, backend)).cloned();
        };
        let is_tied_to_backend = if picked.leaf().covers(host) {
            picked.is_signed_by(bundle) || backend.mounts_secret(picked.secret.object.name())
        } else {
            picked.was_meant_for(host)
        };
        (is_tied_to_backend || has_no_other_source).then(|| picked.clone())
    }

    /// A certificate that `bundle` signed, in any Secret of the backend's namespace.
    fn signed_by(&self, bundle: &[Certificate], backend: &Backend<'a>) -> Option<&Serving<'a>> {
        let mut namesakes = Vec::new();
        for authority in bundle {
            for namespace in [backend.namespace(), None] {
                let key = (namespace, authority.subject.clone());
                namesakes.extend(self.stored().by_issuer.get(&key));
            }
        }
        let mut candidates = namesakes.into_iter().flatten().take(MOST_MATCHES);
        candidates.find(|serving| serving.is_signed_by(bundle))
    }

    fn covering(&self, host: &str) -> Vec<Serving<'a>> {
        let wildcard = host
            .split_once('.')
            .map(|(_, domain)| format!("*.{domain}"));
        let names = [host.to_owned()].into_iter().chain(wildcard);
        names
            .filter_map(|name| self.stored().by_dns_name.get(&name))
            .flatten()
            .take(MOST_MATCHES)
            .cloned()
            .collect()
    }

    fn stored(&self) -> &Stored<'a> {
        self.stored.get_or_init(|| Stored::of(self.context))
    }
}

/// Every certificate in the input's Secrets that could be served.
#[derive(Default)]
struct Stored<'a> {
    by_dns_name: HashMap<String, Vec<Serving<'a>>>,
    by_issuer: HashMap<(Option<&'a str>, String), Vec<Serving<'a>>>,
}

impl<'a> Stored<'a> {
    fn of(context: Context<'a>) -> Self {
        let mut stored = Self::default();
        for secret in context.input.of_kind("Secret") {
            let namespace = context.input.namespace_of(secret);
            for candidate in Serving::candidates(&Rc::new(TlsSecret::read(secret))) {
                for name in &candidate.leaf().dns_names {
                    let named = stored.by_dns_name.entry(name.to_ascii_lowercase());
                    named.or_default().push(candidate.clone());
                }
                let key = (namespace, candidate.leaf().issuer.clone());
                stored.by_issuer.entry(key).or_default().push(candidate);
            }
        }
        stored
    }
}
