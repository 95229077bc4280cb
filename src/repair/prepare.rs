//! The writes that caulk makes before or after Helm's, because no manifest can express them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{CaMode, Options, owners};
use crate::apply::{
    Effect, Field, HELM_MANAGER, LiveField, Method, disambiguated_lists, managed_by_alone,
};
use crate::context::Context;
use crate::history::accounts::{AccountFields, StaleAccount, stale_account};
use crate::history::bundle::{field_of, has_unexpired};
use crate::history::orphans::{self, Remedy};
use crate::history::{deletions, leftovers};
use crate::manifest::{Action, Edit, FieldPath, Fields, Object, ObjectName};
use crate::pki::Bundle;
use crate::trust::{Graph, Site, Workload};

/// A write to a live object. It is valid only while the object is as it was read.
pub struct Preparation {
    pub live: Object,
    pub fields: Vec<(FieldPath, Value)>,
    /// It removes something that the deployed revision needs, should Helm then fail.
    pub needs_undo: bool,
    /// What is done and why, with nothing private.
    pub summary: String,
}

impl Preparation {
    /// A write of one field that is harmless if nothing follows it.
    fn new(live: &Object, path: FieldPath, value: Value, summary: String) -> Self {
        Self {
            live: live.clone(),
            fields: vec![(path, value)],
            needs_undo: false,
            summary,
        }
    }

    fn undoable(self) -> Self {
        Self {
            needs_undo: true,
            ..self
        }
    }

    /// A write that gives `live` these `managedFields`.
    pub(super) fn of_owners(live: &Object, managers: Value, summary: String) -> Self {
        Self::new(
            live,
            FieldPath::of("metadata.managedFields"),
            managers,
            summary,
        )
    }

    /// Whether it changes no value, but only who owns one.
    pub fn changes_only_owners(&self) -> bool {
        self.fields
            .iter()
            .all(|(path, _)| path.last_key() == Some("managedFields"))
    }

    /// The live object once the write has been made.
    pub fn result(&self) -> Object {
        let mut result = self.live.value.clone();
        for (path, value) in self.fields.clone() {
            let action = Action::Set(value);
            Edit { path, action }.apply_to(&mut result);
        }
        self.live.with_value(result)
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
            && let Some(write) = drop_leftover(context, object)
                .or_else(|| drop_orphan(context, object))
                .or_else(|| write_ambiguous_entries(context, object))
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
    let bundles = graph.points.iter().map(|it| field_of(context, &it.site));
    fields.extend(bundles.filter(owners::is_shared_now));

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
    let (keys, owners) = (
        Vec::from_iter(keys).join(", "),
        Vec::from_iter(owners).join(", "),
    );
    Some(Preparation::of_owners(
        live,
        managed_by_alone(Some(HELM_MANAGER), live, &paths),
        format!("take {keys} from {owners}, so that Helm can change it"),
    ))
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
        // A renamed webhook has inherited its bundle from one of those, and must not lose it.
        for site in Site::all_in(object) {
            if let Some((_, entry)) = &site.webhook
                && site.counterpart(live).is_none()
                && site.bundle_field().is_some()
            {
                webhooks.push(entry.read(&object.value).clone());
            }
        }
        let what = format!("the webhook {}", names.join(", "));
        ("webhooks", webhooks.into(), what)
    };
    let summary = format!("remove {what}, which the chart drops and {owner} would keep as a stub");
    Some(Preparation::new(live, FieldPath::of(path), value, summary).undoable())
}

fn drop_orphan<'a>(context: Context<'a>, object: &'a Object) -> Option<Preparation> {
    for orphan in orphans::find(context, object) {
        if let Remedy::Patch { strategy, kind } = orphan.remedy {
            let (live, path) = (
                context.live(object).found()?,
                FieldPath::of("spec").key(strategy),
            );
            let summary = format!(
                "remove the defaulted rollingUpdate, which does not go with {}",
                orphan.forbidden_by
            );
            return Some(Preparation::new(live, path, json!({"type": kind}), summary).undoable());
        }
    }
    None
}

