//! Turns a stored revision back into what its chart rendered, to be decided on afresh.
//!
//! What caulk put into a revision was right for the cluster of that day.

use std::collections::HashSet;

use super::{Change, Plan, disown, is_opted_out};
use crate::manifest::{Action, FieldPath};
use crate::pki::Bundle;
use crate::trust::{Context, Graph, TrustPoint};
use crate::upgrade::bundle::field_of;
use crate::upgrade::edits::{self, Recorded};

/// `graph` is of the revision, and `chart_text` its values and templates.
pub fn without_past_decisions(graph: &Graph, chart_text: &str) -> Plan {
    let mut changes = disown::plan(graph, chart_text).changes;
    let disowned: HashSet<_> = changes
        .iter()
        .map(|change| (change.origin.clone(), change.about.clone()))
        .collect();
    for point in &graph.points {
        let (object, path) = (point.site.object, point.site.bundle_path());
        if !disowned.contains(&(object.origin.clone(), path.clone()))
            && let Some(action) = undo(graph.context, point)
        {
            changes.push(Change::new(object, path, action, ""));
        }
    }
    let annotation = FieldPath::of("metadata.annotations").key(edits::ANNOTATION);
    for object in graph.context.input.objects() {
        if annotation.get(&object.value).is_some() && !is_opted_out(object) {
            changes.push(Change::new(object, annotation.clone(), Action::Remove, ""));
        }
    }
    Plan {
        changes,
        ..Plan::default()
    }
}

fn undo<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Option<Action> {
    let field = field_of(context, &point.site);
    let (Some(_), Recorded::Field(record)) = (field.rendered, field.record_on(Some(field.object)))
    else {
        return None;
    };
    let mut own = point.bundle.certificates.clone();
    own.retain(|ca| !record.old.iter().any(|old| old.is(ca)));
    if record.copy || record.said == edits::digest(None) || own.is_empty() {
        Some(Action::Remove)
    } else {
        (!record.old.is_empty()).then(|| Action::Set(Bundle::encode(&own).into()))
    }
}
