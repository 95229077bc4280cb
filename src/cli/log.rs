//! `CAULK_LOG`: why caulk decided what it did.

use std::io;

use anyhow::{Context, Result};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::MessageChannel;
use crate::helm::Caller;
use crate::report::text::printable_lines;

const VARIABLE: &str = "CAULK_LOG";

/// Starts logging if `CAULK_LOG` is set. Libraries' events are left out: they can hold credentials.
pub fn start() -> Result<()> {
    let level = std::env::var(VARIABLE).unwrap_or_default();
    if level.is_empty() {
        return Ok(());
    }
    let level: LevelFilter = level
        .parse()
        .ok()
        .with_context(|| format!("{VARIABLE} must be `debug` or `off`"))?;
    let channel = MessageChannel::new(&Caller::detect());
    let lines = tracing_subscriber::fmt::layer()
        .without_time()
        .with_writer(move || Line(channel));
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("caulk", level))
        .init();
    Ok(())
}

/// Takes one event per write, and sends it where a render's summary goes.
struct Line(MessageChannel);

impl io::Write for Line {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .say(&(printable_lines(&String::from_utf8_lossy(bytes).replace("::", ".")) + "\n"));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
