//! The service account that a workload will really run as.
//!
//! The API server copies `serviceAccountName` into the deprecated `serviceAccount`, and back
//! again when the first is removed.

use serde_json::Value;

use crate::apply::{Effect, Field, FieldState, LiveField, effect};
use crate::cluster::Seen;
use crate::context::Context;
use crate::manifest::{Fields, Object};
use crate::trust::Workload;

pub const NAME: &str = "serviceAccountName";
pub const DEPRECATED: &str = "serviceAccount";

/// An account that stays in force although the render names none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StaleAccount<'a> {
    /// The last manifest named it, or a failed one since.
    Removed(&'a str),
    /// No such manifest named it, and the account is gone or about to go.
    Dangling(&'a str),
    /// An earlier upgrade left it. It exists, and the pods may depend on it by now.
    Orphaned(&'a str),
    /// Someone else set it.
    Foreign { account: &'a str },
}

/// The account in force once Helm has applied these two outputs: empty for none, and `None` for a
/// conflict.
pub fn account_after<'a>(
    name: FieldState<'a>,
    deprecated: FieldState<'a>,
    name_output: Option<&'a Value>,
    deprecated_output: Option<&'a Value>,
) -> Option<&'a str> {
    if effect(name, name_output) == Effect::Conflict
        || effect(deprecated, deprecated_output) == Effect::Conflict
    {
        return None;
    }
    let values = [
        name.value_after(name_output),
        deprecated.value_after(deprecated_output),
    ];
    let account = values.into_iter().flatten().find_map(Fields::non_empty);
    Some(account.unwrap_or_default())
}

/// Both spellings of a rendered workload's account.
pub struct AccountFields<'a> {
    pub name: Field<'a>,
    pub deprecated: Field<'a>,
}

impl<'a> AccountFields<'a> {
    /// Looks up the rendered, stored and live values of both fields.
    pub fn of(context: Context<'a>, workload: &Workload<'a>) -> Self {
        let [name, deprecated] = [NAME, DEPRECATED]
            .map(|key| Field::of(context, workload.object, workload.spec_path().key(key)));
        Self { name, deprecated }
    }

    /// Whether Helm can set both fields to `account` without a conflict.
    pub fn can_set_both(&self, account: &str) -> bool {
        let value = Value::from(account);
        self.after(Some(&value), Some(&value)).is_some()
    }

    /// [`account_after`] for these fields.
    pub fn after<'v>(
        &self,
        name: Option<&'v Value>,
        deprecated: Option<&'v Value>,
    ) -> Option<&'v str>
    where
        'a: 'v,
    {
        account_after(self.name.state(), self.deprecated.state(), name, deprecated)
    }

    /// The account in force if Helm applies the workload as rendered.
    pub fn after_render(&self) -> Option<&'a str> {
        self.after(self.name.rendered, self.deprecated.rendered)
    }
}

/// The live account of a workload that renders none, and why it is there.
pub fn stale_account<'a>(
    context: Context<'a>,
    workload: &Workload<'a>,
) -> Option<StaleAccount<'a>> {
    let object = workload.object;
    let clears_both = workload.spec()[NAME] == "" && workload.spec()[DEPRECATED] == "";
    if workload.account().is_some()
        || clears_both
        || object.is_hook()
        || !workload.mirrors_its_account()
    {
        return None;
    }
    let live = match context.live(object) {
        Seen::Found(live) => Workload::of(live)?,
        Seen::Hidden => {
            return own_account(&Workload::of(context.last(object).found()?)?)
                .map(StaleAccount::Removed);
        }
        Seen::Absent | Seen::Pending => return None,
    };
    let account = own_account(&live)?;
    let is_gone = is_gone(context, object, account);
    if is_foreign(&live) && !is_gone {
        Some(StaleAccount::Foreign { account })
    } else if AccountFields::of(context, workload).after_render() == Some("") {
        None
    } else if was_named(context, workload, account) {
        Some(StaleAccount::Removed(account))
    } else if is_gone {
        Some(StaleAccount::Dangling(account))
    } else {
        Some(StaleAccount::Orphaned(account))
    }
}

fn was_named<'a>(context: Context<'a>, workload: &Workload<'a>, account: &str) -> bool {
    let stored = context.stored_versions(workload.object);
    let mut versions = stored.into_iter().filter_map(Workload::of);
    versions.any(|version| version.account() == Some(account))
}

fn is_gone<'a>(context: Context<'a>, user: &'a Object, account: &str) -> bool {
    let namespace = context.input.namespace_of(user);
    context.is_gone(user, "ServiceAccount", namespace, account)
}

/// The live account, if someone else set it and it exists.
pub fn foreign_account<'a>(context: Context<'a>, workload: &Workload<'a>) -> Option<&'a str> {
    let object = workload.object;
    let live = Workload::of(context.live(object).found()?)?;
    let account = own_account(&live)?;
    (is_foreign(&live) && !is_gone(context, object, account)).then_some(account)
}

/// The workload's account, unless it is `default`, which can neither go stale nor go missing.
pub fn own_account<'a>(workload: &Workload<'a>) -> Option<&'a str> {
    workload.account().filter(|&account| account != "default")
}

fn is_foreign(live: &Workload) -> bool {
    [NAME, DEPRECATED].iter().any(|key| {
        LiveField::read(live.object, &live.spec_path().key(key))
            .other_owner()
            .is_some()
    })
}
