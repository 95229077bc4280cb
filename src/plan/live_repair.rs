//! `doctor --fix`: sets a live bundle to the CA in the backend's own Secret.

use super::{Change, Plan, is_opted_out};
use crate::pki::{Bundle, BundleState, Certificate};
use crate::trust::{Graph, TrustPoint};

pub fn plan(graph: &Graph) -> Plan {
    let repairable = graph
        .points
        .iter()
        .filter(|point| !is_opted_out(point.site.object) && !point.backend.is_url());
    Plan {
        changes: repairable.filter_map(repair).collect(),
        ..Plan::default()
    }
}

/// The new bundle must verify every pod and the Secret. A CA seen only in a
/// handshake is never used: whoever answers there could have sent it.
fn repair(point: &TrustPoint) -> Option<Change> {
    let observations = point.decisive_observations();
    if observations.is_empty()
        || point.bundle.state == BundleState::Pem
            && observations
                .iter()
                .all(|observation| observation.verdict.is_ok())
    {
        return None;
    }
    let mut bundle: Vec<Certificate> = Vec::new();
    for observation in observations {
        let authority = match &observation.verdict {
            Ok(path) => path.last()?.clone(),
            Err(_) => point.stored_authority(&observation.chain)?,
        };
        if !bundle.contains(&authority) {
            bundle.push(authority);
        }
    }
    let summary = format!(
        "set caBundle from {} to {}",
        describe(&point.bundle.intended),
        describe(&bundle)
    );
    let change = Change::set(
        point.site.object,
        point.site.bundle_path(),
        Bundle::encode(&bundle),
        summary,
    );
    Some(change)
}

fn describe(certificates: &[Certificate]) -> String {
    let one = |certificate: &Certificate| {
        format!(
            "{} (SHA-256 {:.16})",
            certificate.subject,
            certificate.facts("").sha256
        )
    };
    if certificates.is_empty() {
        "no certificate".into()
    } else {
        certificates
            .iter()
            .map(one)
            .collect::<Vec<_>>()
            .join(" and ")
    }
}
