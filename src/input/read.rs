//! Reads one file, or standard input.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::manifest::{self, MAX_INPUT_BYTES, Manifest, Object, STDIN_NAME, Schemas};
use crate::platform;

/// Whether `path` is `-`, for standard input.
pub fn is_stdin(path: &Path) -> bool {
    path == "-"
}

/// Reads a file, or standard input for `-`, stopping just past the size limit.
pub fn read_manifest(path: &Path, schemas: Schemas) -> Result<Manifest> {
    let (name, content) = if is_stdin(path) {
        let content = platform::read_stream_limited(io::stdin().lock(), MAX_INPUT_BYTES);
        (STDIN_NAME.into(), content)
    } else {
        let content = platform::read_limited(path, MAX_INPUT_BYTES);
        (path.display().to_string(), content)
    };
    match content {
        Ok(bytes) => Ok(Manifest::parse(&name, bytes, schemas)?),
        Err(error) if error.kind() == ErrorKind::FileTooLarge => {
            bail!(manifest::Error::TooLarge { file: name.into() })
        }
        Err(error) => Err(error).with_context(|| format!("cannot read {name}")),
    }
}

/// The text of a file in UTF-8 or UTF-16. Empty if it cannot be read.
pub fn read_text(file: &Path) -> String {
    let bytes = platform::read_limited(file, MAX_INPUT_BYTES).unwrap_or_default();
    String::from_utf8_lossy(&manifest::to_utf8(bytes).unwrap_or_default()).into_owned()
}

/// The objects of `--previous`.
pub fn read_previous(path: Option<&Path>) -> Result<Option<Vec<Arc<Object>>>> {
    let Some(path) = path else { return Ok(None) };
    let manifest = read_manifest(path, Schemas::Skip).context("--previous")?;
    if manifest.objects.is_empty()
        && let Some(unreadable) = manifest.unreadable.first()
    {
        let (file, line) = (&unreadable.file, unreadable.line);
        bail!("--previous: {file}:{line}: {}", unreadable.problem);
    }
    Ok(Some(manifest.objects))
}
