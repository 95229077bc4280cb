//! What caulk makes of a set of objects.

mod apply_conflict;
mod catalogue;
mod clock;
mod faults;
mod restraint;
mod sources;
