//! All commands share one pipeline, so none may contradict another.

#[path = "../offline/fixtures/mod.rs"]
mod fixtures;
#[path = "../support/mod.rs"]
mod support;

mod agreement;
mod commands;
mod live;
mod random;
