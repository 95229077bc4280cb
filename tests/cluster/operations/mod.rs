//! caulk in daily use under real Helm 3 and 4: how it is installed, connects, speaks and fails.

mod workstation;

mod canary;
mod connection;
mod failures;
mod forms;
mod install_hook;
mod kubeconfigs;
mod limits;
mod messages;
mod plugin;
mod replies;
mod requests;
mod setup;
mod signals;
