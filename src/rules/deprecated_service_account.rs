use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::history::accounts::{DEPRECATED, NAME};
use crate::manifest::Fields;
use crate::trust::{Graph, Workload};

pub static RULE: Rule = Rule {
    name: "deprecated-service-account",
    level: Severity::Warning,
    summary: "A pod spec uses `serviceAccount` in place of `serviceAccountName`",
    explanation: "\
The API server copies `serviceAccount` into `serviceAccountName` once, and from then on reads only \
the second. A later change to `serviceAccount` alone is silently ignored. It is an error when both \
are set and differ, and a note when they agree or the object is a hook, which Helm creates anew.

Rename the field; `caulk lint --fix` does. `caulk render` sets both to the same account, except on \
a Pod or Job, where they are immutable.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    component: Component::Workload,
    impact: Impact::Later,
    quotes_value: true,
    check: |graph: &Graph| graph.workloads.iter().filter_map(report).collect(),
};

fn report(workload: &Workload) -> Option<Finding> {
    let deprecated = workload.spec()[DEPRECATED].non_empty()?;
    let (severity, message, help) = match workload.spec()[NAME].non_empty() {
        None if workload.object.is_hook() => (
            Severity::Note,
            "serviceAccount is deprecated".into(),
            "Rename it to serviceAccountName.",
        ),
        None => (
            Severity::Warning,
            "serviceAccount is deprecated, and an upgrade that changes it is silently ignored"
                .into(),
            "Rename it to serviceAccountName.",
        ),
        Some(name) if name == deprecated => (
            Severity::Note,
            "serviceAccount is a deprecated copy of serviceAccountName".into(),
            "Delete it.",
        ),
        Some(name) => (
            Severity::Error,
            format!(
                "serviceAccount names {deprecated}, but the pods will run as {name}, \
                 from serviceAccountName"
            ),
            "Delete serviceAccount, and put the account that you mean in serviceAccountName.",
        ),
    };
    let finding = RULE.on(
        workload.object,
        workload.spec_path().key(DEPRECATED),
        message,
    );
    Some(finding.severity(severity).help(help))
}
