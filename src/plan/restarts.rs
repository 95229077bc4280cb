//! Restarts pods when, and only when, a certificate that they load changes.

use std::collections::{BTreeSet, HashMap};

use super::{Change, Planner, is_opted_out};
use crate::manifest::{Fields, Object};
use crate::pki::{Certificate, sha256_hex};
use crate::trust::Workload;

const CHECKSUM_ANNOTATION: &str = "caulk/certificate-checksum";

#[derive(Default)]
pub struct Restarts<'a> {
    by_secret: HashMap<(Option<&'a str>, String), CertChecksum>,
    /// A backend may read its Secret without mounting it.
    by_server: HashMap<*const Object, CertChecksum>,
}

#[derive(Default, Clone)]
struct CertChecksum {
    fingerprints: BTreeSet<String>,
    changes: bool,
}

impl CertChecksum {
    fn merge(&mut self, other: &Self) {
        self.fingerprints.extend(other.fingerprints.iter().cloned());
        self.changes |= other.changes;
    }
}

impl<'a> Restarts<'a> {
    pub fn note(
        &mut self,
        namespace: Option<&'a str>,
        secret: &str,
        servers: &[Workload],
        certificate: &Certificate,
        changes: bool,
    ) {
        let stamp = CertChecksum {
            fingerprints: [sha256_hex(&certificate.der)].into(),
            changes,
        };
        self.by_secret
            .entry((namespace, secret.to_owned()))
            .or_default()
            .merge(&stamp);
        servers.iter().for_each(|server| {
            self.by_server
                .entry(server.object)
                .or_default()
                .merge(&stamp)
        });
    }

    fn stamp_of(&self, namespace: Option<&'a str>, workload: &Workload) -> Option<CertChecksum> {
        let mounted = workload
            .mounts()
            .into_iter()
            .filter_map(|mount| self.by_secret.get(&(namespace, mount.secret.to_owned())));
        mounted
            .chain(self.by_server.get(&std::ptr::from_ref(workload.object)))
            .cloned()
            .reduce(|mut all, next| {
                all.merge(&next);
                all
            })
    }
}

impl Planner<'_, '_> {
    pub(super) fn plan_rolls(&mut self) {
        if self.restarts.by_secret.is_empty() {
            return;
        }
        let rolling = self.graph.workloads.iter().filter(|workload| {
            workload.is_editable() && !workload.is_job() && !is_opted_out(workload.object)
        });
        for workload in rolling {
            let object = workload.object;
            let Some(stamp) = self
                .restarts
                .stamp_of(self.context.input.namespace_of(object), workload)
            else {
                continue;
            };
            let live = self.context.live(object).found().and_then(Workload::of);
            let checksum = sha256_hex(
                stamp
                    .fingerprints
                    .into_iter()
                    .collect::<String>()
                    .as_bytes(),
            );
            let (value, summary) = match live {
                Some(_) if stamp.changes => {
                    (checksum, "will restart its pods for the new certificate")
                }
                None if stamp.changes && self.options.issuer.is_some() => {
                    (checksum, "added a checksum of its certificate")
                }
                // Dropping the annotation would restart the pods too.
                Some(live) => match live.pod_metadata()["annotations"][CHECKSUM_ANNOTATION]
                    .non_empty()
                {
                    Some(current) => (current.to_owned(), "kept the checksum of its certificate"),
                    None => continue,
                },
                None => continue,
            };
            let path = workload
                .template
                .key("metadata")
                .key("annotations")
                .key(CHECKSUM_ANNOTATION);
            self.add(object, Change::set(object, path, value, summary));
        }
    }
}
