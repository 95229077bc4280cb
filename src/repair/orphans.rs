//! Removes fields that are left over from another strategy, Service type or cluster.

use serde_json::Value;

use super::{Change, Repairer};
use crate::apply::{Effect, Field};
use crate::history::orphans::{self, Remedy};
use crate::manifest::{Action, FieldPath, Object};

/// The groups whose kinds accept an update without a version.
const UPDATED_UNCONDITIONALLY: [&str; 5] = [
    "",
    "apps",
    "batch",
    "networking.k8s.io",
    "rbac.authorization.k8s.io",
];

impl<'a> Repairer<'_, 'a> {
    /// Removes exported metadata, and fields that the object's type or strategy forbids.
    pub(super) fn remove_orphans(&mut self) {
        for object in self.context.input.objects() {
            if self.may_edit(object) {
                self.remove_exported_fields(object);
                self.remove_forbidden_fields(object);
            }
        }
    }

    fn remove_exported_fields(&mut self, object: &'a Object) {
        for path in orphans::exported_fields(object) {
            if !self.is_needed_version(object, &path) {
                let summary = format!("removed {path}");
                self.add(object, Change::new(object, path, Action::Remove, summary));
            }
        }
    }

    fn remove_forbidden_fields(&mut self, object: &'a Object) {
        for orphan in orphans::find(self.context, object) {
            let action = match orphan.remedy {
                Remedy::Remove => Action::Remove,
                Remedy::SetNull => Action::Set(Value::Null),
                Remedy::Patch { .. } => continue,
            };
            let field = orphan.path.last_key().unwrap_or_default();
            let summary = format!(
                "dropped {field}, which does not go with {}",
                orphan.forbidden_by
            );
            self.add(object, Change::new(object, orphan.path, action, summary));
        }
    }

    /// Whether this is a `resourceVersion` that must stay. Helm's patch sends null for a field that
    /// has left the manifest, and most kinds refuse an update without a version.
    fn is_needed_version(&self, object: &'a Object, path: &FieldPath) -> bool {
        if path.last_key() != Some("resourceVersion")
            || UPDATED_UNCONDITIONALLY.contains(&object.group())
        {
            return false;
        }
        let field = Field::of(self.context, object, path.clone());
        let is_unseen = self.context.cluster.has_cluster() && !self.context.live(object).is_known();
        field.state().method.is_patch() && (is_unseen || field.effect(None) == Effect::Deleted)
    }
}
