use jiff::SignedDuration;

use super::finding::date;
use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::trust::{CaSource, Context, Graph, TrustPoint};

const NOTICE: SignedDuration = SignedDuration::from_hours(30 * 24);

pub static RULE: Rule = Rule {
    name: "cert-expiring",
    level: Severity::Warning,
    summary: "A certificate expires within 30 days, and nothing will renew it",
    explanation: "\
A certificate in the chain has under 30 days left, and no injector or controller looks after it. Certificates that \
a chart generates are renewed only by an upgrade.

Upgrade the release, or replace the certificate and its CA.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    part: Part::Certificate,
    impact: Impact::Later,
    quotes_value: true,
    check: |graph: &Graph| graph.points.iter().filter_map(|point| report(graph.context, point)).collect(),
};

fn report(context: Context, point: &TrustPoint) -> Option<Finding> {
    let is_managed = || {
        point.serving().is_some_and(|serving| {
            serving
                .secret
                .object
                .annotation("cert-manager.io/certificate-name")
                .is_some()
        })
    };
    let is_renewed = point.source.is_writer()
        && (point.source != CaSource::Job || !context.checks_live_objects());
    if is_renewed || point.is_regenerated() {
        return None;
    }
    let soonest = match point.decisive_observations() {
        [] => point
            .bundle
            .certificates
            .iter()
            .max_by_key(|certificate| certificate.not_after),
        observations => {
            // cert-manager renews the leaf, but not the copy of its CA in the bundle.
            let paths = observations
                .iter()
                .filter_map(|observation| observation.verdict.as_ref().ok());
            paths
                .flat_map(|path| &path[if is_managed() { path.len() - 1 } else { 0 }..])
                .min_by_key(|certificate| certificate.not_after)
        }
    };
    let certificate = soonest.filter(|certificate| {
        !certificate.is_expired(context.now) && certificate.remaining(context.now) < NOTICE
    })?;
    let message = format!(
        "a certificate in the chain expires on {}, and nothing will renew it",
        date(certificate.not_after)
    );
    Some(
        RULE.on_bundle(point, message)
            .showing("expiring", [certificate])
            .help("Replace it before then. If the chart generates it, upgrade the release."),
    )
}
