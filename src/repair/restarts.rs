//! Restarts pods when, and only when, they may hold another certificate than the one wanted.

use std::collections::{HashMap, HashSet};

use super::bundles::TrustAfter;
use super::repairer::SecretState;
use super::stale_pods::{MountedCerts, checksum_of, checksum_on};
use super::{Change, Repairer, is_opted_out};
use crate::history::edits::CHECKSUM_ANNOTATION;
use crate::history::pods::have_pods_started_since;
use crate::manifest::{Object, shell_word};
use crate::pki::{self, Certificate, sha256_hex};
use crate::trust::{TlsSecret, TrustPoint, Workload};

/// What the decisions about trust mean for each workload.
#[derive(Default)]
struct Watch<'a> {
    /// Rendered Secrets whose certificates will be trusted.
    secrets: HashSet<*const Object>,
    /// Every backend, with the rendered Secrets that it serves from. It may read those through the
    /// API.
    servers: HashMap<*const Object, Vec<&'a Object>>,
    /// Backends whose Secret is outside the render and changes with the bundle, with a sign of the
    /// new one.
    due: HashMap<*const Object, Vec<Certificate>>,
}

impl<'p, 'a> Repairer<'p, 'a> {
    /// Sets the checksum annotation on each pod template, anew where the pods need a restart.
    pub(super) fn restart_stale_pods(&mut self, outcomes: &[TrustAfter<'p, 'a>]) {
        if !self.options.decides_trust()
            || !self.context.cluster.has_cluster() && self.options.issuer.is_none()
        {
            return;
        }
        let watch = self.watch(outcomes);
        let backends = outcomes
            .iter()
            .flat_map(|outcome| &outcome.point.backend.workloads);
        let mut seen = HashSet::new();
        for workload in self.graph.workloads.iter().chain(backends) {
            if !workload.is_job() && seen.insert(std::ptr::from_ref(workload.object)) {
                self.restart_if_stale(workload, &watch);
            }
        }
    }

