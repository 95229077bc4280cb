use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::trust::Graph;
use crate::upgrade::orphans::exported_fields;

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
    part: Part::TrustPoint,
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
            findings.push(RULE.on(object, path, MESSAGE).help("Delete the field."));
        }
    }
    findings
}
