//! caulk: a Helm post-renderer and manifest linter. See `docs/architecture.md` for a map.
//!
//! The library exists for the binary, the tests and the fuzz targets. It promises nothing:
//! any item may change in any release.

#![doc(hidden)]

pub mod analysis;
pub mod cli;
pub mod cluster;
pub mod config;
mod fix;
pub mod helm;
pub mod input;
pub mod manifest;
pub mod pki;
pub mod plan;
mod platform;
mod report;
pub mod rules;
pub mod trust;
pub mod upgrade;
