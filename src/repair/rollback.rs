//! Turns a stored revision back into what its chart rendered, to be decided on afresh.
//!
//! caulk's edits to a revision suited the cluster of that day. Where it stored a live value, the
//! chart's own is lost, so the value is brought up to date and keeps its record.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::{Change, Repairs, disown, is_opted_out};
use crate::apply::Field;
use crate::context::Context;
use crate::history::bundle::field_of;
use crate::history::edits::{self, Edits, FieldRecord, Recorded};
use crate::manifest::{Action, FieldPath, Object, Step};
use crate::pki::{Bundle, Certificate};
use crate::trust::{Graph, TrustPoint};

/// The edits that undo caulk's in the revision in `graph`. `chart_text` is its values and
/// templates.
pub fn without_past_decisions(graph: &Graph, chart_text: &str) -> Repairs {
    let context = graph.context;
    let (mut changes, mut settled) = (Vec::new(), HashSet::new());
    for point in &graph.points {
        let field = field_of(context, &point.site);
        let mut own = point.bundle.certificates.clone();
        own.retain(|ca| disown::is_charts_own(ca, chart_text));
        let action = match field.record_on(Some(field.object)) {
            Recorded::Field(record) if record.is_live_value => {
                Some(refreshed_bundle(point, &field, own))
            }
            Recorded::Field(record) => without_old_cas(point, &record),
            // caulk 0.1 may have stored a live value here, which `disown` can tell.
            _ if own.is_empty() => continue,
            _ => None,
        };
        settled.insert((field.object.origin.clone(), field.path.clone()));
        if let (Some(action), Some(_)) = (action, field.rendered) {
            changes.push(Change::new(field.object, field.path, action, ""));
        }
    }
    let mut others = disown::repairs_of_history(graph, chart_text).changes;
    for object in context.input.objects().filter(|it| !is_opted_out(it)) {
        others.extend(refresh_live_values(context, object));
    }
    others.retain(|change| settled.insert((change.origin.clone(), change.about.clone())));
    changes.extend(others);
    Repairs {
        changes,
        ..Repairs::default()
    }
}

/// Today's live bundle, with the chart's own CAs from the stored one.
fn refreshed_bundle(point: &TrustPoint, field: &Field, mut own: Vec<Certificate>) -> Action {
    let live = point.live_certificates();
    own.retain(|ca| !live.contains(ca));
    match field.live_value() {
        _ if !own.is_empty() => Action::Set(Bundle::encode(own.iter().chain(live)).into()),
        Some(value) if !live.is_empty() => Action::Set(value.clone()),
        _ => Action::Remove,
    }
}

fn without_old_cas(point: &TrustPoint, record: &FieldRecord) -> Option<Action> {
    let mut own = point.bundle.certificates.clone();
    own.retain(|ca| !record.old.iter().any(|old| old.is(ca)));
    if record.previously_rendered == edits::digest(None) || own.is_empty() {
        Some(Action::Remove)
    } else {
        (!record.old.is_empty()).then(|| Action::Set(Bundle::encode(&own).into()))
    }
}

/// Updates the live values stored in other fields, and drops all other records from the annotation.
fn refresh_live_values<'a>(context: Context<'a>, object: &'a Object) -> Vec<Change> {
    let Some(text) = object.annotation(edits::ANNOTATION) else {
        return Vec::new();
    };
    let mut stored: Edits = serde_json::from_str(text).unwrap_or_default();
    // A rotator's keys are `disown`'s to take out.
    stored
        .fields
        .retain(|_, record| record.is_live_value && object.kind() != "Secret");
    for record in stored.fields.values_mut() {
        record.old.clear();
    }
    let annotation = FieldPath::of("metadata.annotations").key(edits::ANNOTATION);
    let mut changes = match stored.encode() {
        Some(text) if !stored.fields.is_empty() => vec![Change::set(object, annotation, text, "")],
        _ => return vec![Change::new(object, annotation, Action::Remove, "")],
    };
    for path in paths_in(&object.value) {
        let field = Field::of(context, object, path);
        if let Some(live) = field.live_value()
            && field.rendered != Some(live)
            && stored.fields.contains_key(&field.key())
        {
            changes.push(Change::set(object, field.path, live.clone(), ""));
        }
    }
    changes
}

fn paths_in(root: &Value) -> BTreeSet<FieldPath> {
    let mut paths = BTreeSet::new();
    FieldPath::for_each_scalar(root, &mut |scalar, _| {
        let mut path = FieldPath::default();
        for step in scalar.steps() {
            path = match step {
                Step::Key(key) => path.key(key),
                Step::Index(index) => path.index(*index),
            };
            paths.insert(path.clone());
        }
    });
    paths
}
