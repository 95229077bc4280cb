//! `doctor --fix`: sets a live bundle to the CA in the backend's own Secret.

use super::{Change, Repairs, is_opted_out};
use crate::pki::{Bundle, BundleState, Certificate};
use crate::trust::{Graph, TrustPoint};

/// The changes to the live bundles that are malformed, or refuse their backend's certificate.
pub fn repairs(graph: &Graph) -> Repairs {
    let mut repairs = Repairs::default();
    for point in &graph.points {
        if !is_opted_out(point.site.object)
            && !point.backend.is_url()
            && needs_repair(point)
            && (point.site.webhook.is_none() || point.abandoned_by().is_none())
        {
            repairs.changes.extend(repair(point));
        }
    }
    repairs
}

fn needs_repair(point: &TrustPoint) -> bool {
    let mut observations = point.decisive_observations().iter();
    observations.any(|it| it.verdict.is_err() || point.bundle.state != BundleState::Pem)
}

/// Sets a bundle that verifies every pod and the Secret. A CA seen only in a handshake is never
/// used: whoever answers there could have sent it.
fn repair(point: &TrustPoint) -> Option<Change> {
    let mut bundle: Vec<Certificate> = Vec::new();
    for observation in point.decisive_observations() {
        let authority = match &observation.verdict {
            Ok(path) => path.last()?.clone(),
            Err(_) => point.stored_authority(&observation.chain)?,
        };
        if !bundle.contains(&authority) {
            bundle.push(authority);
        }
    }
    let (before, after) = (describe(&point.bundle.intended), describe(&bundle));
    Some(Change::set(
        point.site.object,
        point.site.bundle_path(),
        Bundle::encode(&bundle),
        format!("set caBundle from {before} to {after}"),
    ))
}

fn describe(certificates: &[Certificate]) -> String {
    if certificates.is_empty() {
        return "no certificate".into();
    }
    let mut names = Vec::new();
    for certificate in certificates {
        let (subject, digest) = (&certificate.subject, certificate.fingerprint());
        names.push(format!("{subject} (SHA-256 {digest:.16})"));
    }
    names.join(" and ")
}
