//! One trust point, with everything that is known about its chain.

use std::cell::OnceCell;
use std::rc::Rc;

use serde_json::Value;

use super::resolver::Resolver;
use super::serving::authority_for;
use super::{
    Backend, CaSource, Context, LiveField, Manager, Mount, Serving, Site, TlsSecret, injection,
};
use crate::cluster::Seen;
use crate::pki::{self, Bundle, Certificate, Refusal};

pub struct TrustPoint<'a> {
    pub site: Site<'a>,
    pub bundle: Bundle,
    pub backend: Rc<Backend<'a>>,
    pub source: CaSource,
    pub evidence: String,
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
    pub(super) fn new(
        context: Context<'a>,
        site: Site<'a>,
        backend: Rc<Backend<'a>>,
        resolver: &Resolver<'a>,
    ) -> Self {
        let bundle = site.bundle();
        let live = context.live(site.object).and_then(|object| {
            let site = if context.checks_live_objects() {
                site.clone()
            } else {
                site.counterpart(object)?
            };
            Some(LiveBundle {
                field: LiveField::read(object, &site.bundle_path()),
                bundle: site.bundle(),
                site,
            })
        });
        let rendered = resolver.rendered_serving(&backend, &bundle.intended);
        let (serving, observations) = (OnceCell::new(), OnceCell::new());
        Self {
            site,
            bundle,
            backend,
            source: CaSource::None,
            evidence: String::new(),
            rendered,
            live,
            context,
            serving,
            observations,
        }
    }

    pub fn live_bundle(&self) -> Option<&LiveBundle<'a>> {
        if let Seen::Found(live) = &self.live {
            Some(live)
        } else {
            None
        }
    }

    pub fn live_certificates(&self) -> &[Certificate] {
        self.live_bundle()
            .map_or(&[], |live| &live.bundle.certificates)
    }

    /// The bundle field in the last manifest.
    pub fn last_field(&self) -> Seen<&'a Value> {
        self.context
            .last(self.site.object)
            .and_then(|last| self.site.counterpart(last)?.bundle_field())
    }

    /// The manager that wrote the live bundle, unless it is an injector whose annotation is going away.
    pub fn active_writer(&self) -> Option<&Manager<'a>> {
        let live = self.live_bundle()?;
        let writer = live.field.writer()?;
        let is_dismissed = || {
            let was_ours = || {
                self.context
                    .last(self.site.object)
                    .found()
                    .and_then(injection::requested)
                    .is_some()
            };
            injection::requested(self.site.object).is_none()
                && (injection::requested(live.site.object).is_none() || was_ours())
        };
        (!injection::is_injector(writer.name) || !is_dismissed()).then_some(writer)
    }

    /// The certificate that the backend will mount: rendered, else live.
    pub fn serving(&self) -> Option<&Serving<'a>> {
        let find = || {
            let applied = self
                .rendered
                .clone()
                .filter(|serving| self.context.is_applied(serving.secret.object));
            applied
                .or_else(|| self.mounted_live())
                .or_else(|| self.searches_nearby().then(|| self.backend.discovered())?)
                .or_else(|| self.rendered.clone())
        };
        self.serving.get_or_init(find).as_ref()
    }

    fn mounted_live(&self) -> Option<Serving<'a>> {
        let candidates = self.backend.live_candidates();
        let known = [&self.bundle.intended, self.live_certificates()].concat();
        let misnamed = || {
            candidates.first().filter(|only| {
                self.backend.mounts.len() == 1 && only.was_meant_for(&self.backend.host)
            })
        };
        Serving::pick(candidates, &self.backend.host, &known)
            .or_else(misnamed)
            .cloned()
    }

    /// Whether to look for Secrets that the backend does not mount. That costs requests, so it needs a reason.
    pub fn searches_nearby(&self) -> bool {
        let (backend, replicas) = (&self.backend, self.backend.replicas());
        let is_fine =
            |chain| pki::verify(chain, &self.bundle.certificates, self.context.now).is_ok();
        let all_is_well = !replicas.is_empty()
            && replicas
                .iter()
                .all(|replica| replica.served.is_pending() || replica.chain().is_some_and(is_fine));
        let is_blocked = |mount: &Mount| !backend.live_secret(mount).is_known();
        let is_there = !backend.workloads.is_empty()
            || replicas.iter().any(|replica| replica.chain().is_some())
            || backend.is_down();
        self.context.checks_live_objects()
            && !all_is_well
            && is_there
            && !backend.mounts.iter().any(is_blocked)
    }

    /// The certificate that running pods were given, which they may serve until they restart.
    pub fn still_served(&self) -> Option<Serving<'a>> {
        let mounted = self.backend.live_mounts();
        let rendered = self
            .rendered
            .iter()
            .map(|serving| Mount::named(serving.secret.object.name()));
        let host = self.live_bundle().map_or_else(
            || self.backend.host.clone(),
            |live| live.site.address().host(),
        );
        let pick = |mounts: &[Mount<'a>]| {
            Serving::pick(
                &self.backend.candidates_behind(mounts),
                &host,
                self.live_certificates(),
            )
            .cloned()
        };
        pick(&mounted).or_else(|| {
            pick(
                &rendered
                    .chain(self.backend.mounts.iter().copied())
                    .collect::<Vec<_>>(),
            )
        })
    }

    /// Each handshake, then the Secret.
    pub fn observations(&self) -> &[Observation] {
        self.observations.get_or_init(|| {
            let observe = |place, is_secret, chain: &[Certificate]| Observation {
                place,
                is_secret,
                chain: chain.to_vec(),
                verdict: pki::verify(chain, &self.bundle.intended, self.context.now),
            };
            let served =
                self.backend.replicas().into_iter().filter_map(|replica| {
                    Some(observe(replica.name.clone(), false, replica.chain()?))
                });
            served
                .chain(
                    self.serving()
                        .map(|serving| observe(serving.place(), true, &serving.chain)),
                )
                .collect()
        })
    }

    /// The observations that decide whether calls succeed. In a manifest, a writer will replace the bundle first.
    pub fn decisive_observations(&self) -> &[Observation] {
        let is_overwritten = self.source.is_writer() && !self.context.checks_live_objects();
        if is_overwritten || self.site.is_insecure() {
            &[]
        } else {
            self.observations()
        }
    }

    /// Whether the bundle, as it stands, verifies the certificate that the backend will mount.
    pub fn verifies_serving(&self) -> bool {
        self.is_served_under(&self.bundle.certificates)
    }

    pub fn live_bundle_verifies_serving(&self) -> bool {
        self.is_served_under(self.live_certificates())
    }

    fn is_served_under(&self, roots: &[Certificate]) -> bool {
        !roots.is_empty()
            && self
                .serving()
                .is_some_and(|serving| pki::verify(&serving.chain, roots, self.context.now).is_ok())
    }

    /// Whether the bundle is what a writer has put in the cluster.
    pub fn is_live_value(&self) -> bool {
        self.live_bundle().is_some_and(|live| {
            live.field.writer().is_some() && self.site.bundle_field() == Some(live.field.value)
        })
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
        let own = self.serving().and_then(|serving| {
            authority_for(chain, serving.secret.certificates(), self.context.now)
        });
        // With the pair in a mounted Secret and no CA beside it, a search would read Secrets for nothing.
        let nearby = || {
            if self.backend.live_candidates().is_empty() && self.searches_nearby() {
                self.backend.nearby_secrets()
            } else {
                &[]
            }
        };
        let mounted = || {
            let secrets = self
                .backend
                .mounts
                .iter()
                .filter_map(|mount| self.backend.live_secret(mount).found());
            secrets
                .map(TlsSecret::read)
                .find_map(|secret| authority_for(chain, secret.certificates(), self.context.now))
        };
        own.or_else(mounted).or_else(|| {
            authority_for(
                chain,
                nearby().iter().flat_map(|secret| secret.certificates()),
                self.context.now,
            )
        })
    }
}
