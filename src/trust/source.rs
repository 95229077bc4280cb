//! Where a trust point's CA really comes from. The first row that matches decides.

use std::cell::RefCell;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::rights::Rights;
use super::{Context, TrustPoint, injection};
use crate::manifest::Inventory;
use crate::pki::{self, BundleState};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CaSource {
    Secret,
    CertManager,
    Openshift,
    Insecure,
    Controller,
    External,
    Job,
    SystemRoots,
    None,
}

impl CaSource {
    /// Whether something sets the bundle at run time.
    pub fn is_writer(self) -> bool {
        matches!(
            self,
            Self::CertManager | Self::Openshift | Self::Controller | Self::Job
        )
    }
}

impl std::fmt::Display for CaSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

type Verdict = Option<(CaSource, String)>;

pub(super) struct Classifier<'a> {
    context: Context<'a>,
    /// For the input, or for each release of a cluster.
    rights: RefCell<HashMap<*const Inventory, Rights<'a>>>,
}

impl<'a> Classifier<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            context,
            rights: RefCell::default(),
        }
    }

    pub fn classify(&self, point: &TrustPoint<'a>) -> (CaSource, String) {
        let rows: [fn(&Self, &TrustPoint<'a>) -> Verdict; 10] = [
            Self::configured,
            Self::verified_secret,
            Self::hidden_hook,
            Self::injector,
            Self::insecure,
            Self::live_writer,
            Self::external,
            Self::rights_holder,
            Self::failed_secret,
            Self::system_roots,
        ];
        rows.iter()
            .find_map(|row| row(self, point))
            .unwrap_or_else(|| {
                (
                    CaSource::None,
                    "no Secret, injector or writer was found".into(),
                )
            })
    }

    fn configured(&self, point: &TrustPoint<'a>) -> Verdict {
        Some((
            self.context.hint_for(point.site.object)?.source?,
            "the configuration says so".into(),
        ))
    }

    fn verified_secret(&self, point: &TrustPoint<'a>) -> Verdict {
        let serving = point.rendered.as_ref()?;
        pki::verify(&serving.chain, &point.bundle.certificates, self.context.now).ok()?;
        Some((
            CaSource::Secret,
            format!("the bundle verifies the certificate in {}", serving.place()),
        ))
    }

    /// A CA made a moment ago has its pair somewhere, whoever wrote the bundle before.
    fn hidden_hook(&self, point: &TrustPoint<'a>) -> Verdict {
        let is_fresh = point
            .bundle
            .certificates
            .iter()
            .any(|certificate| self.context.is_fresh(certificate));
        let outside = point
            .backend
            .outside_source()
            .filter(|_| is_fresh && self.context.operation.hides_hooks)?;
        Some((
            CaSource::External,
            format!("this render made the CA, and {outside} may be a hook that Helm 3 hides"),
        ))
    }

    fn injector(&self, point: &TrustPoint<'a>) -> Verdict {
        let injection = injection::requested(point.site.object)?;
        Some((
            injection.source,
            format!(
                "the annotation {} is {}",
                injection.annotation, injection.value
            ),
        ))
    }

    fn insecure(&self, point: &TrustPoint<'a>) -> Verdict {
        point
            .site
            .is_insecure()
            .then(|| (CaSource::Insecure, "insecureSkipTLSVerify is true".into()))
    }

    fn live_writer(&self, point: &TrustPoint<'a>) -> Verdict {
        let writer = point.active_writer()?;
        Some((
            CaSource::Controller,
            format!("the field manager {:?} owns the live bundle", writer.name),
        ))
    }

    fn external(&self, point: &TrustPoint<'a>) -> Verdict {
        if self.context.checks_live_objects() {
            return self.observed(point);
        }
        if point.rendered.is_some()
            || point
                .bundle
                .intended
                .iter()
                .all(|certificate| certificate.is_expired(self.context.now))
        {
            return None;
        }
        let evidence = match point.backend.outside_source() {
            _ if point.backend.is_url() => "the backend is a URL".to_owned(),
            outside => format!(
                "the backend gets its certificate from {}, outside the input",
                outside?
            ),
        };
        Some((CaSource::External, evidence))
    }

    /// In a cluster nothing is outside the input, so what counts is where the certificate was seen.
    fn observed(&self, point: &TrustPoint<'a>) -> Verdict {
        if point.backend.is_url() && !point.bundle.certificates.is_empty() {
            return Some((CaSource::External, "the backend is a URL".into()));
        }
        let verified = point
            .observations()
            .iter()
            .rfind(|observation| observation.verdict.is_ok())?;
        let source = if verified.is_secret {
            CaSource::Secret
        } else {
            CaSource::External
        };
        Some((
            source,
            format!(
                "the bundle verifies the certificate from {}",
                verified.place
            ),
        ))
    }

    fn rights_holder(&self, point: &TrustPoint<'a>) -> Verdict {
        let (context, object) = (self.context, point.site.object);
        let manifests = if context.checks_live_objects() {
            context.last_manifest(object).found()?
        } else {
            context.input
        };
        let mut rights = self.rights.borrow_mut();
        rights
            .entry(manifests)
            .or_insert_with(|| Rights::of(manifests))
            .writer_of(object, &point.backend.workloads)
    }

    fn failed_secret(&self, point: &TrustPoint<'a>) -> Verdict {
        let serving = if self.context.checks_live_objects() {
            point.serving()
        } else {
            point.rendered.as_ref()
        }?;
        Some((
            CaSource::Secret,
            format!("the backend serves the certificate in {}", serving.place()),
        ))
    }

    fn system_roots(&self, point: &TrustPoint<'a>) -> Verdict {
        let has_no_bundle = matches!(point.bundle.state, BundleState::Absent | BundleState::Empty);
        (point.backend.is_url() && has_no_bundle).then(|| {
            (
                CaSource::SystemRoots,
                "a URL without a bundle uses the system's roots".into(),
            )
        })
    }
}
