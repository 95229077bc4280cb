mod renewals;

use jiff::SignedDuration;

use super::broken_issuance::live::ISSUED_FOR;
use super::finding::date;
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::context::{CaSource, Context};
use crate::pki::Certificate;
use crate::trust::{Graph, TrustPoint};

const NOTICE: SignedDuration = SignedDuration::from_hours(30 * 24);

pub static RULE: Rule = Rule {
    name: "cert-expiring",
    level: Severity::Warning,
    summary: "A certificate expires within 30 days, and nothing will renew it",
    explanation: "\
A certificate in the chain has under 30 days left, and no injector or controller looks after it. \
Certificates that a chart generates are renewed only by an upgrade.

Upgrade the release, or replace the certificate and its CA.

`caulk doctor` also reports a renewal that has gone wrong: a CA that ends before its certificate \
is due, a pod that still serves what its Secret held before, and a certificate that its issuer \
has left to run out. Each becomes an error as the end draws near.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    component: Component::Certificate,
    impact: Impact::Later,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let mut findings = Vec::new();
    for point in super::common::called_points(graph) {
        let unrenewed = report(graph.context, point);
        if graph.context.checks_live_objects() {
            findings.extend(renewals::renewal(graph.context, point, unrenewed));
        } else {
            findings.extend(unrenewed);
        }
    }
    findings
}

fn report(context: Context, point: &TrustPoint) -> Option<Finding> {
    if is_renewed(context, point) {
        return None;
    }
    let certificate = first_to_end(point)?;
    if certificate.is_expired(context.now) || certificate.remaining(context.now) >= NOTICE {
        return None;
    }
    let message = format!(
        "a certificate in the chain expires on {}, and nothing will renew it",
        date(certificate.not_after)
    );
    let finding = RULE
        .on_bundle(point, message)
        .showing("expiring", [certificate]);
    Some(finding.help("Replace it before then. If the chart generates it, upgrade the release."))
}

fn is_renewed(context: Context, point: &TrustPoint) -> bool {
    match point.source {
        // A Job runs with the deployment that is being checked, and not by itself.
        CaSource::Job => !context.checks_live_objects(),
        source => source.is_writer() || point.is_regenerated(),
    }
}

fn first_to_end<'p>(point: &'p TrustPoint) -> Option<&'p Certificate> {
    let observations = point.decisive_observations();
    if observations.is_empty() {
        let authorities = point.bundle.certificates.iter();
        return authorities.max_by_key(|it| it.not_after);
    }
    let mut unrenewed = Vec::new();
    for path in observations.iter().flat_map(|it| &it.verdict) {
        // cert-manager renews the leaf, but not the copy of its CA in the bundle.
        if is_issued_by_cert_manager(point) {
            unrenewed.extend(path.last());
        } else {
            unrenewed.extend(path);
        }
    }
    unrenewed.into_iter().min_by_key(|it| it.not_after)
}

fn is_issued_by_cert_manager(point: &TrustPoint) -> bool {
    let serving = point.serving();
    serving.is_some_and(|serving| serving.secret.object.annotation(ISSUED_FOR).is_some())
}
