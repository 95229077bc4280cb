//! Whose pods an upgrade replaces.

use serde_json::Value;

use crate::apply::{Effect, Field};
use crate::context::Context;
use crate::manifest::FieldPath;
use crate::trust::Workload;

/// Whether applying `workload` replaces pods that run now.
pub fn restarts<'a>(context: Context<'a>, workload: &Workload<'a>) -> bool {
    let object = workload.object;
    if object.origin.is_none() || !workload.rolls_by_itself() || !context.is_applied(object) {
        return false;
    }
    let Some(live) = context.live(object).found() else {
        return false;
    };
    let mut paths = scalars_under(&workload.template, &object.value);
    if let Some(last) = context.last(object).found() {
        for path in scalars_under(&workload.template, &last.value) {
            match path.counterpart(&last.value, &object.value) {
                Some(path) => paths.push(path),
                // An item has left a list, unless a failed upgrade has taken it out already.
                None if path.counterpart(&last.value, &live.value).is_some() => return true,
                None => {}
            }
        }
    }
    paths
        .into_iter()
        .any(|path| changes(&Field::of(context, object, path)))
}

fn changes(field: &Field) -> bool {
    // The server respells some values, such as quantities, and drops `false` and zero. So one that
    // stands still counts only when someone else has edited it.
    if field.stored().found() == field.rendered && field.live.other_owner().is_none() {
        return false;
    }
    matches!(
        field.effect(field.rendered),
        Effect::Overwritten | Effect::Deleted
    )
}

fn scalars_under(template: &FieldPath, object: &Value) -> Vec<FieldPath> {
    let mut paths = Vec::new();
    FieldPath::for_each_scalar(template.read(object), &mut |inner, _| {
        paths.push(template.join(inner));
    });
    paths
}
