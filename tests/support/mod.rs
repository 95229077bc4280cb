//! The end-to-end harness: a real API server, a real TLS webhook and real Helm, all on loopback.
//!
//! A test target includes it with `#[path = "../support/mod.rs"] mod support;`. Tests that start a
//! tool are marked `#[ignore = "needs ...; run scripts/test"]`.

#![allow(dead_code, reason = "each test target uses a different part")]

pub mod api;
pub mod backend;
pub mod calls;
pub mod cert_manager;
pub mod certificates;
pub mod cluster;
pub mod command;
pub mod faulty_proxy;
pub mod guard;
pub mod helm;
pub mod node;
pub mod proxy;
pub mod server;
pub mod stub;
pub mod tools;
pub mod wait;
