use std::collections::HashSet;

use super::common::{MOST_COMPARED, is_similar, kubectl};
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::context::Context;
use crate::history::accounts::{self, DEPRECATED, NAME, StaleAccount};
use crate::manifest::{Fields, Object};
use crate::trust::{Graph, Workload};

pub static RULE: Rule = Rule {
    name: "missing-service-account",
    level: Severity::Warning,
    summary: "A workload names an account that nothing creates",
    explanation: "\
The workload is accepted, and then none of its pods can be created. Offline this is a warning, \
because the account may exist already. For a test it is a note. It is an error when the cluster \
shows that it does not, or that this upgrade deletes it, and when a chart creates one of a similar \
name that nothing uses.

Create the account, or correct the name.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    component: Component::Workload,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let mut workloads: Vec<_> = graph.workloads.iter().collect();
    // A backend found in the cluster may be missing from the input.
    if graph.context.checks_live_objects() {
        workloads.extend(graph.points.iter().flat_map(|it| &it.backend.workloads));
    }
    let (mut findings, mut seen) = (Vec::new(), HashSet::new());
    for workload in workloads {
        if seen.insert(workload.object.full_name()) {
            findings.extend(
                report(graph.context, workload).map(|it| unless_renamed(graph, workload, it)),
            );
        }
    }
    findings
}

/// Makes `finding` an error if the chart creates an account of a similar name, which nothing uses.
fn unless_renamed(graph: &Graph, workload: &Workload, finding: Finding) -> Finding {
    let (Some(name), Some(_), Severity::Warning) = (
        workload.account(),
        graph.context.linted_release(),
        finding.severity,
    ) else {
        return finding;
    };
    let is_used = |name| graph.workloads.iter().any(|it| it.account() == Some(name));
    let mut accounts = graph
        .context
        .input
        .of_kind("ServiceAccount")
        .take(MOST_COMPARED);
    match accounts.find(|it| is_similar(it.name(), name) && !is_used(it.name())) {
        Some(meant) => finding.severity(Severity::Error).help(format!(
            "Did you mean {}, which nothing uses?",
            meant.name()
        )),
        None => finding,
    }
}

fn report<'a>(context: Context<'a>, workload: &Workload<'a>) -> Option<Finding> {
    let (object, namespace) = (workload.object, context.input.namespace_of(workload.object));
    let account = account_in_force(context, workload)?;
    let (severity, message, help);
    if context.is_gone(object, "ServiceAccount", namespace, account) {
        severity = if context.operation.hides_hooks {
            Severity::Warning
        } else {
            Severity::Error
        };
        message = format!("the account {account} is missing, so no new pod can start");
        help = if context.checks_live_objects() {
            let command = kubectl(context, "set serviceaccount", object);
            format!(
                "Create it or, if the chart has dropped it, upgrade through caulk \
                 or run `{command} default`."
            )
        } else {
            "Create it, or correct the name.".to_owned()
        };
    } else {
        let found = context.find("ServiceAccount", namespace, account).found();
        if context.checks_live_objects() || found.is_some() {
            return None;
        }
        let mut events = object.hook_events();
        severity = if object.is_hook() && events.all(|event| event.starts_with("test")) {
            Severity::Note
        } else {
            Severity::Warning
        };
        message = format!("nothing in the input creates the account {account}");
        let namesake = context.input.find("ServiceAccount", None, account);
        help = match namesake.and_then(Object::namespace) {
            Some(theirs) => format!("The one in the input is in another namespace, {theirs}."),
            None => "Make sure that it exists, or correct the name.".to_owned(),
        };
    }
    let field = if workload.spec()[NAME].non_empty().is_none() && workload.account().is_some() {
        DEPRECATED
    } else {
        NAME
    };
    let finding = RULE
        .on(object, workload.spec_path().key(field), message)
        .server_says(format!(
            "error looking up service account: serviceaccount {account:?} not found"
        ));
    Some(finding.severity(severity).help(help))
}

/// The account that the workload names, or that someone else has given its live version.
fn account_in_force<'a>(context: Context<'a>, workload: &Workload<'a>) -> Option<&'a str> {
    let named = accounts::own_account(workload);
    if named.is_some() || context.checks_live_objects() {
        return named;
    }
    match accounts::stale_account(context, workload)? {
        StaleAccount::Foreign { account, .. } => Some(account),
        _ => None,
    }
}
