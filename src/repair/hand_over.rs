//! Takes a field out of the revision that Helm compares with, so that Helm leaves the live value
//! alone and no revision needs to store it.

use super::{Change, Repairer};
use crate::apply::{Effect, Field, FieldState, Method, effect};
use crate::cluster::Seen;
use crate::history::edits::{self, Edits, FieldRecord};
use crate::manifest::{Action, FieldPath, Object};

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

fn edits_on(object: &Object) -> Edits {
    let text = object.annotation(edits::ANNOTATION).unwrap_or_default();
    serde_json::from_str(text).unwrap_or_default()
}
