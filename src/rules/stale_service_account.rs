use super::{Finding, Rule, Severity};
use crate::drift::accounts::{self, Lingering, NAME};
use crate::trust::{Graph, Workload, World};

pub static RULE: Rule = Rule {
    name: "stale-service-account",
    level: Severity::Error,
    summary: "A workload keeps an account that the chart no longer names",
    explanation: "\
When `serviceAccountName` leaves a manifest, the API server restores it from the deprecated `serviceAccount`, which \
it had filled in by itself. If the chart drops the account too, no new pod can start.

Only setting both fields to `\"\"` clears it, and `caulk render` does. It leaves alone an account that someone else \
set, one that an earlier upgrade orphaned and that still exists, and a Job, whose pod template is immutable.

This rule needs a cluster or `--previous`.",
    applies_live: false,
    check: |graph: &Graph| graph.workloads.iter().filter_map(|workload| report(graph.world, workload)).collect(),
};

fn report<'a>(world: World<'a>, workload: &Workload<'a>) -> Option<Finding> {
    let on_field = |message| RULE.on(workload.object, workload.spec_path().key(NAME), message);
    let finding = match accounts::lingering(world, workload)? {
        Lingering::Removed(account) => on_field(format!(
            "the account {account} has left the manifest, but the API server will keep it through serviceAccount"
        )),
        Lingering::Dangling(account) => on_field(format!(
            "the live workload still names the account {account}, which is gone or about to be deleted"
        ))
        .server_says(format!("error looking up service account: serviceaccount \"{account}\" not found")),
        Lingering::Orphaned(account) => {
            on_field(format!("the live workload still runs as {account}, which the chart no longer names"))
                .at_most(Severity::Warning)
        }
        Lingering::Foreign { .. } => return None,
    };
    Some(if workload.is_editable() {
        finding.help("Set both serviceAccount and serviceAccountName to \"\", or name the account that you want.")
    } else {
        finding
            .at_most(Severity::Warning)
            .help("Its pod template is immutable: delete it, so that the next upgrade creates it again.")
    })
}
