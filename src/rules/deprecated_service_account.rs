use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::manifest::Fields;
use crate::trust::{Graph, Workload};
use crate::upgrade::accounts::{DEPRECATED, NAME};

pub static RULE: Rule = Rule {
    name: "deprecated-service-account",
    level: Severity::Warning,
    summary: "A pod spec uses `serviceAccount` in place of `serviceAccountName`",
    explanation: "\
The API server copies `serviceAccount` into `serviceAccountName` once, and from then on reads only the second. A \
later change to `serviceAccount` alone is silently ignored. It is an error when both are set and differ, and a note when they agree.

Rename the field; `caulk lint --fix` does. `caulk render` sets both to the same account, except on a Pod or Job, \
where they are immutable.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    part: Part::Workload,
    impact: Impact::Later,
    quotes_value: true,
    check: |graph: &Graph| graph.workloads.iter().filter_map(report).collect(),
};

fn report(workload: &Workload) -> Option<Finding> {
    let deprecated = workload.spec()[DEPRECATED].non_empty()?;
    let on_field = |message: String| {
        RULE.on(
            workload.object,
            workload.spec_path().key(DEPRECATED),
            message,
        )
    };
    Some(match workload.spec()[NAME].non_empty() {
        None => on_field("serviceAccount is deprecated, and an upgrade that changes it is silently ignored".into())
            .help("Rename it to serviceAccountName."),
        Some(name) if name == deprecated => {
            on_field("serviceAccount is a deprecated copy of serviceAccountName".into()).at_most(Severity::Note).help("Delete it.")
        }
        Some(name) => on_field(format!(
            "serviceAccount names {deprecated}, but the pods will run as {name}, from serviceAccountName"
        ))
        .severity(Severity::Error)
        .help("Delete serviceAccount, and put the account that you mean in serviceAccountName."),
    })
}
