//! What the rules foretell of an upgrade is what plain Helm then does, and their advice works.

#[path = "../offline/fixtures/mod.rs"]
mod fixtures;
#[path = "../support/mod.rs"]
mod support;

mod losses;
mod refusals;
mod release;
