//! Follows an address to its backend, and finds the certificate in the input that it serves.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::labels::{LabelIndex, has_all};
use super::{Address, Backend, Context, Mount, Serving, TlsSecret, Workload};
use crate::cluster::Seen;
use crate::manifest::{Fields, Object};
use crate::pki::{self, Certificate};

/// Bounds the work for one backend when a selector or a CA's name is shared by a whole fleet.
const MOST_MATCHES: usize = 32;

/// Indexes the input once, so that each backend resolves in constant time.
pub(super) struct Resolver<'a> {
    context: Context<'a>,
    servers: LabelIndex<'a, Workload<'a>>,
    stored: OnceCell<Stored<'a>>,
}

impl<'a> Resolver<'a> {
    pub fn new(context: Context<'a>, workloads: &[Workload<'a>]) -> Self {
        let servers = workloads.iter().filter(|workload| !workload.is_job());
        let entry = |workload: &Workload<'a>| {
            (
                context.input.namespace_of(workload.object),
                workload.pod_labels(),
                workload.clone(),
            )
        };
        Self {
            context,
            servers: LabelIndex::new(servers.map(entry)),
            stored: OnceCell::new(),
        }
    }

    pub fn resolve(&self, address: Address<'a>, hinted_secret: Option<&'a str>) -> Backend<'a> {
        let (service, workloads) = match address {
            Address::Service {
                namespace, name, ..
            } => {
                let service = self.context.find("Service", Some(namespace), name);
                (
                    service,
                    service
                        .found()
                        .map(|service| self.workloads_behind(service, namespace))
                        .unwrap_or_default(),
                )
            }
            _ => (Seen::Hidden, Vec::new()),
        };
        let mut mounts: Vec<_> = match hinted_secret {
            Some(secret) => vec![Mount::named(secret)],
            None => workloads.iter().flat_map(Workload::mounts).collect(),
        };
        let mut seen = std::collections::HashSet::new();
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
        backend.rendered = backend
            .mounts
            .iter()
            .filter_map(|mount| Some(mount.candidates(backend.rendered_secret(mount)?)))
            .flatten()
            .collect();
        // Some backends read their Secret through the API, and some are out of sight.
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
        let mut workloads: Vec<_> = self
            .servers
            .matching(Some(namespace), selector)
            .chain(self.servers.matching(None, selector))
            .take(MOST_MATCHES)
            .cloned()
            .collect();
        if !workloads.is_empty() || selector.entries().next().is_none() {
            return workloads;
        }
        let mut complete = true;
        for kind in ["Deployment", "StatefulSet", "DaemonSet"] {
            let listed = self.context.cluster.list(kind, Some(namespace), "");
            complete &= !listed.is_pending();
            let listed = listed
                .found()
                .into_iter()
                .flat_map(|all| all.objects())
                .filter_map(Workload::of);
            workloads.extend(listed.filter(|workload| has_all(selector, workload.pod_labels())));
        }
        if workloads.is_empty() && complete {
            let pods = super::replicas::pods_behind(self.context, service, namespace).found();
            workloads.extend(
                pods.into_iter()
                    .flat_map(|pods| pods.objects())
                    .filter_map(Workload::of)
                    .take(1),
            );
        }
        workloads
    }

    /// The certificate in the input that `backend` serves to a trust point with this bundle.
    pub fn rendered_serving(
        &self,
        backend: &Backend<'a>,
        bundle: &[Certificate],
    ) -> Option<Serving<'a>> {
        let is_mounted = |serving: &Serving| {
            backend
                .mounts
                .iter()
                .any(|mount| mount.secret == serving.secret.object.name())
        };
        let is_signed = |serving: &Serving| pki::signer_of(&serving.chain, bundle).is_some();
        let has_no_other_source = !backend.is_url() && backend.outside_source().is_none();
        match Serving::pick(&backend.rendered, &backend.host, bundle) {
            Some(serving) if serving.leaf().covers(&backend.host) => {
                (is_signed(serving) || is_mounted(serving) || has_no_other_source)
                    .then(|| serving.clone())
            }
            // With the wrong name, it counts only when there is nothing else that the backend could serve.
            Some(serving) => (has_no_other_source || serving.was_meant_for(&backend.host))
                .then(|| serving.clone()),
            None if has_no_other_source => {
                let by_issuer = bundle.iter().flat_map(|authority| {
                    [backend.namespace(), None]
                        .map(|namespace| (namespace, authority.subject.clone()))
                });
                let unmounted = || {
                    by_issuer
                        .filter_map(|key| self.stored().by_issuer.get(&key))
                        .flatten()
                        .take(MOST_MATCHES)
                        .find(|serving| is_signed(serving))
                };
                backend
                    .rendered
                    .iter()
                    .find(|serving| serving.was_meant_for(&backend.host))
                    .or_else(unmounted)
                    .cloned()
            }
            None => None,
        }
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
        self.stored.get_or_init(|| {
            let mut stored = Stored::default();
            for secret in self.context.input.of_kind("Secret") {
                for candidate in Serving::candidates(&Rc::new(TlsSecret::read(secret))) {
                    for name in &candidate.leaf().dns_names {
                        stored
                            .by_dns_name
                            .entry(name.to_ascii_lowercase())
                            .or_default()
                            .push(candidate.clone());
                    }
                    let key = (
                        self.context.input.namespace_of(secret),
                        candidate.leaf().issuer.clone(),
                    );
                    stored.by_issuer.entry(key).or_default().push(candidate);
                }
            }
            stored
        })
    }
}

/// Every certificate in the input's Secrets that could be served.
#[derive(Default)]
struct Stored<'a> {
    by_dns_name: HashMap<String, Vec<Serving<'a>>>,
    by_issuer: HashMap<(Option<&'a str>, String), Vec<Serving<'a>>>,
}
