//! All commands share one pipeline, so none may contradict another.

mod agreement;
mod commands;
mod live;
