//! caulk in daily use under real Helm 3 and Helm 4: how it is installed, connects, speaks and fails.

#[path = "../doctor/fixture/mod.rs"]
mod fixture;
#[path = "../support/mod.rs"]
mod support;
mod workstation;

mod connection;
mod failures;
mod install_hook;
mod limits;
mod messages;
mod plugin;
mod requests;
mod setup;
