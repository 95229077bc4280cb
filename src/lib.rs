//! caulk: a Helm post-renderer and manifest linter. See `docs/architecture.md` for a map.
//!
//! The library exists for the binary, the tests and the fuzz targets. It promises nothing:
//! any item may change in any release.

#![doc(hidden)]

pub mod apply;
pub mod chart;
pub mod cli;
pub mod cluster;
pub mod commands;
pub mod config;
pub mod context;
pub mod helm;
pub mod history;
pub mod input;
pub mod judge;
pub mod manifest;
pub mod pki;
mod platform;
pub mod repair;
mod report;
pub mod rules;
pub mod trust;
