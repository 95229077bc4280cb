//! caulk: a Helm post-renderer and manifest linter. See `docs/architecture.md` for a map.

mod cli;
mod cluster;
mod config;
mod drift;
mod helm;
mod manifest;
mod pki;
mod plan;
mod platform;
mod report;
mod rules;
mod trust;

fn main() -> std::process::ExitCode {
    cli::run()
}
