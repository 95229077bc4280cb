//! `caulk plan` and `caulk audit`, held to what real Helm then does on a real API server.

#[path = "../support/mod.rs"]
mod support;

#[macro_use]
#[path = "../upgrade/matrix.rs"]
mod matrix;
mod release;

mod audit;
mod losses;
mod refusals;
mod restraint;
