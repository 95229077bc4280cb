//! Whether the API server can still call each backend afterwards.
//!
//! The bundle that Helm leaves must accept two certificates: the one that new pods will mount, and
//! the one that the running pods go on serving until they are replaced.

use std::cell::OnceCell;
use std::rc::Rc;

use serde_json::Value;

use super::restarts::restarts;
use super::{Reason, Verdict};
use crate::apply::{Effect, Field};
use crate::cluster::Seen;
use crate::context::{CaSource, Context};
use crate::history::bundle::{
    BundlesByService, Inheritance, certificates_in, field_of, is_writer_idle,
};
use crate::history::rollout::Rollouts;
use crate::manifest::{FieldPath, Fields, Inventory, Object};
use crate::pki::{BundleState, Certificate, decode_base64};
use crate::repair::have_pods_started_since;
use crate::trust::{Graph, Serving, TlsSecret, TrustPoint, Workload, accepts, bundle_of};

type Fault = (Verdict, String);

pub fn reasons(graph: &Graph) -> Vec<Reason> {
    let (context, by_service) = (graph.context, OnceCell::new());
    let mut reasons = Vec::new();
    for point in &graph.points {
        let object = point.site.object;
        if !context.is_applied(object) {
            continue;
        }
        if let Seen::Hidden = point.live {
            reasons.push(Verdict::Unknown.on(object, "its live version is out of sight"));
            continue;
        }
        let field = field_of(context, &point.site);
        let value = match point.live_bundle() {
            Some(_) => field.state().value_after(field.rendered),
            None => field.rendered,
        };
        if let Some(message) = refusal(point, &field, value) {
            reasons.push(Verdict::Refused.on(object, message));
        } else if point.is_verified() {
            let before = Inheritance::of(context, point, || {
                by_service.get_or_init(|| BundlesByService::of(graph))
            });
            let faults = Calls::new(context, point, before, certificates_in(value)).faults();
            if let Some((outcome, message)) = faults.into_iter().rev().max_by_key(|it| it.0) {
                reasons.push(outcome.on(object, message));
            }
        }
    }
    reasons
}

/// Why the API server will not take the object, if it would hold `value`.
fn refusal(point: &TrustPoint, field: &Field, value: Option<&Value>) -> Option<&'static str> {
    if field.effect(field.rendered) == Effect::Conflict {
        return Some("caBundle conflicts with the value of another manager");
    }
    let value = value.filter(|value| !value.is_null() && *value != "")?;
    if !value.is_string() || decode_base64(value.text().as_bytes()).is_none() {
        return Some("caBundle is not base64");
    }
    if point.site.is_insecure() {
        return Some("a caBundle may not stand beside insecureSkipTLSVerify");
    }
    let spoils_a_crd = point.site.object.kind() == "CustomResourceDefinition"
        && !point.live_certificates().is_empty()
        && bundle_of(Some(value)).state != BundleState::Pem;
    spoils_a_crd.then_some("a CRD's valid caBundle may not give way to an invalid one")
}

/// The calls of one trust point, across the upgrade.
struct Calls<'p, 'a> {
    context: Context<'a>,
    point: &'p TrustPoint<'a>,
    before: Inheritance<'a>,
    after: Vec<Certificate>,
    /// The backend's workloads as they run now.
    running: Vec<Workload<'a>>,
    /// The certificate that those mount.
    held: Option<Serving<'a>>,
}

impl<'p, 'a> Calls<'p, 'a> {
    fn new(
        context: Context<'a>,
        point: &'p TrustPoint<'a>,
        before: Inheritance<'a>,
        after: Vec<Certificate>,
    ) -> Self {
        let mut running = Vec::new();
        for workload in &point.backend.workloads {
            running.extend(context.live(workload.object).found().and_then(Workload::of));
        }
        Self {
            held: mounted_now(point, &before.bundle.certificates),
            context,
            point,
            before,
            after,
            running,
        }
    }

    fn faults(&self) -> Vec<Fault> {
        if self.after.is_empty() {
            return Vec::from_iter(self.without_a_ca());
        }
        let faults = [
            self.of_new_pods(),
            self.of_running_pods(),
            self.of_dropped_cas(),
            self.of_pods_left_behind(),
        ];
        faults.into_iter().flatten().collect()
    }

