use super::{Finding, Rule, Severity};
use crate::drift::accounts::{self, DEPRECATED, Lingering, NAME};
use crate::manifest::Fields;
use crate::trust::{Graph, Workload, World};

pub static RULE: Rule = Rule {
    name: "missing-service-account",
    level: Severity::Warning,
    summary: "A workload names an account that nothing creates",
    explanation: "\
The workload is accepted, and then none of its pods can be created. Offline this is a warning, because the account \
may exist already. It is an error when the cluster shows that it does not, or that this upgrade deletes it.

Create the account, or correct the name.",
    applies_live: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    // A backend found in the cluster may be missing from the input.
    let backends = graph.points.iter().filter(|_| graph.world.is_cluster()).flat_map(|point| &point.backend.workloads);
    let mut seen = std::collections::HashSet::new();
    let workloads = graph.workloads.iter().chain(backends).filter(|workload| seen.insert(workload.object.full_name()));
    workloads.filter_map(|workload| report(graph.world, workload)).collect()
}

fn report<'a>(world: World<'a>, workload: &Workload<'a>) -> Option<Finding> {
    let (object, namespace) = (workload.object, world.input.namespace_of(workload.object));
    let account = match accounts::own_account(workload) {
        Some(account) => account,
        None if world.is_cluster() => return None,
        None => match accounts::lingering(world, workload)? {
            Lingering::Foreign { account, .. } => account,
            _ => return None,
        },
    };
    let field =
        if workload.spec()[NAME].non_empty().is_none() && workload.account().is_some() { DEPRECATED } else { NAME };
    let on_field = |message| {
        RULE.on(object, workload.spec_path().key(field), message)
            .server_says(format!("error looking up service account: serviceaccount \"{account}\" not found"))
    };
    if world.is_gone(object, "ServiceAccount", namespace, account) {
        let severity = if world.deployment.hides_hooks { Severity::Warning } else { Severity::Error };
        let help = match namespace.filter(|_| world.is_cluster()) {
            Some(namespace) => format!(
                "Create it or, if the chart has dropped it, upgrade through caulk or run `kubectl -n \
                     {namespace} set serviceaccount {}/{} default`.",
                object.kind().to_lowercase(),
                object.name()
            ),
            None => "Create it, or correct the name.".to_owned(),
        };
        return Some(
            on_field(format!("the account {account} is missing, so no new pod can start"))
                .severity(severity)
                .help(help),
        );
    }
    let is_unseen = !world.is_cluster() && world.find("ServiceAccount", namespace, account).found().is_none();
    is_unseen.then(|| {
        on_field(format!("nothing in the input creates the account {account}"))
            .help("Make sure that it exists, or correct the name.")
    })
}