/// Writes the list entries that Helm's patch would mix up. The last manifest gets them too, for as
/// long as Helm runs.
fn write_ambiguous_entries<'a>(context: Context<'a>, object: &'a Object) -> Option<Preparation> {
    let has_such_lists = object.kind() == "Service" && object.group().is_empty()
        || Workload::of(object).is_some_and(|it| it.is_editable());
    if !has_such_lists || Method::of(context, object) != Method::ThreeWayPatch {
        return None;
    }
    let live = context.live(object).found()?;
    let mut lists = disambiguated_lists(&object.value, &live.value).into_iter();
    let (path, list) =
        lists.find(|(path, _)| LiveField::read(live, path).other_owner().is_none())?;
    let summary = format!("write the entries of {path} that Helm's patch would take for one");
    Some(Preparation::new(live, path, list, summary).undoable())
}

/// Adds the CAs of the manifest in `graph` to the live bundles that lack them.
///
/// Helm applies Secrets and workloads first, and may fail before it reaches a bundle. And its own
/// rollback takes a CA away at once, from pods that may already serve a certificate from it.
pub fn trust(graph: &Graph, options: &Options, moment: Moment) -> Vec<Preparation> {
    let (context, mut writes) = (graph.context, BTreeMap::<ObjectName, Preparation>::new());
    for point in graph.points.iter().filter(|it| it.is_verified()) {
        let (object, Some(live)) = (point.site.object, point.live_bundle()) else {
            continue;
        };
        let trusted = &live.bundle.certificates;
        let mut missing = point.bundle.certificates.clone();
        missing.retain(|ca| !trusted.contains(ca) && !ca.is_expired(context.now));
        let is_due = match moment {
            Moment::BeforeHelm => {
                let field = field_of(context, &point.site);
                !trusted.is_empty() && field.effect(field.rendered) == Effect::Overwritten
            }
            Moment::AfterRollback => live.field.writer().is_none(),
        };
        // A URL without a bundle relies on the system's CAs, which any bundle would shut out.
        let takes_no_bundle =
            live.site.is_insecure() || point.backend.is_url() && trusted.is_empty();
        if missing.is_empty()
            || !is_due
            || takes_no_bundle
            || !options.decides_trust()
            || !options.may_edit(object)
            || !context.is_applied(object)
            || !context.is_in_release_of(object, live.site.object)
        {
            continue;
        }
        let write = writes
            .entry(object.full_name())
            .or_insert_with(|| Preparation {
                live: live.site.object.clone(),
                fields: Vec::new(),
                needs_undo: false,
                summary: match moment {
                    Moment::BeforeHelm => "trust the new CA before any pod can serve it".into(),
                    Moment::AfterRollback => {
                        "trust the CA that Helm's rollback has taken away".into()
                    }
                },
            });
        let bundle = Bundle::encode(trusted.iter().chain(&missing));
        write.fields.push((live.site.bundle_path(), bundle.into()));
    }
    writes.into_values().collect()
}

/// When [`trust`] is asked.
#[derive(Clone, Copy)]
pub enum Moment {
    BeforeHelm,
    /// The manifest is that of an upgrade which failed, and which Helm has rolled back.
    AfterRollback,
}

/// Has Helm keep each object whose deletion would lose data.
pub fn keep_data(graph: &Graph) -> Vec<Preparation> {
    let mut writes = BTreeMap::new();
    for deletion in deletions::in_use(graph).iter().filter(|it| it.is_loss()) {
        let live = deletion.object;
        let mut annotations = live.value["metadata"]["annotations"].clone();
        annotations["helm.sh/resource-policy"] = "keep".into();
        let summary = "have Helm keep it, since it holds data or an address; delete it yourself if \
                       it is no longer needed";
        let path = FieldPath::of("metadata.annotations");
        if live.origin.is_none() {
            writes.insert(
                live.full_name(),
                Preparation::new(live, path, annotations, summary.into()),
            );
        }
    }
    writes.into_values().collect()
}