    fn without_a_ca(&self) -> Option<Fault> {
        let (point, backend) = (self.point, &self.point.backend);
        let had_one = !self.before.bundle.certificates.is_empty();
        if backend.is_url() && point.bundle.state != BundleState::Placeholder {
            return match had_one {
                true if self.before.comparison.is_written => self.calls_fail("the live CA is lost"),
                true => self.may_fail("it goes over to the system's CAs"),
                false => None,
            };
        }
        if had_one {
            return self.calls_fail("the live CA is lost");
        }
        if point.writer.is_none() {
            return self.calls_fail("nothing supplies a CA");
        }
        self.until_written()
    }

    /// For a bundle that is its writer's to fill, and that no call relies on yet.
    fn until_written(&self) -> Option<Fault> {
        let writer = self.point.writer.as_ref()?;
        let starts_anew = self.running.is_empty() || self.restarts();
        if writer.is_about_to_run || writer.source == CaSource::Controller && starts_anew {
            return None;
        }
        let is_new = self.point.live_bundle().is_none() && !self.running.is_empty();
        if is_new || is_writer_idle(self.context, self.point) {
            return self.may_fail("nothing shows that its writer will fill the bundle");
        }
        None
    }

    fn of_new_pods(&self) -> Option<Fault> {
        let Some(serving) = self.point.serving() else {
            return self.of_unseen_certificate();
        };
        let secret = serving.secret.object;
        if let Some(fault) = self.of_secret(serving) {
            return Some(fault);
        }
        if self.accepts(&serving.chain) {
            return None;
        }
        if self.point.has_confirmed_writer() && self.running.is_empty() {
            return self.until_written();
        }
        self.calls_fail(&format!(
            "the bundle does not accept the certificate in {secret}"
        ))
    }

    /// Whether Helm takes away the certificate that the backend is to mount.
    fn of_secret(&self, serving: &Serving<'a>) -> Option<Fault> {
        let (context, secret) = (self.context, serving.secret.object);
        let (namespace, name) = (self.point.backend.namespace(), secret.name());
        if context.is_gone(self.point.site.object, "Secret", namespace, name) {
            return self.calls_fail(&format!("{secret} is deleted"));
        }
        let rendered = context.input.find("Secret", namespace, name)?;
        if !context.is_applied(rendered) {
            return None;
        }
        let field = Field::of(context, rendered, FieldPath::of("data").key(serving.key));
        let effect = field.effect(field.rendered);
        if effect == Effect::Conflict {
            let message = format!("{secret} conflicts with the certificate of another manager");
            return Some((Verdict::Refused, message));
        }
        let is_overwritten =
            effect != Effect::Untouched || rendered.value["stringData"].get(serving.key).is_some();
        if secret.origin.is_none() && is_overwritten {
            return self.calls_fail(&format!("{secret} loses its certificate"));
        }
        None
    }

    /// A certificate that is out of sight stays good as long as it is not exchanged.
    fn of_unseen_certificate(&self) -> Option<Fault> {
        let backend = &self.point.backend;
        if self.before.bundle.certificates.is_empty() {
            if self.point.writer.is_some() {
                return self.until_written();
            }
            return self.may_fail("the backend's certificate is out of sight");
        }
        if let Some(held) = &self.held {
            let secret = held.secret.object;
            return self.may_fail(&format!("what takes the place of {secret} is out of sight"));
        }
        let mounted = backend.live_mounts();
        let new = backend.outside_mounts().find(|mount| {
            mount.looks_like_tls() && !mounted.iter().any(|old| old.secret == mount.secret)
        })?;
        self.may_fail(&format!(
            "the certificate in Secret/{} is out of sight",
            new.secret
        ))
    }

    fn of_running_pods(&self) -> Option<Fault> {
        let held = self.held.as_ref()?;
        if self.accepts(&held.chain) {
            return None;
        }
        if !self.restarts() {
            return self.calls_fail(
                "its pods go on serving a certificate that the bundle does not accept",
            );
        }
        let works_now = accepts(
            &held.chain,
            &self.before.bundle.certificates,
            self.context.now,
        );
        if !works_now {
            return None;
        }
        self.calls_fail("the old CA goes before the rollout has replaced the pods")
    }

