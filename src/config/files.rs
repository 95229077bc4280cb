//! Reading a user's file, and naming paths from where it lies.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use crate::manifest;

pub fn read_yaml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = manifest::to_utf8(bytes).and_then(|text| String::from_utf8(text).ok());
    let text = text.with_context(|| {
        format!(
            "{} is neither UTF-8 nor UTF-16; save it as UTF-8",
            path.display()
        )
    })?;
    serde_yaml::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("in {}", path.display()))
}

/// Resolves links in the part of `path` that exists; the rest may be inside an archive.
pub fn absolute(path: &Path) -> PathBuf {
    let whole = std::path::absolute(path).unwrap_or(path.to_owned());
    let resolved = whole.ancestors().find_map(|existing| {
        Some(
            existing
                .canonicalize()
                .ok()?
                .join(whole.strip_prefix(existing).ok()?),
        )
    });
    resolved.map_or(whole.clone(), |resolved| resolved.components().collect())
}

pub fn relative_to(path: &Path, folder: &Path) -> PathBuf {
    let path = absolute(path);
    let common = folder
        .ancestors()
        .enumerate()
        .find_map(|(steps_up, common)| Some((steps_up, path.strip_prefix(common).ok()?)));
    common.map_or(path.clone(), |(steps_up, rest)| {
        std::iter::repeat_n(Path::new(".."), steps_up)
            .collect::<PathBuf>()
            .join(rest)
    })
}

pub fn folder_of(file: &Path) -> PathBuf {
    absolute(file)
        .parent()
        .map(Path::to_owned)
        .unwrap_or_default()
}
