//! What Helm will do to one live field. Every command asks here, and none has a copy.

use serde_json::Value;

use super::Method;
use crate::cluster::Seen;

/// What applying a manifest does to one field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// The live value, or its absence, stays.
    Untouched,
    /// The output takes its place.
    Overwritten,
    Deleted,
    /// Server-side apply refuses the whole object, and the upgrade fails.
    Conflict,
}

/// Who owns a live field, as server-side apply counts it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Owners {
    pub helm: bool,
    pub others: bool,
}

/// All that the effect depends on, besides the output.
#[derive(Debug, Clone, Copy)]
pub struct FieldState<'a> {
    /// In the last manifest. One that cannot be read is taken to hold some other value.
    pub stored: Seen<&'a Value>,
    pub live: Option<&'a Value>,
    pub owners: Owners,
    pub method: Method,
}

/// The effect of a manifest that holds `output`, or that lacks the field.
pub fn effect(field: FieldState, output: Option<&Value>) -> Effect {
    match output {
        Some(value) => effect_of_value(field, value),
        None if field.live.is_some() && is_deleted_when_omitted(field) => Effect::Deleted,
        None => Effect::Untouched,
    }
}

fn effect_of_value(field: FieldState, value: &Value) -> Effect {
    // The server stores neither null nor an empty string.
    let clears = value.is_null() || value == "";
    let is_live_already = field.live == Some(value) || clears && field.live.is_none();
    let is_not_sent = match field.method {
        Method::TwoWayPatch => field.stored == Seen::Found(value),
        Method::EmptyPatch => true,
        _ => false,
    };
    if is_live_already || is_not_sent {
        Effect::Untouched
    } else if field.method == Method::ServerSide && field.owners.others {
        Effect::Conflict
    } else if clears {
        Effect::Deleted
    } else {
        Effect::Overwritten
    }
}

fn is_deleted_when_omitted(field: FieldState) -> bool {
    match field.method {
        Method::Replace => true,
        Method::EmptyPatch => false,
        Method::ThreeWayPatch | Method::TwoWayPatch => !field.stored.is_absent(),
        Method::ServerSide | Method::ForcedServerSide => field.owners.helm && !field.owners.others,
    }
}

impl<'a> FieldState<'a> {
    /// The live value once Helm has applied `output`, or has failed to.
    pub fn value_after(self, output: Option<&'a Value>) -> Option<&'a Value> {
        match effect(self, output) {
            Effect::Untouched | Effect::Conflict => self.live,
            Effect::Overwritten => output,
            Effect::Deleted => None,
        }
    }
}
