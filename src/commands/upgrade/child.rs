//! Runs Helm to its end.

use std::fs::File;
use std::io;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::cli::console;
use crate::helm::Helm;
use crate::platform::{self, Interruption};

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// What a shell reports for a command that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// Helm's exit status. What the post-renderer writes to `messages` is shown as it comes.
pub fn run(
    helm: &Helm,
    command: &mut Command,
    mut messages: Option<File>,
    interruption: &Interruption,
) -> Result<u8> {
    ensure!(
        !interruption.has_happened(),
        "interrupted before Helm started"
    );
    let mut child = command.spawn().map_err(|error| helm.start_error(&error))?;
    let mut was_interrupted = false;
    loop {
        let status = child.try_wait()?;
        if let Some(messages) = &mut messages {
            console::print_error(&io::read_to_string(messages).unwrap_or_default());
        }
        if !was_interrupted && interruption.has_happened() {
            was_interrupted = true;
            console::print_error("caulk: interrupted\n");
            if status.is_none() {
                platform::interrupt(child.id());
            }
        }
        if let Some(status) = status {
            return Ok(status
                .code()
                .and_then(|code| code.try_into().ok())
                .unwrap_or(INTERRUPTED));
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}
