use super::common::each_point;
use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use crate::pki::BundleState;
use crate::trust::{TrustPoint, injection};

pub static RULE: Rule = Rule {
    name: "insecure-api-service",
    level: Severity::Warning,
    summary: "An APIService skips TLS verification",
    explanation: "\
With `insecureSkipTLSVerify: true`, anything that answers at the Service's address is believed, \
and receives requests on behalf of users.

It is an error beside a bundle or an injection annotation, because the API server refuses an \
APIService that has both. Give the backend a certificate, set or inject its CA, and drop the \
field.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    component: Component::Authority,
    impact: Impact::Now,
    quotes_value: true,
    check: |graph| {
        each_point(graph, |_, point| {
            point.site.is_insecure().then(|| report(point))
        })
    },
};

fn report(point: &TrustPoint) -> Finding {
    let path = point.site.config.key("insecureSkipTLSVerify");
    let has_bundle = !matches!(point.bundle.state, BundleState::Absent | BundleState::Empty);
    let rival = if has_bundle {
        "a caBundle"
    } else if injection::requested(point.site.object).is_some() {
        "an injection annotation"
    } else {
        return RULE
            .on_point(point, path, "the API server will not verify this backend")
            .help("Give the backend a certificate, set or inject its CA, and drop this field.");
    };
    let message = format!("insecureSkipTLSVerify is true beside {rival}");
    let finding = RULE
        .on_point(point, path, message)
        .severity(Severity::Error)
        .server_says(
            "spec.insecureSkipTLSVerify: Invalid value: true: \
             may not be true if caBundle is present",
        )
        .help("Drop insecureSkipTLSVerify.");
    if has_bundle {
        finding.causes(Consequence::Refusal)
    } else {
        finding
    }
}
