//! Repairs the service account fields of workloads, without causing an apply conflict.

use super::{Change, Repairer};
use crate::apply::Method;
use crate::history::accounts::{self, AccountFields, DEPRECATED, NAME, StaleAccount};
use crate::manifest::{Action, Fields};
use crate::trust::Workload;

impl<'a> Repairer<'_, 'a> {
    /// Makes each editable workload run as the account that its chart means.
    pub(super) fn repair_accounts(&mut self) {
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

    /// Writes a new account into both fields. A rollback removes only what the newer manifest held,
    /// and the server restores either field from the other.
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
        let fields = self.settable_fields(workload, account)?;
        let path = fields.deprecated.path;
        Some(Change::set(workload.object, path, account, summary))
    }

    /// Both account fields, unless setting them to `account` would conflict.
    fn settable_fields(&self, workload: &Workload<'a>, account: &str) -> Option<AccountFields<'a>> {
        let fields = AccountFields::of(self.context, workload);
        fields.can_set_both(account).then_some(fields)
    }

    /// Copies a lone `serviceAccount` into `serviceAccountName`, the only one that the server reads
    /// once it has filled it in.
    fn mirror(&self, workload: &Workload<'a>, account: &str) -> Option<Change> {
        let fields = self.settable_fields(workload, account)?;
        let summary = "copied serviceAccount into serviceAccountName";
        let change = Change::set(workload.object, fields.name.path, account, summary);
        Some(change.about(fields.deprecated.path))
    }

    fn clear(&self, workload: &Workload<'a>, account: &str) -> Option<Change> {
        let fields = self.settable_fields(workload, "")?;
        let summary =
            format!("cleared the service account {account}, which the chart no longer names");
        let change = Change::set(workload.object, fields.name.path, "", summary);
        Some(change.and(fields.deprecated.path, Action::Set("".into())))
    }

    /// Keeps an account that someone else set, if Helm's patch would drop it. `--force` is meant
    /// to.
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

/// Renames or removes `serviceAccount` in a source file. That is safe on a Pod or Job too, since
/// the server gives both fields the same value.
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
    let path = workload.spec_path().key(DEPRECATED);
    Some(Change {
        is_redundant: true,
        ..Change::new(workload.object, path, action, summary)
    })
}