    fn watch(&self, outcomes: &[TrustAfter<'p, 'a>]) -> Watch<'a> {
        let mut watch = Watch::default();
        let (mut untrusted, mut authorities) = (HashSet::new(), HashMap::<_, Vec<_>>::new());
        for TrustAfter { point, trusted } in outcomes {
            let served = point
                .serving()
                .map(|serving| serving.secret.object)
                .filter(|secret| secret.origin.is_some());
            for server in &point.backend.workloads {
                let secrets = watch.servers.entry(server.object).or_default();
                if let Some(served) = served
                    && !secrets.iter().any(|&known| std::ptr::eq(known, served))
                {
                    secrets.push(served);
                }
            }
            let Some(serving) = point.serving() else {
                continue;
            };
            if !point.site.is_insecure() && !point.is_served_under(trusted) {
                // A restart would only bring the outage forward.
                untrusted.insert(std::ptr::from_ref(serving.secret.object));
            } else if let Some(secret) = served {
                watch.secrets.insert(secret);
                if let Some(signer) = serving.signer(trusted) {
                    let name = signer.subject.clone();
                    authorities.entry(name).or_default().push(signer);
                }
            } else if let Some(sign) = self.new_outside_certificate(point) {
                for server in &point.backend.workloads {
                    watch.due.insert(server.object, sign.clone());
                }
            }
        }
        for secret in self.context.input.of_kind("Secret") {
            let address = std::ptr::from_ref(secret);
            let state = self.secret_state(secret);
            if matches!(state, Some(SecretState::Yielded | SecretState::Previewed))
                || untrusted.contains(&address)
                || !self.context.is_applied(secret)
            {
                watch.secrets.remove(&address);
            } else if state == Some(SecretState::TrustedByHiddenHook)
                || depends_on(secret, &authorities)
            {
                watch.secrets.insert(address);
            }
        }
        watch
    }

    /// Certificates that stand for a Secret outside the render, when it changes along with the
    /// bundle.
    fn new_outside_certificate(&self, point: &TrustPoint<'a>) -> Option<Vec<Certificate>> {
        let (context, serving) = (self.context, point.serving()?);
        let secret = serving.secret.object;
        if point.has_fresh_bundle() && context.operation.hides_hooks {
            let last = context.last_manifest(point.site.object).found()?;
            let stored = last.find("Secret", secret.namespace(), secret.name())?;
            return (stored.is_hook() && context.is_applied(stored))
                .then(|| point.bundle.intended.clone());
        }
        let was_replaced = point.writer.is_none()
            && !point.live_certificates().is_empty()
            && !point.live_bundle_verifies_serving();
        let are_fresh = point.backend.workloads.iter().all(|server| {
            let live = context.live(server.object).found().and_then(Workload::of);
            !was_replaced
                || live.is_some_and(|live| {
                    have_pods_started_since(context, &live, [secret].into_iter())
                })
        });
        (point.verifies_serving() && !are_fresh).then(|| serving.chain.clone())
    }

    fn restart_if_stale(&mut self, workload: &Workload<'a>, watch: &Watch<'a>) {
        let (context, object) = (self.context, workload.object);
        let namespace = context.input.namespace_of(object);
        let served = watch.servers.get(&std::ptr::from_ref(object));
        let mut secrets: Vec<_> = workload
            .secret_names()
            .into_iter()
            .filter_map(|name| context.input.find("Secret", namespace, name))
            .collect();
        secrets.extend(served.into_iter().flatten());
        let is_known_here =
            served.is_some() || secrets.iter().any(|it| self.secret_state(it).is_some());
        secrets.retain(|&secret| watch.secrets.contains(&std::ptr::from_ref(secret)));
        if secrets.is_empty() && !is_known_here {
            return;
        }

        let mounted = MountedCerts {
            context,
            workload,
            secrets,
        };
        let Some(live) = context.live(object).found().and_then(Workload::of) else {
            let mut states = mounted.secrets.iter().map(|it| self.secret_state(it));
            if states.any(|state| state == Some(SecretState::Generated)) {
                let checksum = checksum_of(&mounted.certificates());
                self.set_checksum(workload, &checksum, "added a checksum of its certificate");
            }
            return;
        };
        let current = checksum_on(&live);
        if let Some(sign) = watch.due.get(&std::ptr::from_ref(object)) {
            let why = "the bundle shows that its Secret has a new certificate";
            self.restart(workload, current, sign, why);
        } else if let Some(why) = mounted.reason_to_restart(&live) {
            self.restart(workload, current, &mounted.certificates(), why);
        } else if let Some(current) = current {
            // Dropping the annotation would restart the pods too.
            self.set_checksum(workload, current, "");
        }
    }

    fn restart(
        &mut self,
        workload: &Workload<'a>,
        current: Option<&str>,
        wanted: &[Certificate],
        why: &str,
    ) {
        let object = workload.object;
        let mut checksum = checksum_of(wanted);
        if current == Some(&checksum) {
            checksum = sha256_hex(checksum.as_bytes());
        }
        self.explain(format_args!("{object}: a restart is due, because {why}"));
        if workload.rolls_by_itself() && object.origin.is_some() && !is_opted_out(object) {
            let summary = format!("will restart its pods, because {why}");
            return self.set_checksum(workload, &checksum, &summary);
        }
        // The annotation still lets the next upgrade tell that the pods are behind.
        self.set_checksum(workload, &checksum, "");
        let namespace = shell_word(self.context.input.namespace_of(object).unwrap_or("default"));
        self.notify(format!(
            "the pods of {object} in {namespace} need a restart, because {why}, and caulk cannot \
             cause one; delete them after the upgrade"
        ));
    }

    fn set_checksum(&mut self, workload: &Workload, checksum: &str, summary: &str) {
        let object = workload.object;
        if object.origin.is_some() && object.kind() != "Pod" && !is_opted_out(object) {
            let metadata = workload.template.key("metadata");
            let path = metadata.key("annotations").key(CHECKSUM_ANNOTATION);
            self.add(object, Change::set(object, path, checksum, summary));
        }
    }
}

/// Whether `secret` holds one of `authorities`, which are listed by name, or a certificate from
/// one.
fn depends_on(secret: &Object, authorities: &HashMap<String, Vec<Certificate>>) -> bool {
    !authorities.is_empty()
        && TlsSecret::read(secret).certificates().any(|certificate| {
            let namesakes = authorities
                .get(&certificate.issuer)
                .map_or(&[][..], Vec::as_slice);
            pki::signer_of(std::slice::from_ref(certificate), namesakes).is_some()
        })
}
