//! Repairs to fields other than bundles.

use serde_json::Value;

use super::yielding::yield_to;
use super::{CaMode, Change, Planner};
use crate::drift::accounts::{self, DEPRECATED, Lingering, NAME};
use crate::drift::contests::{self, Contest, Kind};
use crate::drift::exported_fields;
use crate::drift::leftovers::{self, Remedy};
use crate::manifest::{Action, Fields, Object, Path};
use crate::rules::{
    contested_field, deprecated_service_account, exported_metadata, orphaned_field, stale_service_account,
};
use crate::trust::{Apply, Workload};

impl<'a> Planner<'_, 'a> {
    pub(super) fn plan_fields(&mut self) {
        let graph = self.graph;
        for workload in &graph.workloads {
            let change =
                if self.options.edits_source { rename_account(workload) } else { self.repair_account(workload) };
            if let Some(change) = change.filter(|_| self.may_edit(workload.object)) {
                self.add(workload.object, change);
            }
        }
        for object in graph.world.input.objects() {
            if self.may_edit(object) {
                self.remove_leftovers(object);
            }
        }
        for contest in contests::find(graph) {
            if self.may_edit(contest.object) {
                self.yield_contest(contest);
            }
        }
    }

    fn repair_account(&self, workload: &Workload<'a>) -> Option<Change> {
        if !workload.is_editable() {
            return None;
        }
        let (object, name, deprecated) =
            (workload.object, workload.spec_path().key(NAME), workload.spec_path().key(DEPRECATED));
        if let Some(account) = accounts::to_mirror(self.world, workload) {
            let change = Change::set(object, name, account, "copied serviceAccount into serviceAccountName");
            return Some(Change { about: deprecated, ..change }.repairing(&[&deprecated_service_account::RULE]));
        }
        match accounts::lingering(self.world, workload)? {
            Lingering::Removed(account) | Lingering::Dangling(account) => {
                let change = Change::set(object, name, "", format!("cleared the service account {account}"));
                Some(change.and(deprecated, Action::Set("".into())).repairing(&[&stale_service_account::RULE]))
            }
            Lingering::Foreign { account, at_risk: true } => Some(Change::set(
                object,
                name,
                account,
                format!("kept the service account {account}, which someone else set"),
            )),
            Lingering::Foreign { .. } | Lingering::Orphaned(_) => None,
        }
    }

    fn remove_leftovers(&mut self, object: &'a Object) {
        for path in exported_fields(object) {
            if self.needs_resource_version(object, &path) {
                continue;
            }
            let summary = format!("removed {path}");
            self.add(object, Change::new(object, path, Action::Remove, summary).repairing(&[&exported_metadata::RULE]));
        }
        for leftover in leftovers::find(self.world, object) {
            let action = match leftover.remedy {
                Remedy::Remove => Action::Remove,
                Remedy::SetNull => Action::Set(Value::Null),
                Remedy::Patch(_) => continue,
            };
            let summary = format!(
                "dropped {}, which does not go with {}",
                leftover.path.last_key().unwrap_or_default(),
                leftover.forbidden_by
            );
            self.add(object, Change::new(object, leftover.path, action, summary).repairing(&[&orphaned_field::RULE]));
        }
    }

    /// Helm's patch sends null for a field that has left the manifest, and most kinds refuse an update
    /// without a version.
    fn needs_resource_version(&self, object: &'a Object, path: &Path) -> bool {
        const UPDATED_UNCONDITIONALLY: [&str; 5] =
            ["", "apps", "batch", "networking.k8s.io", "rbac.authorization.k8s.io"];
        path.last_key() == Some("resourceVersion")
            && self.world.cluster.is_live()
            && !UPDATED_UNCONDITIONALLY.contains(&object.group())
            && self.world.apply_method(object) == Apply::ClientSide
            && !self.world.last(object).and_then(|last| path.get(&last.value)).is_absent()
    }

    fn yield_contest(&mut self, Contest { object, path, kind, live, last }: Contest<'a>) {
        let Some(live) = live else { return };
        let action = match kind {
            // Without its selector, a stored revision would make a webhook that catches every namespace.
            Kind::NamespaceSelector => Action::Set(live.value.clone()),
            Kind::SecretKey(_) if self.options.mode == CaMode::Keep => return,
            _ => yield_to(self.world, object, &live, || last),
        };
        let field = path.last_key().unwrap_or_default().to_owned();
        let change = match (kind, action) {
            (_, Action::Remove) => {
                Change::new(object, path, Action::Remove, format!("removed {field}, which is set at run time"))
            }
            (Kind::SecretKey(_), _) if self.world.deployment.is_preview => {
                return self.notify(format!("the real run will keep the live values of the empty keys in {object}"));
            }
            (Kind::SecretKey(key), copy) => {
                self.warn_of_copy(object);
                let change = Change::new(object, Path::of("data").key(key), copy, format!("kept the live {key}"));
                Change { about: path, ..change }.and(Path::of("stringData").key(key), Action::Remove)
            }
            (_, copy) => {
                if kind == Kind::FailurePolicy {
                    self.warn_of_copy(object);
                }
                Change::new(object, path, copy, format!("kept the live {field}"))
            }
        };
        self.add(object, change.repairing(&[&contested_field::RULE]));
    }
}

/// Safe on a Pod or Job too: the server gives both spellings the same value.
fn rename_account(workload: &Workload) -> Option<Change> {
    let account = workload.spec()[DEPRECATED].non_empty()?;
    let (action, summary) = match workload.spec().get(NAME) {
        None => (Action::Rename(NAME), "renamed serviceAccount to serviceAccountName"),
        Some(name) if name == account => (Action::Remove, "removed serviceAccount"),
        Some(_) => return None,
    };
    Some(
        Change::new(workload.object, workload.spec_path().key(DEPRECATED), action, summary)
            .repairing(&[&deprecated_service_account::RULE]),
    )
}
