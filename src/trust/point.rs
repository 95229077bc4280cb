//! One trust point, with everything that is known about its chain.

use std::cell::OnceCell;
use std::rc::Rc;

use serde_json::Value;

use super::resolver::Resolver;
use super::serving::authority_for;
use super::{Backend, Serving, Site, TlsSecret, Writer, accepts, injection};
use crate::apply::{LiveField, Manager, guard};
use crate::cluster::Seen;
use crate::context::{CaSource, Context};
use crate::helm;
use crate::manifest::Object;
use crate::pki::{self, Bundle, Certificate, Refusal};

/// A webhook, conversion webhook or APIService, with its CA bundle and its backend.
pub struct TrustPoint<'a> {
    pub site: Site<'a>,
    pub bundle: Bundle,
    pub backend: Rc<Backend<'a>>,
    pub source: CaSource,
    pub evidence: String,
    /// What is likeliest to set the bundle at run time. `None` when live objects are checked.
    pub writer: Option<Writer<'a>>,
    /// The serving certificate in the input.
    pub rendered: Option<Serving<'a>>,
    pub live: Seen<LiveBundle<'a>>,
    context: Context<'a>,
    serving: OnceCell<Option<Serving<'a>>>,
    observations: OnceCell<Vec<Observation>>,
}

/// The trust point as it is in the cluster.
pub struct LiveBundle<'a> {
    pub site: Site<'a>,
    pub field: LiveField<'a>,
    pub bundle: Bundle,
}

/// A serving certificate, judged by the trust point's bundle.
pub struct Observation {
    pub place: String,
    /// Seen in a Secret, and not in a handshake.
    pub is_secret: bool,
    pub chain: Vec<Certificate>,
    pub verdict: Result<Vec<Certificate>, Refusal>,
}

impl<'a> TrustPoint<'a> {
    /// Reads the rendered and live bundles. The caller fills in `source`, `evidence` and `writer`.
    pub(super) fn new(
        context: Context<'a>,
        site: Site<'a>,
        backend: Rc<Backend<'a>>,
        resolver: &Resolver<'a>,
    ) -> Self {
        let bundle = site.bundle();
        let live = context.live(site.object).and_then(|object| {
            let rendered = site
                .bundle_field()
                .filter(|_| !context.checks_live_objects());
            let site = if context.checks_live_objects() {
                site.clone()
            } else {
                site.counterpart(object)?
            };
            Some(LiveBundle {
                field: guard::live_field(context, object, &site.bundle_path(), rendered),
                bundle: site.bundle(),
                site,
            })
        });
        let rendered = resolver.rendered_serving(&backend, &bundle.intended);
        Self {
            site,
            bundle,
            backend,
            source: CaSource::None,
            evidence: String::new(),
            writer: None,
            rendered,
            live,
            context,
            serving: OnceCell::new(),
            observations: OnceCell::new(),
        }
    }

