//! Reads one manifest from a file or standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::manifest::{self, MAX_INPUT_BYTES, Manifest, Object, STDIN_NAME, Schemas};

pub fn is_stdin(path: &Path) -> bool {
    path == "-"
}

/// Reads a file, or standard input for `-`, stopping just past the size limit.
pub fn read_manifest(path: &Path, schemas: Schemas) -> Result<Manifest> {
    let (name, size) = if is_stdin(path) {
        (STDIN_NAME.into(), 0)
    } else {
        (
            path.display().to_string(),
            path.metadata().map_or(0, |file| file.len()),
        )
    };
    if size > MAX_INPUT_BYTES as u64 {
        bail!(manifest::Error::TooLarge { file: name.into() });
    }
    let bytes = read_bytes(path, size as usize).with_context(|| format!("cannot read {name}"))?;
    Ok(Manifest::parse(&name, bytes, schemas)?)
}

fn read_bytes(path: &Path, expected_size: usize) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = if is_stdin(path) {
        Box::new(io::stdin().lock())
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::with_capacity(expected_size);
    source
        .take(MAX_INPUT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The objects of `--previous`.
pub fn read_previous(path: Option<&Path>) -> Result<Option<Vec<Arc<Object>>>> {
    let Some(path) = path else { return Ok(None) };
    let manifest = read_manifest(path, Schemas::Skip).context("--previous")?;
    if manifest.objects.is_empty()
        && let Some(unreadable) = manifest.unreadable.first()
    {
        bail!(
            "--previous: {}:{}: {}",
            unreadable.file,
            unreadable.line,
            unreadable.problem
        );
    }
    Ok(Some(manifest.objects))
}
