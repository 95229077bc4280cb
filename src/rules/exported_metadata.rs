use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use crate::apply::{Effect, Field, Method};
use crate::context::Context;
use crate::history::orphans::exported_fields;
use crate::manifest::{FieldPath, Object};
use crate::trust::Graph;

pub static RULE: Rule = Rule {
    name: "exported-metadata",
    level: Severity::Warning,
    summary: "A manifest carries metadata that only the API server may set",
    explanation: "\
`resourceVersion`, `uid`, `selfLink`, `managedFields` and a dated `creationTimestamp` come along \
with `kubectl get -o yaml`. They describe one object in one cluster, and make a create or an \
update fail elsewhere.

Delete them. `creationTimestamp: null`, which generators emit, is harmless and is not reported.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    component: Component::TrustPoint,
    impact: Impact::Later,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    const MESSAGE: &str =
        "this metadata was exported from a cluster, and can make a create or an update fail";
    let mut findings = Vec::new();
    for object in graph.context.input.objects() {
        for path in exported_fields(object) {
            let mut finding = RULE.on(object, path.clone(), MESSAGE);
            if is_refused(graph.context, object, path) {
                finding = finding.causes(Consequence::Refusal);
            }
            findings.push(finding.help("Delete the field."));
        }
    }
    findings
}

fn is_refused<'a>(context: Context<'a>, object: &'a Object, path: FieldPath) -> bool {
    if !context.cluster.has_cluster() {
        return false;
    }
    let method = Method::of(context, object);
    match path.last_key() {
        Some("managedFields") => method.is_server_side(),
        // The server takes these for conditions. Before a replacement, Helm reads the version anew.
        Some("uid" | "resourceVersion") if method != Method::Replace => {
            let field = Field::of(context, object, path);
            field.live_value().is_some() && field.effect(field.rendered) != Effect::Untouched
        }
        _ => false,
    }
}
