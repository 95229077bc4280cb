//! caulk as a user runs it without a cluster: every test here goes through the binary.

#[path = "../support/mod.rs"]
mod support;

mod fixtures;
mod formats;
mod gitops;
mod graph;
mod hooks;
mod lint;
mod render;
mod rules;
