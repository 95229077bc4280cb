//! Hands a field over to its writer without losing the live value.
//!
//! Removing the field can make Helm delete the live value. Copying it makes
//! Helm an owner, and leaves a copy for a rollback to restore. So remove it
//! wherever that is safe, and copy otherwise.

use serde_json::Value;

use super::Planner;
use crate::cluster::Seen;
use crate::manifest::{Action, Object};
use crate::trust::{Apply, LiveField, World};

/// The edit for a field whose live value must survive. `last` is the field in the last manifest.
pub fn yield_to<'a>(
    world: World<'a>,
    object: &'a Object,
    live: &LiveField,
    last: impl FnOnce() -> Seen<&'a Value>,
) -> Action {
    let survives_removal = match world.apply_method(object) {
        Apply::Replace => false,
        Apply::ServerSide => live.other_owner().is_some() || !live.is_installers() && last().is_absent(),
        Apply::ClientSide => last().is_absent(),
    };
    if survives_removal { Action::Remove } else { Action::Set(live.value.clone()) }
}

impl<'a> Planner<'_, 'a> {
    pub(super) fn warn_of_copy(&mut self, object: &'a Object) {
        let release = self
            .world
            .release_name(object)
            .map_or("RELEASE".to_owned(), |(namespace, name)| format!("{name} -n {namespace}"));
        self.notify(format!(
            "a copied live value stays in Helm's history, and a rollback would restore it even after a rotation; \
             run `caulk disown {release}` to take it out"
        ));
    }
}
