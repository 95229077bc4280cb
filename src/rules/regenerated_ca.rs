use super::finding::UNKNOWN_AUTHORITY;
use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::trust::{CaSource, Graph, TrustPoint};

pub static RULE: Rule = Rule {
    name: "regenerated-ca",
    level: Severity::Warning,
    summary: "The chart makes a new CA at every render",
    explanation: "\
`genCA` gives a new CA on each upgrade. The bundle changes at once, while running pods go on serving the old \
certificate, so calls fail until they restart. GitOps tools see permanent drift.

Reuse the live Secret with `lookup`, or upgrade through caulk, which keeps the live pair while it is sound.

caulk recognises such a CA by its usages and by a start date after the render began, so this rule needs a chart or \
a pipe from Helm, not a saved file. It is a note for a chart that calls `lookup`, which finds nothing offline.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    part: Part::Authority,
    impact: Impact::Later,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let report = |point: &TrustPoint| {
        let secret = point.rendered.as_ref()?.secret.object;
        let finding = if graph
            .context
            .operation
            .lookups
            .as_ref()
            .is_some_and(|lookups| lookups.may_read(secret.name()))
        {
            RULE.on_bundle(point, format!("without a cluster, every render makes a new CA for {secret}"))
                .at_most(Severity::Note)
                .help("The chart calls `lookup`, which may keep the live pair under Helm, but not under Argo CD.")
        } else {
            RULE.on_bundle(
                point,
                format!("every render makes a new CA for {secret}, while running pods keep the old certificate"),
            )
            .server_says(UNKNOWN_AUTHORITY)
            .help("Reuse the live Secret with `lookup`, or upgrade through caulk, which keeps the live pair.")
        };
        Some(finding)
    };
    // A first install has nothing to lose.
    let at_risk = |point: &&TrustPoint| {
        point.source == CaSource::Secret && point.is_regenerated() && !point.live.is_absent()
    };
    graph
        .points
        .iter()
        .filter(at_risk)
        .filter_map(report)
        .collect()
}
