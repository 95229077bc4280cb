//! Who may write a bundle at run time, and how sure that is.

use std::cell::RefCell;
use std::collections::HashMap;

use super::injection::{self, Injection};
use super::rights::{Candidate, Relation, Rights};
use super::{Backend, TrustPoint, Workload};
use crate::context::{CaSource, Context};
use crate::manifest::{Fields, Inventory};

const OPENSHIFT_SERVING_SECRET: [&str; 2] = [
    "service.beta.openshift.io/serving-cert-secret-name",
    "service.alpha.openshift.io/serving-cert-secret-name",
];

/// An injector, Job or controller that is confirmed or suspected to write a bundle.
#[derive(Clone)]
pub struct Writer<'a> {
    pub source: CaSource,
    pub evidence: String,
    /// The Job or controller, when it is known by its RBAC permissions.
    pub workload: Option<Workload<'a>>,
    /// Only a confirmed writer justifies taking an unexpired certificate out of a bundle.
    pub is_confirmed: bool,
    /// An injector, or a hook of this operation: it will fill a new entry unprompted.
    pub is_about_to_run: bool,
}

/// Finds the writers of bundles, reading the RBAC of each set of manifests once.
pub(super) struct Writers<'a> {
    context: Context<'a>,
    /// For the input, and for each last manifest that is asked about.
    rights: RefCell<HashMap<*const Inventory, Rights<'a>>>,
}

impl<'a> Writers<'a> {
    /// Reads no RBAC until a writer is asked for.
    pub fn new(context: Context<'a>) -> Self {
        Self {
            context,
            rights: RefCell::default(),
        }
    }

    /// The writer that the configuration names, else the first confirmed, else the first suspected.
    pub fn strongest(&self, point: &TrustPoint<'a>) -> Option<Writer<'a>> {
        if let Some(hint) = self.context.hint_for(point.site.object)
            && let Some(source) = hint.source
        {
            return source.is_writer().then(|| Writer {
                is_confirmed: true,
                is_about_to_run: matches!(source, CaSource::CertManager | CaSource::Openshift),
                ..Writer::suspected(source, "the configuration says so".into())
            });
        }
        let mut suspected = None;
        for sign in [
            Self::injector,
            Self::permitted_by_rbac,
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

    fn injector(&self, point: &TrustPoint<'a>) -> Option<Writer<'a>> {
        let request = injection::requested(point.site.object)?;
        let is_confirmed = self.is_mounted(&request, &point.backend);
        Some(Writer {
            is_confirmed,
            is_about_to_run: is_confirmed,
            ..Writer::suspected(request.source, request.to_string())
        })
    }

    /// Whether the CA to be injected exists, and is that of a Secret which the backend mounts.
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
        let find = |kind| self.context.find(kind, Some(namespace), name).found();
        if request.annotation == injection::FROM_SECRET {
            let mut certificates = self.context.input.of_kind("Certificate");
            return backend.mounts_secret(name)
                && (certificates.any(|it| it.value["spec"]["secretName"] == name)
                    || find("Secret").is_some());
        }
        find("Certificate")
            .is_some_and(|found| backend.mounts_secret(found.value["spec"]["secretName"].text()))
    }

    /// The workload whose RBAC permissions make it the likeliest to update the object.
    pub fn permitted_by_rbac(&self, point: &TrustPoint<'a>) -> Option<Writer<'a>> {
        let context = self.context;
        let manifests = if context.checks_live_objects() {
            context.last_manifest(point.site.object).found()?
        } else {
            context.input
        };
        let candidate = self.candidate_in(manifests, point)?;
        let will_run = candidate.relation == Relation::PatchJob
            && context.is_applied(candidate.workload.object);
        // Rights alone prove nothing: the certificate may be in the image.
        let signs_own_certificate = candidate.relation == Relation::Backend
            && !point.backend.may_be_handed_a_certificate()
            && (candidate.is_told_of_it || point.active_writer().is_some());
        Some(Writer {
            is_confirmed: will_run || signs_own_certificate,
            is_about_to_run: will_run && candidate.workload.object.is_hook(),
            ..Writer::of_candidate(&candidate)
        })
    }

    /// The field manager of the live bundle, as a suspected writer.
    pub fn live_manager(&self, point: &TrustPoint<'a>) -> Option<Writer<'a>> {
        let name = point.active_writer()?.name;
        let evidence = format!("the field manager {name:?} owns the live bundle");
        Some(Writer::suspected(CaSource::Controller, evidence))
    }

    /// A hook of the last revision that may update the object. Helm 3 hides this revision's.
    fn hidden_hook(&self, point: &TrustPoint<'a>) -> Option<Writer<'a>> {
        let context = self.context;
        if !context.operation.hides_hooks {
            return None;
        }
        let candidate =
            self.candidate_in(&context.release(point.site.object).found()?.objects, point)?;
        let job = candidate.workload.object;
        job.is_hook().then(|| Writer {
            is_about_to_run: candidate.relation == Relation::PatchJob && context.is_applied(job),
            ..Writer::of_candidate(&candidate)
        })
    }

    fn candidate_in(
        &self,
        manifests: &'a Inventory,
        point: &TrustPoint<'a>,
    ) -> Option<Candidate<'a>> {
        let mut rights = self.rights.borrow_mut();
        let rights = rights
            .entry(manifests)
            .or_insert_with(|| Rights::of(manifests));
        rights.likeliest_writer(point.site.object, &point.backend.workloads)
    }
}

impl<'a> Writer<'a> {
    fn suspected(source: CaSource, evidence: String) -> Self {
        Self {
            source,
            evidence,
            workload: None,
            is_confirmed: false,
            is_about_to_run: false,
        }
    }

    fn of_candidate(Candidate { workload, role, .. }: &Candidate<'a>) -> Self {
        let source = if workload.is_job() {
            CaSource::Job
        } else {
            CaSource::Controller
        };
        let evidence = format!(
            "{} may update it through ClusterRole/{role}",
            workload.object
        );
        Self {
            workload: Some(workload.clone()),
            ..Self::suspected(source, evidence)
        }
    }
}
