//! Reading a user's file, and naming paths from where it lies.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;

use crate::chart::read_file;
use crate::manifest::{self, Manifest, Schemas, slip_near};

/// Reads a YAML or JSON file. An error quotes none of it, but a key or choice if `may_quote_words`.
pub fn read_yaml<T: DeserializeOwned>(path: &Path, may_quote_words: bool) -> Result<T> {
    let name = path.display().to_string();
    let text = manifest::to_utf8(read_file(path)?)
        .and_then(|text| String::from_utf8(text).ok())
        .with_context(|| format!("{name} is neither UTF-8 nor UTF-16; save it as UTF-8"))?;
    let text = text.trim_start_matches('\u{feff}');
    // Baselines are JSON, which this reads several times faster.
    if let Ok(content) = serde_json::from_str(text) {
        return Ok(content);
    }
    // This parser stops at the limits on depth and aliases, which the next does not.
    Manifest::parse(&name, text.into(), Schemas::Skip)?;
    serde_yaml::from_str(text)
        .map_err(|error| anyhow!(describe(&error, text, may_quote_words)))
        .with_context(|| format!("in {name}"))
}

fn describe(error: &serde_yaml::Error, text: &str, may_quote_words: bool) -> String {
    if let Some(place) = error.location()
        && let Some(slip) = slip_near(text, place.index())
    {
        return format!("line {}: {slip}", place.line());
    }
    if !may_quote_words {
        let line = error.location().map_or(1, |place| place.line());
        return format!("line {line} is not what such a file should hold");
    }
    // A whole file that is no mapping is quoted as one string.
    let words = error.to_string();
    match (
        words.split_once("string \""),
        words.rsplit_once("\", expected"),
    ) {
        (Some((before, _)), Some((_, after))) => format!("{before}string, expected{after}"),
        _ => words,
    }
}

/// `path` made absolute, with links resolved as far as it exists. The rest may be in an archive.
pub fn absolute(path: &Path) -> PathBuf {
    let whole = std::path::absolute(path).unwrap_or(path.to_owned());
    for existing in whole.ancestors() {
        if let (Ok(resolved), Ok(rest)) = (existing.canonicalize(), whole.strip_prefix(existing)) {
            return resolved.join(rest).components().collect();
        }
    }
    whole
}

/// The way from `folder`, which must be canonical, to `path`.
pub fn relative_to(path: &Path, folder: &Path) -> PathBuf {
    let (path, mut way_up) = (absolute(path), PathBuf::new());
    for common in folder.ancestors() {
        if let Ok(rest) = path.strip_prefix(common) {
            return way_up.join(rest);
        }
        way_up.push("..");
    }
    path
}

/// The canonical folder that holds `file`.
pub fn folder_of(file: &Path) -> PathBuf {
    absolute(file).parent().unwrap_or(Path::new("")).to_owned()
}
