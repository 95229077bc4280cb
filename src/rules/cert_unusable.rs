use super::common::each_point;
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::pki::Refusal;
use crate::trust::TrustPoint;

pub static RULE: Rule = Rule {
    name: "cert-unusable",
    level: Severity::Error,
    summary: "The chain is complete, but the API server or the backend cannot use it",
    explanation: "\
The API server refuses a chain when an issuer is not a CA or may not sign, a certificate is for \
clients only, a name or path-length constraint is broken, an unknown extension is critical, or a \
signature uses SHA-1. A backend cannot start when its private key is not its certificate's.

Issue the certificate again, from a CA with `CA:true`, for server use, with SHA-256 or better.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    component: Component::Certificate,
    impact: Impact::Now,
    quotes_value: true,
    check: |graph| {
        each_point(graph, |_, point| {
            refused(point).or_else(|| wrong_key(point))
        })
    },
};

fn refused(point: &TrustPoint) -> Option<Finding> {
    for seen in point.decisive_observations() {
        if let Err(Refusal::Unusable {
            certificate,
            reason,
        }) = &seen.verdict
        {
            let message = format!("the API server will refuse the chain from {}", seen.place);
            let finding = RULE
                .on_bundle(point, message)
                .server_says(format!("x509: {reason}"))
                .showing("at fault", [certificate]);
            return Some(finding.help("Issue this certificate again without that restriction."));
        }
    }
    None
}

fn wrong_key(point: &TrustPoint) -> Option<Finding> {
    if !point.decisive_observations().iter().any(|it| it.is_secret) {
        return None;
    }
    let serving = point.serving()?;
    if !serving.secret.has_wrong_key_for(serving.leaf()) {
        return None;
    }
    let message = format!(
        "the private key beside {} is not that certificate's, so the backend cannot serve it",
        serving.place()
    );
    Some(
        RULE.on_bundle(point, message)
            .showing("served", [serving.leaf()])
            .help("Store the certificate and key of one and the same pair."),
    )
}
