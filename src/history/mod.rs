//! What the chart has changed since the last revision, and what others have written.
//!
//! Rules report what is found here and `repair` mends it, so both see the same facts.

pub mod accounts;
pub mod bundle;
mod comparison;
pub mod contested;
pub mod deletions;
pub mod edits;
pub mod leftovers;
pub mod orphans;
pub mod pods;
pub mod references;
pub mod rollout;

pub use comparison::{ChartChange, Comparison};