    /// Pods may serve an older certificate than the one in their Secret.
    fn of_dropped_cas(&self) -> Option<Fault> {
        let (context, comparison) = (self.context, &self.before.comparison);
        let mut doubt = None;
        for authority in &self.before.bundle.certificates {
            if authority.is_expired(context.now) || self.after.contains(authority) {
                continue;
            }
            if let Some(record) = comparison.old.iter().find(|record| record.is(authority)) {
                if !Rollouts::of(context, &self.point.backend).have_finished_since(&record.since) {
                    return self.calls_fail("a CA goes that pods have not finished moving from");
                }
            } else if let Some(held) = &self.held {
                if !held.is_signed_by(std::slice::from_ref(authority))
                    && !self.have_pods_started_since(held.secret.object)
                {
                    doubt = self.may_fail("a CA goes whose certificate pods may still serve");
                }
            } else if comparison.is_written {
                return self.calls_fail("the CA that was set at run time is lost");
            } else {
                doubt = self.may_fail("a CA goes, and the served certificate is out of sight");
            }
        }
        doubt
    }

    /// Pods that an earlier upgrade has left with the certificate before last.
    fn of_pods_left_behind(&self) -> Option<Fault> {
        let (context, held) = (self.context, self.held.as_ref()?);
        let (secret, object) = (held.secret.object, self.point.site.object);
        let last = context.last_manifest(object).found()?;
        last.find("Secret", secret.namespace(), secret.name())?;
        if self.restarts() {
            return None;
        }
        let earlier = context.revision_before_last(object).found();
        for manifest in earlier.into_iter().chain([last]) {
            if let Some(then) = manifest.find("Secret", secret.namespace(), secret.name())
                && let Some(entry) = TlsSecret::read(then).entry(held.key)
                && !entry.certificates.is_empty()
                && !self.accepts(&entry.certificates)
                && !self.before.comparison.is_written
                && !self
                    .running
                    .iter()
                    .all(|live| has_rolled(live, manifest, last))
                && !self.have_pods_started_since(secret)
            {
                return self.may_fail("its pods may still serve an earlier revision's certificate");
            }
        }
        None
    }

    fn accepts(&self, chain: &[Certificate]) -> bool {
        accepts(chain, &self.after, self.context.now)
    }

    fn restarts(&self) -> bool {
        let mut workloads = self.point.backend.workloads.iter();
        !self.running.is_empty() && workloads.all(|workload| restarts(self.context, workload))
    }

    fn have_pods_started_since(&self, secret: &'a Object) -> bool {
        let mut running = self.running.iter();
        running.all(|live| have_pods_started_since(self.context, live, [secret].into_iter()))
    }

    fn calls_fail(&self, cause: &str) -> Option<Fault> {
        let address = self.point.backend.address;
        Some((Verdict::Breaks, format!("calls to {address} fail: {cause}")))
    }

    fn may_fail(&self, cause: &str) -> Option<Fault> {
        let address = self.point.backend.address;
        let message = format!("calls to {address} may fail: {cause}");
        Some((Verdict::Unknown, message))
    }
}

/// The serving certificate in a Secret that the backend's live workloads mount.
fn mounted_now<'a>(point: &TrustPoint<'a>, trusted: &[Certificate]) -> Option<Serving<'a>> {
    let mut candidates = Vec::new();
    for mount in point.backend.live_mounts() {
        if let Some(secret) = point.backend.live_secret(&mount).found() {
            candidates.extend(Serving::candidates(&Rc::new(TlsSecret::read(secret))));
        }
    }
    Serving::pick(&candidates, &point.backend.host, trusted).cloned()
}

fn has_rolled(live: &Workload, earlier: &Inventory, later: &Inventory) -> bool {
    let object = live.object;
    let [before, after] = [earlier, later].map(|manifest| {
        let stored = manifest.find(object.kind(), object.namespace(), object.name())?;
        live.template.get(&stored.value)
    });
    live.rolls_by_itself() && before != after
}
