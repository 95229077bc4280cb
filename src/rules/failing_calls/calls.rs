//! The bundle that Helm leaves must accept two certificates: the one that new pods will mount, and
//! the one that the running pods go on serving until they are replaced.

use std::rc::Rc;

use super::RULE;
use crate::apply::{Effect, Field, apply};
use crate::context::{CaSource, Context};
use crate::history::bundle::{Inheritance, is_writer_idle};
use crate::history::pods::{are_ready_pods_older, have_pods_started_since, restarts};
use crate::history::rollout::{Rollouts, is_under_way};
use crate::manifest::{FieldPath, Inventory, Object};
use crate::pki::{BundleState, Certificate};
use crate::rules::{Consequence, Finding, Severity};
use crate::trust::{Serving, TlsSecret, TrustPoint, Workload, accepts};

/// What comes of the calls, and why.
type Failure = (Consequence, String);

/// The calls of one trust point, across the upgrade.
pub struct Calls<'p, 'a> {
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
    /// `before` is the bundle that the entry inherits, and `after` the one that Helm leaves.
    pub fn new(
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

    /// The worst failure, which is a consequence of the upgrade unless it is there already.
    pub fn report(&self) -> Option<Finding> {
        let failures = if self.after.is_empty() {
            vec![self.without_a_ca()]
        } else {
            vec![
                self.of_pods_left_behind(),
                self.of_dropped_cas(),
                self.of_running_pods(),
                self.of_new_pods(),
                self.of_name(),
            ]
        };
        let (consequence, cause) = failures.into_iter().flatten().max_by_key(|it| it.0)?;
        let (point, address) = (self.point, self.point.backend.address);
        let is_new = !self.changes_nothing() && !self.fail_already();
        Some(match consequence {
            Consequence::Unknown if !is_new => return None,
            Consequence::Unknown => RULE
                .on_bundle(point, format!("calls to {address} may fail: {cause}"))
                .at_most(Severity::Warning)
                .causes(consequence),
            _ if !is_new => {
                RULE.on_bundle(point, format!("calls to {address} still fail: {cause}"))
            }
            _ => RULE
                .on_bundle(point, format!("calls to {address} fail: {cause}"))
                .causes(consequence),
        })
    }

    /// The CAs of this very entry today, if the API server calls the same backend through it.
    fn trusted_now(&self) -> Option<&[Certificate]> {
        let live = self.point.live_bundle()?;
        let is_called = live.site.is_ever_called() && !live.site.is_insecure();
        (is_called && live.site.address() == self.point.backend.address)
            .then_some(&live.bundle.certificates)
    }

    /// Whether the bundle loses no CA, and the pods and the Secrets that they mount stay the same.
    fn changes_nothing(&self) -> bool {
        let (context, backend) = (self.context, &self.point.backend);
        let keeps_pods = self.running.len() == backend.workloads.len()
            && !backend.workloads.iter().any(|it| restarts(context, it));
        let keeps_secret = |name| {
            let namespace = backend.namespace();
            match context.input.find("Secret", namespace, name) {
                Some(secret) if context.is_applied(secret) => {
                    let live = context.live(secret).found();
                    live.is_some_and(|it| apply(context, secret).value["data"] == it.value["data"])
                }
                _ => {
                    context.cluster.get("Secret", namespace, name).is_absent()
                        || !context.is_gone(self.point.site.object, "Secret", namespace, name)
                }
            }
        };
        let keeps_cas = |now: &[Certificate]| now.iter().all(|ca| self.after.contains(ca));
        self.trusted_now().is_some_and(keeps_cas)
            && keeps_pods
            && backend
                .mounts
                .iter()
                .all(|mount| keeps_secret(mount.secret))
    }

    /// Whether the cluster shows that calls fail today.
    fn fail_already(&self) -> bool {
        match (self.trusted_now(), &self.held) {
            (Some([]), _) => !self.point.backend.is_url(),
            (Some(trusted), Some(held)) => {
                !accepts(&held.chain, trusted, self.context.now)
                    && !self.running.is_empty()
                    && self.have_pods_started_since(held.secret.object)
            }
            _ => false,
        }
    }

    fn without_a_ca(&self) -> Option<Failure> {
        let (point, backend) = (self.point, &self.point.backend);
        let had_one = !self.before.bundle.certificates.is_empty();
        let may_be_public = backend.is_url() && point.bundle.state != BundleState::Placeholder;
        if may_be_public && !(had_one && self.before.comparison.is_written) {
            return may_fail("it switches to the system's CAs").filter(|_| had_one);
        }
        if had_one && point.live_certificates().is_empty() {
            return self.until_rewritten(&match point.site.webhook_name() {
                Some(name) => format!("the webhook {name} has no CA yet"),
                None => "it has no CA yet".to_owned(),
            });
        }
        if had_one {
            return self.until_rewritten("the live CA is lost");
        }
        if point.writer.is_none() && point.live_bundle().is_none() {
            return may_fail("nothing in the release supplies a CA");
        }
        if point.writer.is_none() {
            return outage("nothing supplies a CA");
        }
        self.until_written()
    }

    /// Whether the bundle's writer will write it with nobody's help.
    fn will_be_written(&self) -> bool {
        self.point.writer.as_ref().is_some_and(|writer| {
            let is_controller = writer.source == CaSource::Controller;
            writer.is_about_to_run || is_controller && (self.running.is_empty() || self.restarts())
        })
    }

    /// A failure that lasts until the bundle is written again.
    fn until_rewritten(&self, cause: &str) -> Option<Failure> {
        if self.will_be_written() && self.point.has_confirmed_writer() {
            return gap(cause);
        }
        outage(cause)
    }

    /// For an empty bundle that has a writer, and that no call relies on yet.
    fn until_written(&self) -> Option<Failure> {
        if self.will_be_written() {
            return None;
        }
        let is_new = self.point.live_bundle().is_none() && !self.running.is_empty();
        if is_new || is_writer_idle(self.context, self.point) {
            return may_fail("nothing shows that its writer will fill the bundle");
        }
        None
    }

    fn of_new_pods(&self) -> Option<Failure> {
        let Some(serving) = self.point.serving() else {
            return self.of_unseen_certificate();
        };
        let secret = serving.secret.object;
        if let Some(failure) = self.of_secret(serving) {
            return Some(failure);
        }
        if self.accepts(&serving.chain) {
            return None;
        }
        if self.point.has_confirmed_writer() && self.running.is_empty() {
            return self.until_written();
        }
        self.until_rewritten(&format!(
            "the bundle does not accept the certificate in {secret}"
        ))
    }

    /// A certificate that is in the cluster already, and lacks the name that is called from now on.
    fn of_name(&self) -> Option<Failure> {
        let (point, host) = (self.point, &self.point.backend.host);
        let serving = point.serving().or(self.held.as_ref())?;
        let secret = serving.secret.object;
        if secret.origin.is_some()
            || serving.leaf().covers(host)
            || !self.accepts(&serving.chain)
            || self.trusted_now().is_some()
        {
            return None;
        }
        let cause = format!("the certificate in {secret} is not valid for {host}");
        match &point.writer {
            Some(writer) if writer.source == CaSource::CertManager => gap(&cause),
            // Most of them make a certificate only when the Secret is missing.
            Some(_) if self.will_be_written() => may_fail(&cause),
            _ => outage(&cause),
        }
    }

    /// Whether Helm takes away the certificate that the backend is to mount.
    fn of_secret(&self, serving: &Serving<'a>) -> Option<Failure> {
        let (context, secret) = (self.context, serving.secret.object);
        let (namespace, name) = (self.point.backend.namespace(), secret.name());
        if context.is_gone(self.point.site.object, "Secret", namespace, name) {
            return outage(&format!("{secret} is deleted"));
        }
        let rendered = context.input.find("Secret", namespace, name)?;
        if !context.is_applied(rendered) {
            return None;
        }
        let field = Field::of(context, rendered, FieldPath::of("data").key(serving.key));
        let effect = field.effect(field.rendered);
        let is_overwritten = matches!(effect, Effect::Overwritten | Effect::Deleted)
            || rendered.value["stringData"].get(serving.key).is_some();
        if secret.origin.is_none() && is_overwritten {
            return outage(&format!("{secret} loses its certificate"));
        }
        None
    }

    /// A certificate that caulk cannot see stays valid as long as nothing replaces it.
    fn of_unseen_certificate(&self) -> Option<Failure> {
        let backend = &self.point.backend;
        if self.before.bundle.certificates.is_empty() {
            if self.point.writer.is_some() {
                return self.until_written();
            }
            return may_fail("caulk cannot see the backend's certificate");
        }
        if let Some(held) = &self.held {
            let secret = held.secret.object;
            return may_fail(&format!("caulk cannot see what replaces {secret}"));
        }
        if self.point.source == CaSource::Controller
            && self.point.has_confirmed_writer()
            && backend.mounts.is_empty()
            && backend.named_secrets().is_empty()
            && self.restarts()
        {
            return may_fail("each new pod may bring a CA of its own, which old pods do not serve");
        }
        let mounted = backend.live_mounts();
        let new = backend.outside_mounts().find(|mount| {
            mount.looks_like_tls() && !mounted.iter().any(|old| old.secret == mount.secret)
        })?;
        may_fail(&format!(
            "caulk cannot see the certificate in Secret/{}",
            new.secret
        ))
    }

    fn of_running_pods(&self) -> Option<Failure> {
        let held = self.held.as_ref()?;
        if self.accepts(&held.chain) {
            return None;
        }
        if !self.restarts() {
            return outage("its pods go on serving a certificate that the bundle does not accept");
        }
        let works_now = accepts(
            &held.chain,
            &self.before.bundle.certificates,
            self.context.now,
        );
        if !works_now {
            return None;
        }
        let secret = held.secret.object;
        if self.running.iter().any(is_under_way) && self.has_only_older_pods_ready(secret) {
            return may_fail(&format!(
                "its ready pods are older than {secret}, and may not have loaded it"
            ));
        }
        gap("the old CA is removed before the rollout has replaced the pods")
    }

    /// Pods may serve an older certificate than the one in their Secret.
    fn of_dropped_cas(&self) -> Option<Failure> {
        let (context, comparison) = (self.context, &self.before.comparison);
        let mut doubt = None;
        for authority in &self.before.bundle.certificates {
            if authority.is_expired(context.now) || self.after.contains(authority) {
                continue;
            }
            if let Some(record) = comparison.old.iter().find(|record| record.is(authority)) {
                if !Rollouts::of(context, &self.point.backend).have_moved_on_from(context, record) {
                    return gap("a CA is removed that some pods still need");
                }
            } else if let Some(held) = &self.held {
                if !held.is_signed_by(std::slice::from_ref(authority))
                    && !self.have_pods_started_since(held.secret.object)
                {
                    doubt = may_fail("a CA is removed whose certificate pods may still serve");
                }
            } else if comparison.is_written {
                return self.until_rewritten("the CA that was set at run time is lost");
            } else {
                doubt = may_fail("a CA is removed, and caulk cannot see the served certificate");
            }
        }
        doubt
    }

    /// Pods that an earlier upgrade has left with the certificate before last.
    fn of_pods_left_behind(&self) -> Option<Failure> {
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
                return may_fail("its pods may still serve an earlier revision's certificate");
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

    fn has_only_older_pods_ready(&self, secret: &Object) -> bool {
        let mut running = self.running.iter();
        running.all(|live| are_ready_pods_older(self.context, live, secret))
    }

    fn have_pods_started_since(&self, secret: &'a Object) -> bool {
        let mut running = self.running.iter();
        running.all(|live| have_pods_started_since(self.context, live, [secret].into_iter()))
    }
}

fn outage(cause: &str) -> Option<Failure> {
    Some((Consequence::Outage, cause.to_owned()))
}

fn gap(cause: &str) -> Option<Failure> {
    Some((Consequence::Gap, cause.to_owned()))
}

fn may_fail(cause: &str) -> Option<Failure> {
    Some((Consequence::Unknown, cause.to_owned()))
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
