use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::manifest::{FieldPath, Object};
use crate::trust::Graph;
use crate::upgrade::orphans::exported_fields;

pub static RULE: Rule = Rule {
    name: "exported-metadata",
    level: Severity::Warning,
    summary: "A manifest carries metadata that only the API server may set",
    explanation: "\
`resourceVersion`, `uid`, `selfLink`, `managedFields` and a dated `creationTimestamp` come along with \
`kubectl get -o yaml`. They describe one object in one cluster, and make a create or an update fail elsewhere.

Delete them. `creationTimestamp: null`, which generators emit, is harmless and is not reported.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    part: Part::TrustPoint,
    impact: Impact::Later,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let report = |object: &Object, path: FieldPath| {
        RULE.on(
            object,
            path,
            "this metadata was exported from a cluster, and can make a create or an update fail",
        )
        .help("Delete the field.")
    };
    graph
        .context
        .input
        .objects()
        .flat_map(|object| exported_fields(object).map(move |path| report(object, path)))
        .collect()
}
