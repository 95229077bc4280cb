//! The post-renderer, offline.

mod callers;
mod encodings;
mod failures;
mod idempotence;
mod modes;
mod pasting;
mod repairs;
mod reporting;
mod spellings;
