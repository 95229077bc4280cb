//! The standard streams.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};

use crate::report::text::{printable, printable_lines};

static DRIVERS_STDERR: OnceLock<File> = OnceLock::new();

/// Writes to standard output, and flushes it.
pub fn print(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout
        .write_all(bytes)
        .and_then(|()| stdout.flush())
        .context("cannot write to standard output")
}

/// Writes to standard error. Unlike `eprint!`, does not panic if that is closed.
pub fn print_error(text: &str) {
    let _ = match DRIVERS_STDERR.get() {
        Some(mut stream) => stream.write_all(text.as_bytes()),
        None => io::stderr().write_all(text.as_bytes()),
    };
}

/// From now on, messages go to the standard error of a parent that hides ours, such as helmfile.
pub fn speak_past(parent: u32) {
    if let Some(stream) = crate::platform::stderr_of(parent) {
        _ = DRIVERS_STDERR.set(stream);
    }
}

/// An error and its causes, as the line that the user sees.
pub fn error_text(error: &impl Display) -> String {
    format!("caulk: error: {}\n", printable_lines(&format!("{error:#}")))
}

/// Asks a yes-or-no question on standard error, so that a report on standard output stays whole.
pub fn confirm(question: &str) -> Result<bool> {
    print_error(&format!("{question} [y/N] "));
    let mut answer = String::new();
    let length = io::stdin().read_line(&mut answer);
    if length.context("cannot read the answer")? == 0 {
        print_error("\n");
        bail!("there is nobody to ask, so nothing was changed; pass --yes to go ahead");
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Prints one line of caulk's own on standard error.
pub fn say(line: &str) {
    print_error(&format!("caulk: {}\n", printable(line)));
}
