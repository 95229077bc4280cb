//! caulk as a user runs it without a cluster: every test here goes through the binary.

#[path = "../fixtures/mod.rs"]
mod fixtures;
#[path = "../support/mod.rs"]
mod support;

mod decisions;
mod formats;
mod gitops;
mod graph;
mod hooks;
mod install;
mod layout;
mod lint;
mod render;
mod rules;
mod snapshots;
