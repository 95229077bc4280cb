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
pub mod values;

pub use capabilities::{deny_withdrawn_apis, serves_withdrawn_apis};
pub use dependencies::Absent;
pub use dependency_sources::{DependencySources, chart_metadata};
pub use files::{CHART_FILE, Chart, Home};
pub use render::RenderOptions;
pub use stand_ins::{Failure, FailureCause};
pub use subcharts::Subchart;
pub use values::ValuesFile;

use std::path::{Path, PathBuf};

/// A canonical path as the user would name it: from the current folder, if it lies there.
pub fn shortest_spelling(path: &Path) -> PathBuf {
    let current = Path::new(".").canonicalize().unwrap_or_default();
    match path.strip_prefix(current) {
        Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
        Ok(inside) => inside.to_owned(),
        Err(_) => path.to_owned(),
    }
}
