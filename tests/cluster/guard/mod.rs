//! `caulk guard` on a real API server.

mod commands;
mod histories;
mod policy;
