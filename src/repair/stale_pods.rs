//! Whether a workload's pods may hold other certificates than the ones that it is to load.

use std::collections::BTreeSet;

use crate::cluster::Seen;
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

/// The value of `caulk/certificate-checksum` for a set of certificates.
pub fn checksum_of(certificates: &[Certificate]) -> String {
    let fingerprints: BTreeSet<_> = certificates.iter().map(Certificate::fingerprint).collect();
    sha256_hex(fingerprints.into_iter().collect::<String>().as_bytes())
}

/// The `caulk/certificate-checksum` of a pod template.
pub fn checksum_on<'a>(workload: &Workload<'a>) -> Option<&'a str> {
    workload.pod_metadata()["annotations"][CHECKSUM_ANNOTATION].non_empty()
}

impl<'a> MountedCerts<'_, 'a> {
    /// The certificates that the pods will load.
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

    /// Why the pods of `live` need a restart, if they do. Continues "because".
    pub fn reason_to_restart(&self, live: &Workload<'a>) -> Option<&'static str> {
        if self.secrets.iter().any(|secret| self.changes_now(secret)) {
            Some("its certificate changes")
        } else if !self.secrets.is_empty() && self.changed_earlier(live) {
            Some("its certificate changed after they started")
        } else {
            None
        }
    }

    /// Whether this upgrade changes what the pods see of `secret`.
    fn changes_now(&self, secret: &'a Object) -> bool {
        match self.context.live(secret) {
            Seen::Found(live) => self.differs(secret, live),
            Seen::Absent => !self.seen_in(secret).is_empty(),
            Seen::Hidden | Seen::Pending => false,
        }
    }

    /// Whether a failed upgrade, or one without caulk, has changed a Secret of the running pods.
    fn changed_earlier(&self, live: &Workload<'a>) -> bool {
        let is_suspect = match checksum_on(live) {
            Some(checksum) => !self.is_summed_up_by(checksum),
            None => self.secrets.iter().any(|it| self.has_other_past(it)),
        };
        let secrets = self.secrets.iter();
        let live_secrets = secrets.filter_map(|&secret| self.context.live(secret).found());
        is_suspect && !have_pods_started_since(self.context, live, live_secrets)
    }

    /// Whether `checksum` is that of these certificates. caulk 0.1 left the CA out of it.
    fn is_summed_up_by(&self, checksum: &str) -> bool {
        let mut certificates = self.certificates();
        let with_cas = checksum_of(&certificates);
        certificates.retain(|certificate| !certificate.is_ca);
        checksum == with_cas || checksum == checksum_of(&certificates)
    }

    fn has_other_past(&self, secret: &'a Object) -> bool {
        let context = self.context;
        let stored = context.stored_versions(secret);
        if stored.iter().any(|stored| self.differs(secret, stored)) {
            return true;
        }
        let Some(earlier) = context.revision_before_last(secret).found() else {
            return false;
        };
        let last = context.last_manifest(secret).found();
        let has_rolled = self.template_in(earlier) != last.and_then(|last| self.template_in(last));
        let then = earlier.find("Secret", context.input.namespace_of(secret), secret.name());
        !has_rolled && then.is_some_and(|then| self.differs(secret, then))
    }

    fn template_in(&self, manifest: &'a Inventory) -> Option<&'a serde_json::Value> {
        let object = self.workload.object;
        let namespace = self.context.input.namespace_of(object);
        let stored = manifest.find(object.kind(), namespace, object.name())?;
        self.workload.template.get(&stored.value)
    }
}
