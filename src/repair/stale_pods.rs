//! Whether a workload's pods may hold other certificates than the ones that it is to load.

use std::collections::BTreeSet;

use crate::context::Context;
use crate::history::edits::CHECKSUM_ANNOTATION;
use crate::history::pods::have_pods_started_since;
use crate::manifest::{Fields, Inventory, Object};
use crate::pki::{Certificate, sha256_hex};
use crate::trust::{TlsSecret, Workload};

/// A workload, and the rendered Secrets whose certificates matter to a trust point.
pub struct MountedCerts<'w, 'a> {
    pub context: Context<'a>,
    pub workload: &'w Workload<'a>,
    pub secrets: Vec<&'a Object>,
}

pub fn checksum_of(certificates: &[Certificate]) -> String {
    let fingerprints: BTreeSet<_> = certificates.iter().map(Certificate::fingerprint).collect();
    sha256_hex(fingerprints.into_iter().collect::<String>().as_bytes())
}

pub fn checksum_on<'a>(workload: &Workload<'a>) -> Option<&'a str> {
    workload.pod_metadata()["annotations"][CHECKSUM_ANNOTATION].non_empty()
}

impl<'a> MountedCerts<'_, 'a> {
    pub fn certificates(&self) -> Vec<Certificate> {
        self.secrets
            .iter()
            .flat_map(|secret| self.seen_in(secret))
            .collect()
    }

    /// The certificates that the pods see of a Secret: all, if they read it through the API.
    fn seen_in(&self, secret: &Object) -> Vec<Certificate> {
        let is_mounted = self.workload.secret_names().contains(&secret.name());
        let entries = TlsSecret::read(secret).entries.into_iter();
        let seen =
            entries.filter(|entry| !is_mounted || self.workload.projects(secret.name(), entry.key));
        seen.flat_map(|entry| entry.certificates).collect()
    }

    fn differs(&self, secret: &Object, other: &Object) -> bool {
        checksum_of(&self.seen_in(secret)) != checksum_of(&self.seen_in(other))
    }

    /// Whether this very upgrade changes what the pods see.
    pub fn changes_now(&self) -> bool {
        self.secrets
            .iter()
            .any(|&secret| match self.context.live(secret).found() {
                Some(live) => self.differs(secret, live),
                None => self.context.live(secret).is_absent() && !self.seen_in(secret).is_empty(),
            })
    }

    /// Whether a failed upgrade, or one without caulk, has changed it under the running pods.
    pub fn changed_earlier(&self, live: &Workload<'a>) -> bool {
        let is_suspect = match checksum_on(live) {
            Some(checksum) => !self.is_summed_up_by(checksum),
            None => self
                .secrets
                .iter()
                .any(|&secret| self.has_other_past(secret)),
        };
        is_suspect && !self.have_pods_started_since(live)
    }

    /// caulk 0.1 left the CA out of the checksum of a generated pair.
    fn is_summed_up_by(&self, checksum: &str) -> bool {
        let mut certificates = self.certificates();
        let with_cas = checksum_of(&certificates);
        certificates.retain(|certificate| !certificate.is_ca);
        checksum == with_cas || checksum == checksum_of(&certificates)
    }

    fn has_other_past(&self, secret: &'a Object) -> bool {
        let context = self.context;
        if context
            .stored_versions(secret)
            .into_iter()
            .any(|stored| self.differs(secret, stored))
        {
            return true;
        }
        let Some(earlier) = context.revision_before_last(secret).found() else {
            return false;
        };
        let has_rolled = self.template_in(earlier)
            != context
                .last_manifest(secret)
                .found()
                .and_then(|last| self.template_in(last));
        let then = earlier.find("Secret", context.input.namespace_of(secret), secret.name());
        !has_rolled && then.is_some_and(|then| self.differs(secret, then))
    }

    fn template_in(&self, manifest: &'a Inventory) -> Option<&'a serde_json::Value> {
        let object = self.workload.object;
        let stored = manifest.find(
            object.kind(),
            self.context.input.namespace_of(object),
            object.name(),
        )?;
        self.workload.template.get(&stored.value)
    }

    fn have_pods_started_since(&self, live: &Workload<'a>) -> bool {
        let live_secrets = self
            .secrets
            .iter()
            .filter_map(|&secret| self.context.live(secret).found());
        have_pods_started_since(self.context, live, live_secrets)
    }
}