    /// The bundle in the cluster, if it was found.
    pub fn live_bundle(&self) -> Option<&LiveBundle<'a>> {
        match &self.live {
            Seen::Found(live) => Some(live),
            _ => None,
        }
    }

    /// The certificates in the live bundle; none if it was not found.
    pub fn live_certificates(&self) -> &[Certificate] {
        self.live_bundle()
            .map_or(&[], |live| &live.bundle.certificates)
    }

    /// The `caBundle` field in the release's last manifest.
    pub fn last_field(&self) -> Seen<&'a Value> {
        self.context
            .last(self.site.object)
            .and_then(|last| self.site.counterpart(last)?.bundle_field())
    }

    /// The release that has left this live object behind: it has no record, and the Service is another's.
    pub fn abandoned_by(&self) -> Option<(&'a str, &'a str)> {
        let (object, cluster) = (self.site.object, self.context.cluster);
        let own = helm::release_of(object).filter(|_| self.context.checks_live_objects())?;
        let has_another_service = helm::release_of(self.backend.service.found()?) != Some(own);
        // Flux may keep its records in another namespace.
        (has_another_service && !object.is_from_flux() && cluster.release(own.0, own.1).is_absent())
            .then_some(own)
    }

    /// Whether the API server ever dials the backend over the network.
    pub fn is_called(&self) -> bool {
        self.site.is_ever_called() && !self.backend.is_api_server()
    }

    /// Whether the API server dials the backend, and checks its certificate against the bundle.
    pub fn is_verified(&self) -> bool {
        self.is_called() && !self.site.is_insecure()
    }

    /// Whether something is known, and not just suspected, to write the bundle at run time.
    pub fn has_confirmed_writer(&self) -> bool {
        self.writer
            .as_ref()
            .is_some_and(|writer| writer.is_confirmed)
    }

    /// The field manager of the live bundle, unless it is an injector that is being turned off.
    pub fn active_writer(&self) -> Option<&Manager<'a>> {
        let live = self.live_bundle()?;
        let writer = live.field.writer()?;
        if injection::is_injector(writer.name) && self.drops_injection(live.site.object) {
            return None;
        }
        Some(writer)
    }

    /// Whether no injection annotation will be left after the upgrade. Helm removes one only if the
    /// chart previously rendered it.
    fn drops_injection(&self, live: &Object) -> bool {
        if injection::requested(self.site.object).is_some() {
            return false;
        }
        if injection::requested(live).is_none() {
            return true;
        }
        let last = self.context.last(self.site.object).found();
        last.and_then(injection::requested).is_some()
    }

    /// The certificate that the backend will mount: rendered, else live.
    pub fn serving(&self) -> Option<&Serving<'a>> {
        self.serving.get_or_init(|| self.find_serving()).as_ref()
    }

    fn find_serving(&self) -> Option<Serving<'a>> {
        if let Some(rendered) = &self.rendered
            && self.context.is_applied(rendered.secret.object)
        {
            return self
                .outside_alternative_to(rendered)
                .or_else(|| Some(rendered.clone()));
        }
        if let Some(mounted) = self.mounted_live() {
            return Some(mounted);
        }
        if self.searches_nearby()
            && let Some(discovered) = self.backend.discovered()
        {
            return Some(discovered);
        }
        self.rendered.clone()
    }

    /// A certificate from outside the input that the bundle signed, when it did not sign
    /// `rendered`, which is then for something else, such as metrics.
    fn outside_alternative_to(&self, rendered: &Serving) -> Option<Serving<'a>> {
        let bundle = &self.bundle.intended;
        if bundle.is_empty() || rendered.is_signed_by(bundle) {
            return None;
        }
        let outside: Vec<_> = self.backend.outside_mounts().copied().collect();
        self.backend
            .candidates_behind(&outside)
            .into_iter()
            .find(|candidate| candidate.is_signed_by(bundle))
    }

    fn mounted_live(&self) -> Option<Serving<'a>> {
        let (candidates, host) = (self.backend.live_candidates(), &self.backend.host);
        let known = [&self.bundle.intended, self.live_certificates()].concat();
        if let Some(picked) = Serving::pick(candidates, host, &known) {
            return Some(picked.clone());
        }
        // A certificate for another host name counts only when the pod mounts no other Secret.
        candidates
            .first()
            .filter(|only| self.backend.mounts.len() == 1 && only.was_meant_for(host))
            .cloned()
    }

    /// Whether to look for Secrets that the backend does not mount. That costs requests, so it is
    /// done only when handshakes have not shown that the bundle works.
    pub fn searches_nearby(&self) -> bool {
        if !self.context.checks_live_objects() {
            return false;
        }
        let (backend, replicas) = (&self.backend, self.backend.replicas());
        let all_verify = !replicas.is_empty()
            && replicas.iter().all(|replica| {
                replica.served.is_pending()
                    || replica.chain().is_some_and(|chain| {
                        pki::verify(chain, &self.bundle.certificates, self.context.now).is_ok()
                    })
            });
        let backend_exists = !backend.workloads.is_empty()
            || replicas.iter().any(|replica| replica.chain().is_some())
            || backend.is_down();
        let mut mounts = backend.mounts.iter();
        !all_verify && backend_exists && mounts.all(|mount| backend.live_secret(mount).is_known())
    }

    /// The certificate from each handshake, then the one in the Secret, each with its verdict.
    pub fn observations(&self) -> &[Observation] {
        self.observations.get_or_init(|| {
            let mut observations = Vec::new();
            for replica in self.backend.replicas() {
                if let Some(chain) = replica.chain() {
                    observations.push(self.observe(replica.name.clone(), false, chain));
                }
            }
            if let Some(serving) = self.serving() {
                observations.push(self.observe(serving.place(), true, &serving.chain));
            }
            observations
        })
    }

    fn observe(&self, place: String, is_secret: bool, chain: &[Certificate]) -> Observation {
        let verdict = pki::verify(chain, &self.bundle.intended, self.context.now);
        Observation {
            place,
            is_secret,
            chain: chain.to_vec(),
            verdict,
        }
    }

    /// The observations that decide whether calls succeed. There are none for a rendered bundle
    /// that a writer will replace.
    pub fn decisive_observations(&self) -> &[Observation] {
        let is_overwritten = self.source.is_writer() && !self.context.checks_live_objects();
        if is_overwritten || !self.is_verified() {
            &[]
        } else {
            self.observations()
        }
    }

    /// Whether the bundle, as it stands, verifies the certificate that the backend will mount.
    pub fn verifies_serving(&self) -> bool {
        self.is_served_under(&self.bundle.certificates)
    }

    /// Whether the live bundle verifies the certificate that the backend will mount.
    pub fn live_bundle_verifies_serving(&self) -> bool {
        self.is_served_under(self.live_certificates())
    }

    /// Whether `roots` verify the certificate that the backend will mount.
    pub fn is_served_under(&self, roots: &[Certificate]) -> bool {
        !roots.is_empty()
            && self
                .serving()
                .is_some_and(|serving| accepts(&serving.chain, roots, self.context.now))
    }

    /// Whether this very render made a CA in the bundle.
    pub fn has_fresh_bundle(&self) -> bool {
        self.bundle
            .intended
            .iter()
            .any(|certificate| self.context.is_fresh(certificate))
    }

    /// Whether this very render made both the serving certificate and its CA.
    pub fn is_regenerated(&self) -> bool {
        self.rendered.as_ref().is_some_and(|serving| {
            self.context.is_fresh(serving.leaf())
                && serving
                    .signer(&self.bundle.intended)
                    .is_none_or(|signer| self.context.is_fresh(&signer))
        })
    }

    /// A CA for `chain` from the backend's own Secrets.
    pub fn stored_authority(&self, chain: &[Certificate]) -> Option<Certificate> {
        let (backend, now) = (&self.backend, self.context.now);
        if let Some(serving) = self.serving()
            && let Some(own) = authority_for(chain, serving.secret.certificates(), now)
        {
            return Some(own);
        }
        for mount in &backend.mounts {
            if let Some(secret) = backend.live_secret(mount).found().map(TlsSecret::read)
                && let Some(mounted) = authority_for(chain, secret.certificates(), now)
            {
                return Some(mounted);
            }
        }
        // If a mounted Secret has the serving certificate, a search would read others for nothing.
        if !backend.live_candidates().is_empty() || !self.searches_nearby() {
            return None;
        }
        let nearby = backend.nearby_secrets().iter();
        authority_for(chain, nearby.flat_map(|secret| secret.certificates()), now)
    }
}
