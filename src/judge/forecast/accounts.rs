//! Whether each workload ends up with the right service account.

use super::{Reason, Verdict};
use crate::cluster::Seen;
use crate::context::Context;
use crate::history::accounts::{
    AccountFields, StaleAccount, foreign_account, own_account, stale_account,
};
use crate::trust::{Graph, Workload};

pub fn reasons(graph: &Graph) -> Vec<Reason> {
    let mut reasons = Vec::new();
    for workload in &graph.workloads {
        if graph.context.is_applied(workload.object) {
            reasons.extend(judge(graph.context, workload));
        }
    }
    reasons
}

fn judge<'a>(context: Context<'a>, workload: &Workload<'a>) -> Option<Reason> {
    let object = workload.object;
    let account = match context.live(object) {
        Seen::Hidden => {
            return Some(Verdict::Unknown.on(object, "its live version is out of sight"));
        }
        Seen::Found(_) if workload.mirrors_its_account() && !object.is_hook() => {
            let Some(account) = AccountFields::of(context, workload).after_render() else {
                let message = "its account conflicts with one that another manager set";
                return Some(Verdict::Refused.on(object, message));
            };
            if let Some(message) = wrong_account(context, workload, account) {
                return Some(Verdict::Breaks.on(object, message));
            }
            account
        }
        _ => own_account(workload)?,
    };
    if matches!(account, "" | "default") {
        return None;
    }
    let namespace = context.input.namespace_of(object);
    if context.is_gone(object, "ServiceAccount", namespace, account) {
        let message = format!("its account {account} is gone, so no new pod can start");
        return Some(Verdict::Breaks.on(object, message));
    }
    if let Seen::Hidden = context.find("ServiceAccount", namespace, account) {
        let message = format!("its account {account} is out of sight");
        return Some(Verdict::Unknown.on(object, message));
    }
    None
}

/// What is wrong with running as `account`, when the manifest names none.
fn wrong_account<'a>(
    context: Context<'a>,
    workload: &Workload<'a>,
    account: &str,
) -> Option<String> {
    if workload.account().is_some() {
        return None;
    }
    if let Some(theirs) = foreign_account(context, workload)
        && theirs != account
    {
        return Some(format!(
            "it loses the account {theirs}, which someone else gave it"
        ));
    }
    match stale_account(context, workload)? {
        StaleAccount::Removed(stale) => Some(format!(
            "it goes on running as {stale}, which the manifest no longer names"
        )),
        _ => None,
    }
}
