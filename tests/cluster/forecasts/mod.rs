//! What the rules foretell of an upgrade is what plain Helm then does, and their advice works.

mod losses;
mod refusals;
mod release;
