//! Who may write a bundle at run time, and how sure that is.

use std::cell::RefCell;
use std::collections::HashMap;

use super::injection::{self, Injection};
use super::rights::{Claim, Rights, Standing};
use super::{Backend, TrustPoint, Workload};
use crate::context::{CaSource, Context};
use crate::manifest::{Fields, Inventory};

const OPENSHIFT_SERVING_SECRET: [&str; 2] = [
    "service.beta.openshift.io/serving-cert-secret-name",
    "service.alpha.openshift.io/serving-cert-secret-name",
];

#[derive(Clone)]
pub struct Writer<'a> {
    pub source: CaSource,
    pub evidence: String,
    /// The Job or controller, when it is known by its rights.
    pub workload: Option<Workload<'a>>,
    /// Only a firm writer justifies taking an unexpired certificate out of a bundle.
    pub is_confirmed: bool,
    /// An injector, or a hook of this operation: it will fill a new entry unprompted.
    pub is_about_to_run: bool,
}

pub(super) struct Writers<'a> {
    context: Context<'a>,
    /// For the input, and for each last manifest that is asked about.
    rights: RefCell<HashMap<*const Inventory, Rights<'a>>>,
}

impl<'a> Writers<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            context,
            rights: RefCell::default(),
        }
    }

    /// The first firm sign of a writer, else the first weak one.
    pub fn strongest(&self, point: &TrustPoint<'a>) -> Option<Writer<'a>> {
        if self
            .context
            .hint_for(point.site.object)
            .is_some_and(|hint| hint.source.is_some())
        {
            return self.configured(point);
        }
        let mut suspected = None;
        for sign in [
            Self::injector,
            Self::rights_holder,
            Self::live_manager,
            Self::hidden_hook,
        ] {
            match sign(self, point) {
                Some(writer) if writer.is_confirmed => return Some(writer),
                writer => suspected = suspected.or(writer),
            }
        }
        suspected
    }

    fn configured(&self, point: &TrustPoint<'a>) -> Option<Writer<'a>> {
        let source = self.context.hint_for(point.site.object)?.source?;
        source.is_writer().then(|| Writer {
            source,
            workload: None,
            evidence: "the configuration says so".into(),
            is_confirmed: true,
            is_about_to_run: matches!(source, CaSource::CertManager | CaSource::Openshift),
        })
    }

    fn injector(&self, point: &TrustPoint<'a>) -> Option<Writer<'a>> {
        let request = injection::requested(point.site.object)?;
        let is_confirmed = self.is_mounted(&request, &point.backend);
        Some(Writer {
            source: request.source,
            workload: None,
            evidence: request.to_string(),
            is_confirmed,
            is_about_to_run: is_confirmed,
        })
    }

    /// Whether the CA that is asked for is in sight, and is that of a Secret which the backend
    /// mounts.
    fn is_mounted(&self, request: &Injection, backend: &Backend<'a>) -> bool {
        if request.source == CaSource::Openshift {
            let Some(service) = backend.service.found() else {
                return false;
            };
            let mut secrets = OPENSHIFT_SERVING_SECRET
                .iter()
                .filter_map(|key| service.annotation(key));
            return secrets.any(|secret| backend.mounts_secret(secret));
        }
        let Some((namespace, name)) = injection::reference(request.value) else {
            return false;
        };
        if backend.namespace() != Some(namespace) || backend.mounts.is_empty() {
            return false;
        }
        if request.annotation == injection::FROM_SECRET {
            return backend.mounts_secret(name) && self.is_secret_in_sight(namespace, name);
        }
        let certificate = self
            .context
            .find("Certificate", Some(namespace), name)
            .found();
        certificate
            .is_some_and(|found| backend.mounts_secret(found.value["spec"]["secretName"].text()))
    }

    fn is_secret_in_sight(&self, namespace: &str, name: &str) -> bool {
        let mut certificates = self.context.input.of_kind("Certificate");
        certificates.any(|certificate| certificate.value["spec"]["secretName"] == name)
            || self
                .context
                .find("Secret", Some(namespace), name)
                .found()
                .is_some()
    }

    pub fn rights_holder(&self, point: &TrustPoint<'a>) -> Option<Writer<'a>> {
        let context = self.context;
        let manifests = if context.checks_live_objects() {
            context.last_manifest(point.site.object).found()?
        } else {
            context.input
        };
        let claim = self.claim_in(manifests, point)?;
        let will_run =
            claim.standing == Standing::PatchJob && context.is_applied(claim.workload.object);
        let signs_its_own =
            claim.standing == Standing::Backend && !point.backend.may_be_handed_a_certificate();
        Some(Writer {
            is_confirmed: will_run || signs_its_own,
            is_about_to_run: will_run && claim.workload.object.is_hook(),
            ..Writer::suspected(&claim)
        })
    }

    fn live_manager(&self, point: &TrustPoint<'a>) -> Option<Writer<'a>> {
        Some(Writer {
            source: CaSource::Controller,
            workload: None,
            evidence: format!(
                "the field manager {:?} owns the live bundle",
                point.active_writer()?.name
            ),
            is_confirmed: false,
            is_about_to_run: false,
        })
    }

    /// Helm 3 hides this revision's hooks, but the last one's are on record.
    fn hidden_hook(&self, point: &TrustPoint<'a>) -> Option<Writer<'a>> {
        let context = self.context;
        if !context.operation.hides_hooks {
            return None;
        }
        let claim = self.claim_in(&context.release(point.site.object).found()?.objects, point)?;
        let job = claim.workload.object;
        job.is_hook().then(|| Writer {
            is_about_to_run: claim.standing == Standing::PatchJob && context.is_applied(job),
            ..Writer::suspected(&claim)
        })
    }

    fn claim_in(&self, manifests: &'a Inventory, point: &TrustPoint<'a>) -> Option<Claim<'a>> {
        let mut rights = self.rights.borrow_mut();
        let rights = rights
            .entry(manifests)
            .or_insert_with(|| Rights::of(manifests));
        rights.claim_on(point.site.object, &point.backend.workloads)
    }
}

impl<'a> Writer<'a> {
    fn suspected(claim: &Claim<'a>) -> Self {
        Self {
            workload: Some(claim.workload.clone()),
            source: if claim.workload.is_job() {
                CaSource::Job
            } else {
                CaSource::Controller
            },
            evidence: format!(
                "{} may update it through ClusterRole/{}",
                claim.workload.object, claim.role
            ),
            is_confirmed: false,
            is_about_to_run: false,
        }
    }
}
