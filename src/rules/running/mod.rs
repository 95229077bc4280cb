//! The checks that only a running backend allows. Each is the live half of a rule.

mod connections;
mod issuance;
mod renewals;

pub use connections::connections;
pub use issuance::issuance;
pub use renewals::renewal;
