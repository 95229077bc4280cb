use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::manifest::Fields;
use crate::trust::{Context, Graph, Workload};
use crate::upgrade::accounts::{self, DEPRECATED, NAME, StaleAccount};

pub static RULE: Rule = Rule {
    name: "missing-service-account",
    level: Severity::Warning,
    summary: "A workload names an account that nothing creates",
    explanation: "\
The workload is accepted, and then none of its pods can be created. Offline this is a warning, because the account \
may exist already. It is an error when the cluster shows that it does not, or that this upgrade deletes it.

Create the account, or correct the name.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    part: Part::Workload,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    // A backend found in the cluster may be missing from the input.
    let backends = graph
        .points
        .iter()
        .filter(|_| graph.context.checks_live_objects())
        .flat_map(|point| &point.backend.workloads);
    let mut seen = std::collections::HashSet::new();
    let workloads = graph
        .workloads
        .iter()
        .chain(backends)
        .filter(|workload| seen.insert(workload.object.full_name()));
    workloads
        .filter_map(|workload| report(graph.context, workload))
        .collect()
}

fn report<'a>(context: Context<'a>, workload: &Workload<'a>) -> Option<Finding> {
    let (object, namespace) = (workload.object, context.input.namespace_of(workload.object));
    let account = match accounts::own_account(workload) {
        Some(account) => account,
        None if context.checks_live_objects() => return None,
        None => match accounts::stale_account(context, workload)? {
            StaleAccount::Foreign { account, .. } => account,
            _ => return None,
        },
    };
    let field = if workload.spec()[NAME].non_empty().is_none() && workload.account().is_some() {
        DEPRECATED
    } else {
        NAME
    };
    let on_field = |message| {
        RULE.on(object, workload.spec_path().key(field), message)
            .server_says(format!(
                "error looking up service account: serviceaccount \"{account}\" not found"
            ))
    };
    if context.is_gone(object, "ServiceAccount", namespace, account) {
        let severity = if context.operation.hides_hooks {
            Severity::Warning
        } else {
            Severity::Error
        };
        let help = match namespace.filter(|_| context.checks_live_objects()) {
            Some(namespace) => format!(
                "Create it or, if the chart has dropped it, upgrade through caulk or run `kubectl -n \
                     {namespace} set serviceaccount {}/{} default`.",
                object.kind().to_lowercase(),
                object.name()
            ),
            None => "Create it, or correct the name.".to_owned(),
        };
        return Some(
            on_field(format!(
                "the account {account} is missing, so no new pod can start"
            ))
            .severity(severity)
            .help(help),
        );
    }
    let is_unseen = !context.checks_live_objects()
        && context
            .find("ServiceAccount", namespace, account)
            .found()
            .is_none();
    is_unseen.then(|| {
        on_field(format!(
            "nothing in the input creates the account {account}"
        ))
        .help("Make sure that it exists, or correct the name.")
    })
}
