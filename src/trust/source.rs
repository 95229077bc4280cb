//! Where a trust point's CA really comes from. The first row that matches decides.

use super::writer::Writers;
use super::{TrustPoint, injection};
use crate::context::{CaSource, Context};
use crate::pki::{self, BundleState};

type Evidence = Option<(CaSource, String)>;

struct Classifier<'w, 'a> {
    context: Context<'a>,
    writers: &'w Writers<'a>,
}

/// The source of a point's CA, and the evidence for it.
pub(super) fn classify<'a>(
    context: Context<'a>,
    writers: &Writers<'a>,
    point: &TrustPoint<'a>,
) -> (CaSource, String) {
    let rows = [
        Classifier::configured,
        Classifier::api_server,
        Classifier::verified_secret,
        Classifier::hidden_hook,
        Classifier::injector,
        Classifier::insecure,
        Classifier::live_writer,
        Classifier::external,
        Classifier::rights_holder,
        Classifier::failed_secret,
        Classifier::system_roots,
    ];
    let classifier = Classifier { context, writers };
    let verdict = rows.iter().find_map(|row| row(&classifier, point));
    verdict.unwrap_or_else(|| {
        (
            CaSource::None,
            "no Secret, injector or writer was found".into(),
        )
    })
}

impl<'a> Classifier<'_, 'a> {
    fn configured(&self, point: &TrustPoint<'a>) -> Evidence {
        Some((
            self.context.hint_for(point.site.object)?.source?,
            "the configuration says so".into(),
        ))
    }

    fn api_server(&self, point: &TrustPoint<'a>) -> Evidence {
        point.backend.is_api_server().then(|| {
            (
                CaSource::ApiServer,
                "the API server calls itself, and needs no bundle".into(),
            )
        })
    }

    fn verified_secret(&self, point: &TrustPoint<'a>) -> Evidence {
        let serving = point.rendered.as_ref()?;
        pki::verify(&serving.chain, &point.bundle.certificates, self.context.now).ok()?;
        Some((
            CaSource::Secret,
            format!("the bundle verifies the certificate in {}", serving.place()),
        ))
    }

    /// A CA made a moment ago has its pair somewhere, whoever wrote the bundle before.
    fn hidden_hook(&self, point: &TrustPoint<'a>) -> Evidence {
        if !self.context.operation.hides_hooks || !point.has_fresh_bundle() {
            return None;
        }
        let outside = point.backend.outside_source()?;
        Some((
            CaSource::External,
            format!("this render made the CA, and {outside} may be a hook that Helm 3 hides"),
        ))
    }

    fn injector(&self, point: &TrustPoint<'a>) -> Evidence {
        let request = injection::requested(point.site.object)?;
        Some((request.source, request.to_string()))
    }

    fn insecure(&self, point: &TrustPoint<'a>) -> Evidence {
        point
            .site
            .is_insecure()
            .then(|| (CaSource::Insecure, "insecureSkipTLSVerify is true".into()))
    }

    fn live_writer(&self, point: &TrustPoint<'a>) -> Evidence {
        let writer = point.active_writer()?;
        Some((
            CaSource::Controller,
            format!("the field manager {:?} owns the live bundle", writer.name),
        ))
    }

    fn external(&self, point: &TrustPoint<'a>) -> Evidence {
        if self.context.checks_live_objects() {
            return self.observed(point);
        }
        let mut certificates = point.bundle.intended.iter();
        if point.rendered.is_some() || certificates.all(|one| one.is_expired(self.context.now)) {
            return None;
        }
        if point.backend.is_url() {
            return Some((CaSource::External, "the backend is a URL".into()));
        }
        let outside = point.backend.outside_source()?;
        let evidence =
            format!("the backend gets its certificate from {outside}, outside the input");
        Some((CaSource::External, evidence))
    }

    /// In a cluster nothing is outside the input, so what counts is where the certificate was seen.
    fn observed(&self, point: &TrustPoint<'a>) -> Evidence {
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

    fn rights_holder(&self, point: &TrustPoint<'a>) -> Evidence {
        let writer = self.writers.rights_holder(point)?;
        Some((writer.source, writer.evidence))
    }

    fn failed_secret(&self, point: &TrustPoint<'a>) -> Evidence {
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

    fn system_roots(&self, point: &TrustPoint<'a>) -> Evidence {
        let has_no_bundle = matches!(point.bundle.state, BundleState::Absent | BundleState::Empty);
        (point.backend.is_url() && has_no_bundle).then(|| {
            (
                CaSource::SystemRoots,
                "a URL without a bundle uses the system's roots".into(),
            )
        })
    }
}
