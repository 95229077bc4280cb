use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use crate::context::Context;
use crate::history::accounts::{self, NAME, StaleAccount};
use crate::trust::{Graph, Workload};

pub static RULE: Rule = Rule {
    name: "stale-service-account",
    level: Severity::Error,
    summary: "A workload keeps an account that the chart no longer names",
    explanation: "\
When `serviceAccountName` leaves a manifest, the API server restores it from the deprecated \
`serviceAccount`, which it had filled in by itself. If the chart drops the account too, no new \
pod can start.

Only setting both fields to `\"\"` clears it, and `caulk render` does. It leaves alone an account \
that someone else set, one that an earlier upgrade orphaned and that still exists, and a Job, \
whose pod template is immutable.

This rule needs a cluster or `--previous`.",
    needs: Needs::LastManifest,
    runs_in_doctor: false,
    component: Component::Workload,
    impact: Impact::Later,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let workloads = graph.workloads.iter();
    workloads
        .filter_map(|workload| report(graph.context, workload))
        .collect()
}

fn report<'a>(context: Context<'a>, workload: &Workload<'a>) -> Option<Finding> {
    let stale = accounts::stale_account(context, workload)?;
    let mut finding = describe(workload, stale)?;
    if is_new(context, workload, stale) {
        finding = finding.causes(Consequence::Outage);
    }
    Some(if workload.is_editable() {
        finding.help(
            "Set both serviceAccount and serviceAccountName to \"\", or name the account that you \
             want.",
        )
    } else {
        finding.at_most(Severity::Warning).help(
            "Its pod template is immutable: delete it, so that the next upgrade creates it again.",
        )
    })
}

/// Whether this upgrade takes the account out of the manifest, or deletes it.
fn is_new<'a>(context: Context<'a>, workload: &Workload<'a>, stale: StaleAccount) -> bool {
    let namespace = context.input.namespace_of(workload.object);
    match stale {
        StaleAccount::Removed(_) => context.live(workload.object).found().is_some(),
        StaleAccount::Dangling(account) => !context
            .cluster
            .get("ServiceAccount", namespace, account)
            .is_absent(),
        StaleAccount::Orphaned(_) | StaleAccount::Foreign { .. } => false,
    }
}

fn describe(workload: &Workload, stale: StaleAccount) -> Option<Finding> {
    let (object, path) = (workload.object, workload.spec_path().key(NAME));
    match stale {
        StaleAccount::Removed(account) => {
            let message = format!(
                "the account {account} has left the manifest, but the API server will keep it \
                 through serviceAccount"
            );
            Some(RULE.on(object, path, message))
        }
        StaleAccount::Dangling(account) => {
            let message = format!(
                "the live workload still names the account {account}, which is gone or about to \
                 be deleted"
            );
            let refusal =
                format!("error looking up service account: serviceaccount \"{account}\" not found");
            Some(RULE.on(object, path, message).server_says(refusal))
        }
        StaleAccount::Orphaned(account) => {
            let message = format!(
                "the live workload still runs as {account}, which the chart no longer names"
            );
            Some(RULE.on(object, path, message).at_most(Severity::Warning))
        }
        StaleAccount::Foreign { .. } => None,
    }
}
