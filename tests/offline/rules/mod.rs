//! What caulk makes of a set of objects.

mod catalogue;
mod clock;
mod faults;
mod restraint;
mod sources;
