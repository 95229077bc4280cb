//! `--prepare`: the writes that must come before Helm's, because no manifest can express them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{CaMode, Options};
use crate::apply::{Effect, Field, HELM_MANAGER, managed_by_alone};
use crate::context::Context;
use crate::history::accounts::{AccountFields, StaleAccount, stale_account};
use crate::history::bundle::{field_of, has_unexpired};
use crate::history::leftovers;
use crate::history::orphans::{self, Remedy};
use crate::manifest::{Action, Edit, FieldPath, Fields, Object, ObjectName};
use crate::trust::Graph;

/// A write to one field of a live object. It is valid only while the object is as it was read.
pub struct Preparation {
    pub live: Object,
    pub path: FieldPath,
    pub value: Value,
    /// What is done and why, with nothing private.
    pub summary: String,
}

impl Preparation {
    /// The live object once the write has been made.
    pub fn result(&self) -> Object {
        let (mut value, path) = (self.live.value.clone(), self.path.clone());
        let action = Action::Set(self.value.clone());
        Edit { path, action }.apply_to(&mut value);
        self.live.with_value(value)
    }
}

/// The writes that the output in `graph` needs: one for each object at most, so ask again after.
pub fn writes(graph: &Graph, options: &Options) -> Vec<Preparation> {
    let context = graph.context;
    let mut writes = BTreeMap::<ObjectName, Preparation>::new();
    let mut conflicts = BTreeMap::<ObjectName, Vec<Field>>::new();
    for field in fields_to_take(graph, options) {
        if options.may_edit(field.object) {
            let name = field.object.full_name();
            conflicts.entry(name).or_default().push(field);
        }
    }
    for (name, fields) in conflicts {
        writes.extend(hand_to_helm(&fields).map(|write| (name, write)));
    }
    for object in context.input.objects() {
        if options.may_edit(object)
            && let Some(write) =
                drop_leftover(context, object).or_else(|| drop_orphan(context, object))
        {
            writes.insert(object.full_name(), write);
        }
    }
    // Helm checks only after the post-renderer that an object is this release's to change.
    let is_named = context.operation.release.is_some();
    writes.retain(|_, write| is_named && context.is_in_release_of(&write.live, &write.live));
    writes.into_values().collect()
}

/// The conflicting fields that caulk has decided on. Other conflicts are the user's to settle.
fn fields_to_take<'a>(graph: &Graph<'a>, options: &Options) -> Vec<Field<'a>> {
    let (context, mut fields) = (graph.context, Vec::new());
    for point in &graph.points {
        if options.mode == CaMode::Keep {
            break;
        }
        if has_unexpired(context, &point.bundle.certificates) {
            fields.push(field_of(context, &point.site));
        }
        if let Some(serving) = &point.rendered {
            let secret = &serving.secret;
            for entry in secret.entries.iter().filter(|entry| entry.holds_pem()) {
                fields.push(Field::of(context, secret.object, entry.path.clone()));
            }
        }
    }
    fields.retain(|field| field.effect(field.rendered) == Effect::Conflict);

    for workload in graph.workloads.iter().filter(|it| it.is_editable()) {
        let account = AccountFields::of(context, workload);
        if let Some(StaleAccount::Removed(_) | StaleAccount::Dangling(_)) =
            stale_account(context, workload)
            && !account.can_set_both("")
        {
            fields.extend([account.name, account.deprecated]);
        }
    }
    fields
}

/// Makes Helm the only manager of `fields`. No value changes, so Helm need not get to run.
fn hand_to_helm(fields: &[Field]) -> Option<Preparation> {
    let live = fields.first()?.live_object()?;
    let (mut paths, mut keys, mut owners) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for field in fields {
        paths.extend(field.path.counterpart(&field.object.value, &live.value));
        keys.insert(field.key());
        owners.extend(field.live.managers.iter().map(|manager| manager.name));
    }
    owners.remove(HELM_MANAGER);
    Some(Preparation {
        live: live.clone(),
        path: FieldPath::of("metadata.managedFields"),
        value: managed_by_alone(HELM_MANAGER, live, &paths),
        summary: format!(
            "take {} from {}, so that Helm can change it",
            Vec::from_iter(keys).join(", "),
            Vec::from_iter(owners).join(", ")
        ),
    })
}

fn drop_leftover<'a>(context: Context<'a>, object: &'a Object) -> Option<Preparation> {
    if !leftovers::may_be_in(context, object) {
        return None;
    }
    let leftovers = leftovers::find(context, object, context.last(object).found()?);
    let (live, owner) = (leftovers.first()?.site.object, leftovers[0].owner);
    let names: Vec<_> = leftovers
        .iter()
        .filter_map(|leftover| leftover.site.webhook_name())
        .collect();
    let (path, value, what) = if names.is_empty() {
        let what = "the conversion".to_owned();
        ("spec.conversion", json!({"strategy": "None"}), what)
    } else {
        let mut webhooks = live.value["webhooks"].items().to_vec();
        webhooks.retain(|webhook| !names.contains(&webhook["name"].text()));
        let what = format!("the webhook {}", names.join(", "));
        ("webhooks", webhooks.into(), what)
    };
    Some(Preparation {
        live: live.clone(),
        path: FieldPath::of(path),
        value,
        summary: format!("remove {what}, which the chart drops and {owner} would keep as a stub"),
    })
}

fn drop_orphan<'a>(context: Context<'a>, object: &'a Object) -> Option<Preparation> {
    for orphan in orphans::find(context, object) {
        if let Remedy::Patch { strategy, kind } = orphan.remedy {
            return Some(Preparation {
                live: context.live(object).found()?.clone(),
                path: FieldPath::of("spec").key(strategy),
                value: json!({"type": kind}),
                summary: format!(
                    "remove the defaulted rollingUpdate, which does not go with {}",
                    orphan.forbidden_by
                ),
            });
        }
    }
    None
}
