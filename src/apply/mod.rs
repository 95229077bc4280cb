//! What Helm and the API server make of a manifest. No I/O happens here.
//!
//! [`apply`] answers for a whole object, and [`Field`] for one field and any output. Both go by
//! [`effect`].

mod after;
mod arrival;
mod effect;
mod field;
pub mod guard;
mod method;
mod ownership;
mod patch;
mod request;
mod schema;

pub use after::{After, FieldChange, apply};
pub use arrival::{disambiguated_lists, may_lose_entries, missing_fields, pruned_field};
pub use effect::{Effect, FieldState, Owners, effect};
pub use field::Field;
pub use method::{Method, is_recreated};
pub use ownership::{
    HELM_MANAGER, LiveField, Manager, last_applier, managed_also_by, managed_by_alone,
    was_edited_by_hand,
};
pub use request::request_for;
pub use schema::merge_key;
