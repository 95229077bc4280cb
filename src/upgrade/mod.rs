//! What Helm will do to a live field, and why; fields that others write; orphans.
//!
//! Rules report what is found here and the plan repairs it, so both see the same facts.

pub mod accounts;
pub mod bundle;
mod comparison;
pub mod contested;
pub mod deletions;
pub mod edits;
mod effect;
mod field;
pub mod leftovers;
mod method;
pub mod orphans;
mod patch;
pub mod references;
pub mod refusal;
pub mod request;
pub mod rollout;

pub use comparison::{Chart, Comparison};
pub use effect::{Effect, FieldState, Owners, effect};
pub use field::{Field, HELM_MANAGER};
pub use method::Method;
