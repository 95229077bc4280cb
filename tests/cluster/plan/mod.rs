//! `caulk plan` and `caulk audit`, held to what real Helm then does on a real API server.

pub mod release;

mod agreement;
mod audit;
mod comparisons;
mod crds;
mod formats;
mod fresh_install;
mod helms_ways;
mod losses;
mod refusals;
mod restraint;
mod syncs;
