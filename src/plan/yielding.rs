//! Hands a field over to its writer without losing the live value.
//!
//! Removing the field can make Helm delete the live value. Copying it makes
//! Helm an owner, and leaves a copy for a rollback to restore. So remove it
//! wherever that is safe, and copy otherwise.

use super::Planner;
use crate::manifest::{Action, Object};
use crate::upgrade::{Effect, Field};

/// The edit for a field whose live value must survive.
pub fn yield_to(field: &Field) -> Action {
    if field.effect(None) == Effect::Untouched {
        Action::Remove
    } else {
        Action::Set(field.live.value.clone())
    }
}

impl<'a> Planner<'_, 'a> {
    pub(super) fn warn_of_copy(&mut self, object: &'a Object) {
        let release = self
            .context
            .release_name(object)
            .map_or("RELEASE".to_owned(), |(namespace, name)| {
                format!("{name} -n {namespace}")
            });
        self.notify(format!(
            "a copied live value stays in Helm's history, and a rollback would restore it even after a rotation; \
             run `caulk disown {release}` to take it out"
        ));
    }
}
