//! Edits to the revision that Helm compares with, for as long as it runs. Without a field there,
//! Helm leaves the live value alone. With one that the output lacks, it deletes the live value.

use serde_json::Value;

use super::{Change, Options, Repairer, Repairs};
use crate::apply::{
    Effect, Field, FieldState, Method, disambiguated_lists, effect, may_lose_entries,
};
use crate::cluster::Seen;
use crate::history::edits::{self, Edits, FieldRecord};
use crate::history::failures::{failed_manifests, left_fields};
use crate::manifest::{Action, Edit, FieldPath, Fields, Object};
use crate::trust::Graph;

impl<'a> Repairer<'_, 'a> {
    /// Adds the edit to the last manifest for a field whose live value is to stay. `record` tells
    /// the decision that follows what this one has found.
    pub(super) fn hand_over(&mut self, field: &Field<'a>, record: &FieldRecord) {
        let (Some(last), state) = (field.last_object(), field.state()) else {
            return;
        };
        let Some(path) = field.path.counterpart(&field.object.value, &last.value) else {
            return;
        };
        let disowned = FieldState {
            stored: Seen::Absent,
            ..state
        };
        // Where Helm sends only what the manifests differ in, they must agree instead.
        let wanted = field
            .rendered
            .filter(|_| state.method == Method::TwoWayPatch);
        if state.live.is_none()
            || state.stored.found() == wanted
            || effect(disowned, None) != Effect::Untouched
        {
            return;
        }
        let action = wanted.cloned().map_or(Action::Remove, Action::Set);
        let summary = format!("leave {} to the cluster", field.key());
        self.repairs
            .hand_over
            .push(Change::new(last, path, action, summary));
        let (_, edits) = self
            .handed_over
            .entry(last.origin.clone())
            .or_insert_with(|| (last, edits_on(last)));
        edits.fields.insert(field.key(), record.clone());
    }

    /// Adds the `caulk/edits` annotations that go with those edits.
    pub(super) fn annotate_handed_over(&mut self) {
        for (last, edits) in std::mem::take(&mut self.handed_over).into_values() {
            let path = FieldPath::of("metadata.annotations").key(edits::ANNOTATION);
            self.repairs
                .hand_over
                .extend(edits.encode().map(|text| Change::set(last, path, text, "")));
        }
    }
}

impl Repairs {
    /// Puts into the last manifest the list entries that caulk writes before Helm, so that Helm's
    /// patch leaves them alone.
    pub fn of_ambiguous_entries(graph: &Graph, options: &Options) -> Self {
        let (context, mut repairs) = (graph.context, Self::default());
        for object in context.input.objects().filter(|it| options.may_edit(it)) {
            if let Some(last) = context
                .last(object)
                .found()
                .filter(|_| may_lose_entries(context, object))
            {
                let lists = disambiguated_lists(&object.value, &last.value).into_iter();
                repairs
                    .changes
                    .extend(lists.map(|(path, list)| Change::set(last, path, list, "")));
            }
        }
        repairs
    }

    /// Puts into the last manifest the fields that failed revisions have left in the objects of
    /// `graph`, so that Helm's own patch removes them.
    pub fn of_failed_revisions(graph: &Graph, options: &Options) -> Self {
        let (context, mut repairs) = (graph.context, Self::default());
        let failed = failed_manifests(context);
        for object in context
            .input
            .objects()
            .filter(|it| !it.is_hook() && options.may_edit(it))
        {
            if let Some(left) = left_fields(context, &failed, object)
                && let Some(last) = context.last(object).found()
            {
                let names = Vec::from_iter(left.paths.iter().map(ToString::to_string)).join(", ");
                let summary = format!("have Helm undo {names}, which a failed revision has left");
                let mut change = Change::new(last, FieldPath::default(), Action::Remove, summary);
                change.edits = edits_between(FieldPath::default(), &last.value, &left.base);
                repairs.changes.push(change);
            }
        }
        repairs
    }
}

/// The edits that add to `old` what `new` has, with each list as a whole.
fn edits_between(path: FieldPath, old: &Value, new: &Value) -> Vec<Edit> {
    if old.is_object() && new.is_object() {
        let fields = new.entries();
        return fields
            .flat_map(|(key, it)| edits_between(path.key(key), &old[key], it))
            .collect();
    }
    let action = Action::Set(new.clone());
    Vec::from_iter((old != new).then_some(Edit { path, action }))
}

fn edits_on(object: &Object) -> Edits {
    let text = object.annotation(edits::ANNOTATION).unwrap_or_default();
    serde_json::from_str(text).unwrap_or_default()
}
