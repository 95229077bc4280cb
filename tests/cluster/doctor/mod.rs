//! `caulk doctor` and `caulk graph --live`, against a real API server.

pub mod fixture;

mod connections;
mod fix;
mod graph;
mod healthy;
mod incidents;
mod issuance;
mod leftovers;
mod metrics;
mod names;
mod renewals;
mod replicas;
mod requests;
mod rights;
mod unknown;
mod verify;
