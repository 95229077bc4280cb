//! What the API server itself has refused in a dry run.

use super::conflicts;
use crate::apply::refusal::Refusal;
use crate::context::Context;
use crate::manifest::Object;
use crate::rules::Finding;
use crate::rules::immutable_field::live;

/// `None` for a cause that no rule is about.
pub fn finding_for(context: Context, object: &Object, cause: &Refusal) -> Option<Finding> {
    let finding = match &cause.owner {
        Some(owner) => conflicts::report(object, cause.path(), &cause.field, owner),
        None if cause.is_immutability() && !cause.field.is_empty() => {
            live::report(context, object, cause.path(), &cause.field)
        }
        None => return None,
    };
    Some(finding.server_says(format!("{}: {}", cause.field, cause.words)))
}
