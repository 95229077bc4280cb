//! The tests that need Helm and an API server. They are one binary, so that they share the server.

#[path = "../fixtures/mod.rs"]
mod fixtures;
#[path = "../support/mod.rs"]
mod support;

#[macro_use]
mod matrix;

mod compatibility;
mod doctor;
mod explorer;
mod forecasts;
mod gitops;
mod guard;
mod integrations;
mod model;
mod operations;
mod pipeline;
mod plan;
mod shared;
mod upgrade;
