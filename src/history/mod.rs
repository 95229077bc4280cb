//! What the chart has changed since the last revision, and what others have written.
//!
//! Rules report what is found here and `repair` mends it, so both see the same facts.

pub mod accounts;
pub mod bundle;
mod comparison;
pub mod contested;
pub mod deletions;
pub mod edits;
pub mod failures;
pub mod leftovers;
pub mod orphans;
pub mod pods;
pub mod random;
pub mod recreation;
pub mod references;
pub mod rollout;

pub use comparison::{ChartChange, Comparison};

use crate::context::Context;
use crate::manifest::Object;

/// The live version of `secret`, if it is in the release of `member`. No other's data may be used.
pub fn live_in_release<'a>(
    context: Context<'a>,
    secret: &'a Object,
    member: &'a Object,
) -> Option<&'a Object> {
    let live = context.live(secret).found()?;
    context.is_in_release_of(member, live).then_some(live)
}
