use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use crate::manifest::{FieldPath, Object};
use crate::trust::{Graph, Site};

pub static RULE: Rule = Rule {
    name: "removed-api-version",
    level: Severity::Error,
    summary: "A webhook, conversion webhook or APIService uses a `v1beta1` API",
    explanation: "\
Kubernetes 1.22 stopped serving the `v1beta1` webhook configurations, CRDs and APIServices. Move \
to `v1`, where a webhook must set `sideEffects` and `admissionReviewVersions`, and `failurePolicy` \
defaults to Fail.

Helm offers templates only a few API versions offline. For a chart that chooses by \
`.Capabilities`, pass `--api-versions`.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    component: Component::TrustPoint,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let objects = graph.context.input.objects();
    objects.filter(|it| is_removed(it)).map(report).collect()
}

fn is_removed(object: &Object) -> bool {
    Site::can_be_in(object)
        && object.api_version().ends_with("/v1beta1")
        && (object.kind().ends_with("WebhookConfiguration") || !Site::all_in(object).is_empty())
}

fn report(object: &Object) -> Finding {
    let (kind, api_version) = (object.kind(), object.api_version());
    let message = format!("{api_version} has not been served since Kubernetes 1.22");
    RULE.on(object, FieldPath::of("apiVersion"), message)
        .server_says(format!(
            "no matches for kind {kind:?} in version {api_version:?}"
        ))
        .causes(Consequence::Refusal)
        .help(format!("Move to {}/v1.", object.group()))
}
