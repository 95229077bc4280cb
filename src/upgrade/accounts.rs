//! The service account that a workload will really run as.
//!
//! The API server copies `serviceAccountName` into the deprecated
//! `serviceAccount`, and back again when the first is removed.

use super::Method;
use crate::cluster::Seen;
use crate::manifest::Fields;
use crate::trust::{Context, LiveField, Workload};

pub const NAME: &str = "serviceAccountName";
pub const DEPRECATED: &str = "serviceAccount";

/// An account that stays in force although the render names none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StaleAccount<'a> {
    /// The last manifest named it.
    Removed(&'a str),
    /// An earlier upgrade left it, and the account is gone or about to go.
    Dangling(&'a str),
    /// An earlier upgrade left it. It exists, and the pods may depend on it by now.
    Orphaned(&'a str),
    /// Someone else set it. Helm's patch would drop it when `at_risk`.
    Foreign { account: &'a str, at_risk: bool },
}

pub fn stale_account<'a>(
    context: Context<'a>,
    workload: &Workload<'a>,
) -> Option<StaleAccount<'a>> {
    let object = workload.object;
    let clears_both = workload.spec()[NAME] == "" && workload.spec()[DEPRECATED] == "";
    if workload.account().is_some() || clears_both || object.is_hook() || object.kind() == "Pod" {
        return None;
    }
    let last = || context.last(object).found().and_then(Workload::of);
    let live = match context.live(object) {
        Seen::Found(live) => Workload::of(live)?,
        Seen::Hidden => return own_account(&last()?).map(StaleAccount::Removed),
        Seen::Absent | Seen::Pending => return None,
    };
    let account = own_account(&live)?;
    Some(if is_foreign(&live) {
        // One field restores the other, unless the patch deletes both.
        let had_both = last().is_some_and(|last| {
            [NAME, DEPRECATED]
                .iter()
                .all(|field| last.spec().get(field).is_some())
        });
        StaleAccount::Foreign {
            account,
            at_risk: had_both && Method::of(context, object).is_patch(),
        }
    } else if last().as_ref().and_then(own_account).is_some() {
        StaleAccount::Removed(account)
    } else if context.is_gone(
        object,
        "ServiceAccount",
        context.input.namespace_of(object),
        account,
    ) {
        StaleAccount::Dangling(account)
    } else {
        StaleAccount::Orphaned(account)
    })
}

/// The account of a lone `serviceAccount`, which the server ignores once `serviceAccountName` is set.
pub fn to_mirror<'a>(context: Context<'a>, workload: &Workload<'a>) -> Option<&'a str> {
    let account = workload.spec()[DEPRECATED]
        .non_empty()
        .filter(|_| workload.spec()[NAME].non_empty().is_none())?;
    let live = context.live(workload.object).found().and_then(Workload::of);
    (!live.is_some_and(|live| live.account() != Some(account) && is_foreign(&live)))
        .then_some(account)
}

/// Every namespace has `default`, so it can neither go stale nor go missing.
pub fn own_account<'a>(workload: &Workload<'a>) -> Option<&'a str> {
    workload.account().filter(|&account| account != "default")
}

fn is_foreign(live: &Workload) -> bool {
    [NAME, DEPRECATED].iter().any(|field| {
        LiveField::read(live.object, &live.spec_path().key(field))
            .other_owner()
            .is_some()
    })
}
