use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::manifest::{FieldPath, Object};
use crate::trust::{Graph, Site};

pub static RULE: Rule = Rule {
    name: "removed-api-version",
    level: Severity::Error,
    summary: "A trust point uses a `v1beta1` API",
    explanation: "\
Kubernetes 1.22 stopped serving the `v1beta1` webhook configurations, CRDs and APIServices. Move to `v1`, where a \
webhook must set `sideEffects` and `admissionReviewVersions`, and `failurePolicy` defaults to Fail.

Helm offers templates only a few API versions offline. For a chart that chooses by `.Capabilities`, pass \
`--api-versions`.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    part: Part::TrustPoint,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let is_removed = |object: &&Object| {
        let is_trusting =
            object.kind().ends_with("WebhookConfiguration") || !Site::all_in(object).is_empty();
        Site::can_be_in(object) && object.api_version().ends_with("/v1beta1") && is_trusting
    };
    let report = |object: &Object| {
        RULE.on(
            object,
            FieldPath::of("apiVersion"),
            format!(
                "{} has not been served since Kubernetes 1.22",
                object.api_version()
            ),
        )
        .server_says(format!(
            "no matches for kind {:?} in version {:?}",
            object.kind(),
            object.api_version()
        ))
        .help(format!("Move to {}/v1.", object.group()))
    };
    graph
        .context
        .input
        .objects()
        .filter(is_removed)
        .map(report)
        .collect()
}
