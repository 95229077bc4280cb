//! The standard streams and input files.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::manifest::{self, MAX_INPUT_BYTES, Manifest, STDIN_NAME, Schemas};
use crate::report::text::printable_lines;

pub fn print(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).context("cannot write to standard output")
}

/// Unlike `eprint!`, does not panic when nobody is listening.
pub fn complain(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn error_text(error: &impl Display) -> String {
    format!("caulk: error: {}\n", printable_lines(&format!("{error:#}")))
}

pub fn is_stdin(path: &Path) -> bool {
    path == "-"
}

/// Reads a file, or standard input for `-`, stopping just past the size limit.
pub fn read_manifest(path: &Path, schemas: Schemas) -> Result<Manifest> {
    let name = if is_stdin(path) { STDIN_NAME.into() } else { path.display().to_string() };
    let size = path.metadata().ok().filter(|_| !is_stdin(path)).map_or(0, |file| file.len());
    if size > MAX_INPUT_BYTES as u64 {
        bail!(manifest::Error::TooLarge { file: name.into() });
    }
    let read = || {
        let source: Box<dyn Read> =
            if is_stdin(path) { Box::new(io::stdin().lock()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::with_capacity(size as usize);
        source.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        io::Result::Ok(bytes)
    };
    Ok(Manifest::parse(&name, read().with_context(|| format!("cannot read {name}"))?, schemas)?)
}

/// Asks on standard error, so that a report on standard output stays whole.
pub fn confirm(question: &str) -> Result<bool> {
    complain(&format!("{question} [y/N] "));
    let mut answer = String::new();
    if io::stdin().lock().read_line(&mut answer).context("cannot read the answer")? == 0 {
        complain("\n");
        bail!("there is nobody to ask, so nothing was changed; pass --yes to go ahead");
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
