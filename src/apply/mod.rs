//! What Helm and the API server make of a manifest. No I/O happens here.

pub mod effect;
mod field;
mod method;
mod ownership;
mod patch;
pub mod refusal;
pub mod request;

pub use effect::{Effect, FieldState, Owners, effect};
pub use field::{Field, HELM_MANAGER};
pub use method::Method;
pub use ownership::{LiveField, Manager, managed_by_alone};
