use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use crate::cluster::{DryRunResult, Seen};
use crate::history::accounts::own_account;
use crate::history::deletions::{self, Usage};
use crate::manifest::{FieldPath, Object};
use crate::trust::{Graph, Site};

pub static RULE: Rule = Rule {
    name: "unchecked-upgrade",
    level: Severity::Warning,
    summary: "Something that decides the verdict could not be seen",
    explanation: "\
caulk calls an upgrade `unknown`, never `safe`, when it may not read Helm's record, a live object \
or the workloads that use what Helm deletes, or when it cannot tell what the chart will render. \
The message names what is missing.

Only `caulk plan` and `caulk audit` run this rule.",
    needs: Needs::Forecast,
    runs_in_doctor: false,
    component: Component::TrustPoint,
    impact: Impact::Later,
    quotes_value: false,
    check,
};

/// A doubt that is about no one object.
pub fn because(message: impl Into<String>) -> Finding {
    RULE.finding(message).causes(Consequence::Unknown)
}

/// A doubt about `object`.
pub fn on(object: &Object, message: impl Into<String>) -> Finding {
    let finding = RULE.on(object, FieldPath::default(), message);
    finding.causes(Consequence::Unknown)
}

fn check(graph: &Graph) -> Vec<Finding> {
    let (context, mut findings) = (graph.context, Vec::new());
    if !context.unreadable.is_empty() {
        findings.push(because("a document of the manifest cannot be read"));
    }
    if let Some(member) = context.input.objects().next()
        && let Seen::Hidden = context.release(member)
    {
        findings.push(because("Helm's record of the release cannot be read"));
    }
    for object in context.input.objects() {
        let needs_live = !object.is_hook() || Site::can_be_in(object) && context.is_applied(object);
        if needs_live && let Seen::Hidden = context.live(object) {
            findings.push(on(object, "caulk may not read its live version"));
        } else if let Some(DryRunResult::Doubted) = context.dry_run(object) {
            let message = "it is refused today, because of something that this upgrade may change first, such as its CRD or a quota";
            findings.push(on(object, message));
        }
    }
    for workload in &graph.workloads {
        let (object, namespace) = (workload.object, context.input.namespace_of(workload.object));
        if let Some(account) = own_account(workload)
            && context.is_applied(object)
            && let Seen::Hidden = context.find("ServiceAccount", namespace, account)
        {
            findings.push(on(
                object,
                format!("caulk may not read its account {account}"),
            ));
        }
    }
    for deletion in deletions::in_use(graph) {
        if let Usage::Unknown = deletion.usage {
            let what = deletion
                .key
                .map_or("it".to_owned(), |key| format!("its key {key}"));
            let message =
                format!("Helm will delete {what}, and caulk may not list what may use it");
            findings.push(Finding {
                origin: None,
                ..on(deletion.object, message)
            });
        }
    }
    findings
}
