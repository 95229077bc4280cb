//! `caulk plan` and `caulk audit`, held to what real Helm then does on a real API server.

mod release;

mod audit;
mod losses;
mod refusals;
mod restraint;
