//! `caulk doctor` and `caulk graph --live`, against a real API server.

mod fixture;
#[path = "../support/mod.rs"]
mod support;

mod fix;
mod graph;
mod healthy;
mod incidents;
mod leftovers;
mod names;
mod replicas;
mod requests;
mod rights;
mod unknown;
