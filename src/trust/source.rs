//! Where a trust point's CA really comes from. The first condition that holds decides.

use super::writer::Writers;
use super::{TrustPoint, injection};
use crate::context::{CaSource, Context};
use crate::pki::{self, BundleState};

/// The source of a point's CA, and the evidence for it.
pub(super) fn classify<'a>(
    context: Context<'a>,
    writers: &Writers<'a>,
    point: &TrustPoint<'a>,
) -> (CaSource, String) {
    let (site, backend, bundle) = (&point.site, &point.backend, &point.bundle);
    if let Some(source) = context.hint_for(site.object).and_then(|hint| hint.source) {
        return (source, "the configuration says so".into());
    }
    if backend.is_api_server() {
        let evidence = "the API server calls itself, and needs no bundle";
        return (CaSource::ApiServer, evidence.into());
    }
    if let Some(serving) = &point.rendered
        && pki::verify(&serving.chain, &bundle.certificates, context.now).is_ok()
    {
        let evidence = format!("the bundle verifies the certificate in {}", serving.place());
        return (CaSource::Secret, evidence);
    }
    // A CA that this render made has a serving certificate somewhere, whoever wrote the old bundle.
    if context.operation.hides_hooks
        && point.has_fresh_bundle()
        && let Some(outside) = backend.outside_source()
    {
        let evidence =
            format!("this render made the CA, and {outside} may be a hook that Helm 3 hides");
        return (CaSource::External, evidence);
    }
    if let Some(request) = injection::requested(site.object) {
        return (request.source, request.to_string());
    }
    if site.is_insecure() {
        return (CaSource::Insecure, "insecureSkipTLSVerify is true".into());
    }
    if let Some(writer) = writers.live_manager(point) {
        return (writer.source, writer.evidence);
    }
    let is_live = context.checks_live_objects();
    let found = if is_live {
        observed(point)
    } else {
        outside_the_input(context, point)
    };
    if let Some(found) = found {
        return found;
    }
    if let Some(writer) = writers.permitted_by_rbac(point) {
        return (writer.source, writer.evidence);
    }
    let unverified = if is_live {
        point.serving()
    } else {
        point.rendered.as_ref()
    };
    if let Some(serving) = unverified {
        let evidence = format!("the backend serves the certificate in {}", serving.place());
        return (CaSource::Secret, evidence);
    }
    if backend.is_url() && matches!(bundle.state, BundleState::Absent | BundleState::Empty) {
        let evidence = "a URL without a bundle uses the system's roots";
        return (CaSource::SystemRoots, evidence.into());
    }
    let evidence = "no Secret, injector or writer was found";
    (CaSource::None, evidence.into())
}

/// The source of an unexpired bundle whose serving certificate is not in the input.
fn outside_the_input(context: Context, point: &TrustPoint) -> Option<(CaSource, String)> {
    let mut certificates = point.bundle.intended.iter();
    if point.rendered.is_some() || certificates.all(|one| one.is_expired(context.now)) {
        return None;
    }
    if point.backend.is_url() {
        return Some((CaSource::External, "the backend is a URL".into()));
    }
    let outside = point.backend.outside_source()?;
    let evidence = format!("the backend gets its certificate from {outside}, outside the input");
    Some((CaSource::External, evidence))
}

/// The source of a live bundle, by where a certificate that it verifies was seen.
fn observed(point: &TrustPoint) -> Option<(CaSource, String)> {
    if point.backend.is_url() && !point.bundle.certificates.is_empty() {
        return Some((CaSource::External, "the backend is a URL".into()));
    }
    let mut observations = point.observations().iter();
    let verified = observations.rfind(|observation| observation.verdict.is_ok())?;
    let source = if verified.is_secret {
        CaSource::Secret
    } else {
        CaSource::External
    };
    let evidence = format!(
        "the bundle verifies the certificate from {}",
        verified.place
    );
    Some((source, evidence))
}
