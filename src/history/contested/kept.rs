//! The fields that the configuration names under `keep`.

use super::{ContestedField, Kind};
use crate::apply::Field;
use crate::context::Context;
use crate::history::{ChartChange, Comparison, live_in_release};
use crate::manifest::{FieldPath, Fields, Object, Step};

/// Those fields of `object` whose live value is to stay.
pub fn kept_fields<'a>(context: Context<'a>, object: &'a Object) -> Vec<ContestedField<'a>> {
    let mut contested = Vec::new();
    for kept in context.kept_fields {
        if !kept.object.is_match(object.to_string()) {
            continue;
        }
        if object.kind() == "Secret" {
            contested.extend(secret_keys(context, object, &kept.field));
        } else {
            contested.extend(plain_field(context, object, &kept.field));
        }
    }
    contested
}

/// The field, if it has a live value and the chart has not changed its own to another value.
fn plain_field<'a>(
    context: Context<'a>,
    object: &'a Object,
    path: &FieldPath,
) -> Option<ContestedField<'a>> {
    let field = Field::of(context, object, path.clone());
    field.live_value()?;
    if field.rendered.is_some()
        && Comparison::of(&field, field.rendered).chart == ChartChange::Changed
    {
        return None;
    }
    let record = Some(Comparison::record(field.rendered, true));
    Some(ContestedField::written(field, Kind::Kept, record))
}

/// The keys that `path` names; `data` alone names all. They stay whatever the chart renders: no
/// digest of them may be recorded, so a change cannot be told from a random value.
fn secret_keys<'a>(
    context: Context<'a>,
    secret: &'a Object,
    path: &'a FieldPath,
) -> Vec<ContestedField<'a>> {
    let Some(live) = live_in_release(context, secret, secret) else {
        return Vec::new();
    };
    let wanted = match path.steps() {
        [Step::Key(section), rest @ ..] if section == "data" || section == "stringData" => rest,
        _ => return plain_field(context, secret, path).into_iter().collect(),
    };
    // `data.tls.crt` can only mean the key `tls.crt`.
    let mut parts = Vec::new();
    for step in wanted {
        if let Step::Key(part) = step {
            parts.push(part.as_str());
        }
    }
    let wanted = parts.join(".");

    let mut contested = Vec::new();
    for (key, _) in live.value["data"].entries() {
        if wanted.is_empty() || key == wanted {
            let section = if secret.value["stringData"].get(key).is_some() {
                "stringData"
            } else {
                "data"
            };
            let field = Field::of(context, secret, FieldPath::of("data").key(key));
            contested.push(ContestedField {
                path: FieldPath::of(section).key(key),
                ..ContestedField::written(field, Kind::Kept, None)
            });
        }
    }
    contested
}
