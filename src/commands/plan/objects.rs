//! What an upgrade does to each object.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::diff::Differ;
use super::planned::WithCaulk;
use crate::apply::{apply, is_recreated};
use crate::context::Context;
use crate::helm::StaleCrd;
use crate::history::deletions;
use crate::manifest::{Fields, Object, differences};

/// The parts of `metadata` that the server keeps for itself.
const SERVERS_METADATA: [&str; 5] = [
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "uid",
];

/// What happens to an object, the most drastic first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Delete,
    Replace,
    /// It is in `crds/`, differs from the cluster, and is not applied.
    Skip,
    Change,
    Create,
}

/// One object that does not stay as it is.
#[derive(Serialize)]
pub struct ObjectChange {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    pub action: Action,
    /// The fields that change.
    pub fields: Vec<String>,
    pub hook: bool,
    /// With `--diff`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// The changes of `plan`, whose output is in `context`, the most drastic first and hooks last.
pub fn changes(context: Context, plan: &WithCaulk, with_diff: bool) -> Vec<ObjectChange> {
    let differ = with_diff.then(|| Differ::of(context, &plan.removals));
    let mut changes = Vec::new();
    let mut add = |object: &Object, action, [before, after]: [&Value; 2], fields| {
        let stored = if after.is_null() { before } else { after };
        changes.push(ObjectChange {
            namespace: stored["metadata"]["namespace"]
                .non_empty()
                .map(str::to_owned),
            fields,
            hook: object.is_hook(),
            diff: differ.as_ref().map(|it| it.diff(before, after)),
            ..ObjectChange::of(object, action)
        });
    };
    for object in context.input.objects().filter(|it| context.is_applied(it)) {
        let live = context.live(object);
        // The context has caulk's own writes in it.
        let unprepared = live
            .found()
            .map(|it| plan.prepared.edited.get(&it.full_name()).unwrap_or(it));
        let before = unprepared.map_or(Value::Null, |it| it.value.clone());
        let mut after = apply(context, object).value;
        if context.dry_run(object).is_none_or(|it| !it.is_accepted()) && live.found().is_none() {
            after["metadata"]["namespace"] = context.input.namespace_of(object).into();
        }
        // The schemas of a CRD are not at hand.
        let has_new_spec =
            after["metadata"]["generation"].as_u64() > before["metadata"]["generation"].as_u64();
        let [before, after] = [before, after].map(declared);
        let mut fields =
            Vec::from_iter(differences(&before, &after).iter().map(ToString::to_string));
        if has_new_spec
            && object.kind() == "CustomResourceDefinition"
            && !fields.iter().any(|it| it.starts_with("spec"))
        {
            fields.push("spec.versions".into());
        }
        let action = if live.is_absent() {
            Action::Create
        } else if plan.prepared.recreates(object) || object.is_hook() && is_recreated(object) {
            Action::Replace
        } else if !fields.is_empty() {
            Action::Change
        } else {
            continue;
        };
        if live.found().is_none() || object.is_hook() {
            fields.clear();
        }
        add(object, action, [&before, &after], fields);
    }
    for live in deletions::deleted(context)
        .into_iter()
        .chain(&plan.removals)
    {
        add(
            live,
            Action::Delete,
            [&declared(live.value.clone()), &Value::Null],
            Vec::new(),
        );
    }
    changes.extend(
        context
            .stale_crds()
            .iter()
            .map(|it| ObjectChange::of_crd(it, context.operation.applies_crds)),
    );
    changes.sort_by_key(|it| (it.hook, it.action));
    changes
}

/// An object without its status and the server's own metadata.
fn declared(mut value: Value) -> Value {
    if let Some(fields) = value.as_object_mut() {
        fields.shift_remove("status");
        if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
            metadata.retain(|key, _| !SERVERS_METADATA.contains(&key.as_str()));
        }
    }
    value
}

impl ObjectChange {
    fn of(object: &Object, action: Action) -> Self {
        Self {
            kind: object.kind().to_owned(),
            namespace: None,
            name: object.name().to_owned(),
            action,
            fields: Vec::new(),
            hook: false,
            diff: None,
        }
    }

    /// What happens to a CRD of `crds/`. `applies` says whether `--crds` is given.
    pub fn of_crd(crd: &StaleCrd, applies: bool) -> Self {
        let action = match crd.obstacle {
            None if applies && crd.is_new => Action::Create,
            None if applies => Action::Change,
            _ => Action::Skip,
        };
        Self::of(&crd.object, action)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Delete => "delete",
            Self::Replace => "replace",
            Self::Skip => "skip",
            Self::Change => "change",
            Self::Create => "create",
        })
    }
}
