//! What Helm will do to a live field, and why; fields that others write; orphans.
//!
//! Rules report what is found here and the plan repairs it, so both see the same facts.

pub mod accounts;
pub mod contested;
mod effect;
mod field;
mod method;
pub mod orphans;

pub use effect::{Effect, FieldState, Owners, effect};
pub use field::Field;
pub use method::Method;
