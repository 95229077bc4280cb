//! Repairs to fields other than bundles.

use serde_json::Value;

use super::yielding::yield_to;
use super::{CaMode, Change, Planner};
use crate::manifest::{Action, FieldPath, Fields, Object};
use crate::trust::Workload;
use crate::upgrade::accounts::{self, DEPRECATED, NAME, StaleAccount};
use crate::upgrade::contested::{self, ContestedField, Kind};
use crate::upgrade::orphans::exported_fields;
use crate::upgrade::orphans::{self, Remedy};
use crate::upgrade::{Field, Method};

impl<'a> Planner<'_, 'a> {
    pub(super) fn plan_fields(&mut self) {
        let graph = self.graph;
        for workload in &graph.workloads {
            let change = if self.options.edits_source {
                rename_account(workload)
            } else {
                self.repair_account(workload)
            };
            if let Some(change) = change.filter(|_| self.may_edit(workload.object)) {
                self.add(workload.object, change);
            }
        }
        for object in graph.context.input.objects() {
            if self.may_edit(object) {
                self.remove_leftovers(object);
            }
        }
        for contest in contested::find(graph) {
            if self.may_edit(contest.object) {
                self.yield_contest(contest);
            }
        }
    }

    fn repair_account(&self, workload: &Workload<'a>) -> Option<Change> {
        if !workload.is_editable() {
            return None;
        }
        let (object, name, deprecated) = (
            workload.object,
            workload.spec_path().key(NAME),
            workload.spec_path().key(DEPRECATED),
        );
        if let Some(account) = accounts::to_mirror(self.context, workload) {
            let change = Change::set(
                object,
                name,
                account,
                "copied serviceAccount into serviceAccountName",
            );
            return Some(Change {
                about: deprecated,
                ..change
            });
        }
        match accounts::stale_account(self.context, workload)? {
            StaleAccount::Removed(account) | StaleAccount::Dangling(account) => {
                let change = Change::set(
                    object,
                    name,
                    "",
                    format!("cleared the service account {account}"),
                );
                Some(change.and(deprecated, Action::Set("".into())))
            }
            StaleAccount::Foreign {
                account,
                at_risk: true,
            } => Some(Change::set(
                object,
                name,
                account,
                format!("kept the service account {account}, which someone else set"),
            )),
            StaleAccount::Foreign { .. } | StaleAccount::Orphaned(_) => None,
        }
    }

    fn remove_leftovers(&mut self, object: &'a Object) {
        for path in exported_fields(object) {
            if self.needs_resource_version(object, &path) {
                continue;
            }
            let summary = format!("removed {path}");
            self.add(object, Change::new(object, path, Action::Remove, summary));
        }
        for orphan in orphans::find(self.context, object) {
            let action = match orphan.remedy {
                Remedy::Remove => Action::Remove,
                Remedy::SetNull => Action::Set(Value::Null),
                Remedy::Patch(_) => continue,
            };
            let summary = format!(
                "dropped {}, which does not go with {}",
                orphan.path.last_key().unwrap_or_default(),
                orphan.forbidden_by
            );
            self.add(object, Change::new(object, orphan.path, action, summary));
        }
    }

    /// Helm's patch sends null for a field that has left the manifest, and most kinds refuse an update
    /// without a version.
    fn needs_resource_version(&self, object: &'a Object, path: &FieldPath) -> bool {
        const UPDATED_UNCONDITIONALLY: [&str; 5] = [
            "",
            "apps",
            "batch",
            "networking.k8s.io",
            "rbac.authorization.k8s.io",
        ];
        path.last_key() == Some("resourceVersion")
            && self.context.cluster.has_cluster()
            && !UPDATED_UNCONDITIONALLY.contains(&object.group())
            && Method::of(self.context, object).is_patch()
            && !self
                .context
                .last(object)
                .and_then(|last| path.get(&last.value))
                .is_absent()
    }

    fn yield_contest(
        &mut self,
        ContestedField {
            object,
            path,
            kind,
            live,
            ..
        }: ContestedField<'a>,
    ) {
        let Some(live) = live else { return };
        let action = match kind {
            // Without its selector, a stored revision would make a webhook that catches every namespace.
            Kind::NamespaceSelector => Action::Set(live.value.clone()),
            Kind::SecretKey(_) if self.options.mode == CaMode::Keep => return,
            other => yield_to(&Field::of(
                self.context,
                object,
                match other {
                    Kind::SecretKey(key) => FieldPath::of("data").key(key),
                    _ => path.clone(),
                },
            )),
        };
        let field = path.last_key().unwrap_or_default().to_owned();
        let change = match (kind, action) {
            (_, Action::Remove) => Change::new(
                object,
                path,
                Action::Remove,
                format!("removed {field}, which is set at run time"),
            ),
            (Kind::SecretKey(_), _) if self.context.operation.is_preview => {
                return self.notify(format!(
                    "the real run will keep the live values of the empty keys in {object}"
                ));
            }
            (Kind::SecretKey(key), copy) => {
                self.warn_of_copy(object);
                let change = Change::new(
                    object,
                    FieldPath::of("data").key(key),
                    copy,
                    format!("kept the live {key}"),
                );
                Change {
                    about: path,
                    ..change
                }
                .and(FieldPath::of("stringData").key(key), Action::Remove)
            }
            (_, copy) => {
                if kind == Kind::FailurePolicy {
                    self.warn_of_copy(object);
                }
                Change::new(object, path, copy, format!("kept the live {field}"))
            }
        };
        self.add(object, change);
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
