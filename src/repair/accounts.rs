//! Makes a workload run as the account that the chart means, and never at the cost of a conflict.

use serde_json::Value;

use super::{Change, Repairer};
use crate::apply::Method;
use crate::history::accounts::{self, AccountFields, DEPRECATED, NAME, StaleAccount};
use crate::manifest::{Action, Fields};
use crate::trust::Workload;

impl<'a> Repairer<'_, 'a> {
    pub(super) fn plan_accounts(&mut self) {
        for workload in &self.graph.workloads {
            if !self.may_edit(workload.object) {
                continue;
            }
            let change = if self.options.edits_source {
                rename_account(workload)
            } else {
                self.repair_account(workload)
            };
            if let Some(change) = change {
                self.add(workload.object, change);
            }
        }
    }

    fn repair_account(&self, workload: &Workload<'a>) -> Option<Change> {
        if !workload.is_editable() {
            return None;
        }
        let spec = workload.spec();
        match (spec[NAME].non_empty(), spec[DEPRECATED].non_empty()) {
            (Some(_), Some(_)) => None,
            (Some(account), None) => self.spell_both_ways(workload, account),
            (None, Some(account)) => match accounts::foreign_account(self.context, workload) {
                Some(theirs) if theirs != account => self.keep_foreign(workload, theirs),
                _ => self.mirror(workload, account),
            },
            (None, None) => match accounts::stale_account(self.context, workload)? {
                StaleAccount::Removed(account) | StaleAccount::Dangling(account) => {
                    self.clear(workload, account)
                }
                StaleAccount::Foreign { account } => self.keep_foreign(workload, account),
                StaleAccount::Orphaned(_) => None,
            },
        }
    }

    /// A rollback removes only what the newer manifest held, and either field restores the other.
    fn spell_both_ways(&self, workload: &Workload<'a>, account: &str) -> Option<Change> {
        if !self.context.cluster.has_cluster() {
            return None;
        }
        accounts::own_account(workload)?;
        let last = Workload::of(self.context.last(workload.object).found()?)?;
        let summary = match (last.account(), last.spec()[DEPRECATED].non_empty()) {
            (None, _) => {
                "wrote the new service account in both spellings, so that a rollback removes it"
            }
            (Some(_), Some(_)) if last.spec()[NAME] == last.spec()[DEPRECATED] => "",
            (Some(_), _) => return None,
        };
        let (fields, value) = (
            AccountFields::of(self.context, workload),
            Value::from(account),
        );
        fields.after(Some(&value), Some(&value))?;
        Some(Change::set(
            workload.object,
            fields.deprecated.path,
            account,
            summary,
        ))
    }

    /// The server ignores a lone `serviceAccount` once it has filled in `serviceAccountName`.
    fn mirror(&self, workload: &Workload<'a>, account: &str) -> Option<Change> {
        let (fields, value) = (
            AccountFields::of(self.context, workload),
            Value::from(account),
        );
        fields.after(Some(&value), Some(&value))?;
        let change = Change::set(
            workload.object,
            fields.name.path,
            account,
            "copied serviceAccount into serviceAccountName",
        );
        Some(Change {
            about: fields.deprecated.path,
            ..change
        })
    }

    fn clear(&self, workload: &Workload<'a>, account: &str) -> Option<Change> {
        let (fields, empty) = (AccountFields::of(self.context, workload), Value::from(""));
        fields.after(Some(&empty), Some(&empty))?;
        let summary =
            format!("cleared the service account {account}, which the chart no longer names");
        let change = Change::set(workload.object, fields.name.path, "", summary);
        Some(change.and(fields.deprecated.path, Action::Set(empty)))
    }

    /// Only a patch drops their account by accident. `--force` is meant to.
    fn keep_foreign(&self, workload: &Workload<'a>, account: &str) -> Option<Change> {
        let fields = AccountFields::of(self.context, workload);
        if !Method::of(self.context, workload.object).is_patch()
            || fields.after_render() == Some(account)
        {
            return None;
        }
        let summary = format!("kept the service account {account}, which someone else set");
        let change = Change::set(workload.object, fields.name.path, account, summary);
        Some(change.and(fields.deprecated.path, Action::Remove))
    }
}

/// Safe on a Pod or Job too: the server gives both spellings the same value.
fn rename_account(workload: &Workload) -> Option<Change> {
    let account = workload.spec()[DEPRECATED].non_empty()?;
    let (action, summary) = match workload.spec().get(NAME) {
        None => (
            Action::Rename(NAME),
            "renamed serviceAccount to serviceAccountName",
        ),
        Some(name) if name == account => (Action::Remove, "removed serviceAccount"),
        Some(_) => return None,
    };
    let change = Change::new(
        workload.object,
        workload.spec_path().key(DEPRECATED),
        action,
        summary,
    );
    Some(Change {
        is_redundant: true,
        ..change
    })
}
