//! A chart as source: its files, templates, values, modes and dependencies.

mod archive;
mod capabilities;
mod dependencies;
mod dependency_sources;
mod files;
pub mod modes;
mod render;
mod stand_ins;
mod subcharts;
pub mod template;
pub mod upgrade;
pub mod values;

pub use capabilities::{deny_withdrawn_apis, serves_withdrawn_apis};
pub use dependencies::Absent;
pub use dependency_sources::{DependencySources, chart_metadata, sorted_entries};
pub use files::{CHART_FILE, Chart, Home};
pub use render::RenderOptions;
pub use stand_ins::{Failure, FailureCause};
pub use subcharts::Subchart;
pub use values::ValuesFile;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::manifest::MAX_INPUT_BYTES;
use crate::platform;

/// The content of a user's file, up to the size limit. An error names the file.
pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    platform::read_limited(path, MAX_INPUT_BYTES)
        .with_context(|| format!("cannot read {}", path.display()))
}

/// A canonical path as the user would name it: from the current folder, if it lies there.
pub fn shortest_spelling(path: &Path) -> PathBuf {
    let current = Path::new(".").canonicalize().unwrap_or_default();
    match path.strip_prefix(current) {
        Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
        Ok(inside) => inside.to_owned(),
        Err(_) => path.to_owned(),
    }
}
