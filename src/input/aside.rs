//! What lies in a tree and does not ship: frozen old versions of a chart, and documentation.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use semver::Version;

use crate::chart::chart_metadata;
use crate::manifest::Fields;

const FOLDERS: [&str; 14] = [
    "archive",
    "archives",
    "doc",
    "docs",
    "documentation",
    "example",
    "examples",
    "fixtures",
    "sample",
    "samples",
    "test",
    "testdata",
    "tests",
    "website",
];

/// Whether `path`, which starts at a folder that was walked, is documentation, an archive or a test's data.
pub fn is_documentation(path: &Path) -> bool {
    path.iter()
        .any(|name| FOLDERS.iter().any(|it| name.eq_ignore_ascii_case(it)))
}

/// Those of `charts` whose path holds their own version, and that a later one has replaced.
pub fn frozen_versions(charts: &[PathBuf]) -> Vec<PathBuf> {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for path in charts {
        if let Some(metadata) = chart_metadata(path) {
            let text = metadata["version"].text().trim_start_matches('v');
            let number = text.split(['+', '-']).next().unwrap_or_default();
            let is_frozen = !number.is_empty() && path.to_string_lossy().contains(number);
            let versions = by_name
                .entry(metadata["name"].text().to_owned())
                .or_default();
            // The one that people work on is the latest, whatever version it states.
            versions.push((!is_frozen, Version::parse(text).ok(), path));
        }
    }
    let mut frozen = Vec::new();
    for mut versions in by_name.into_values() {
        versions.sort();
        versions.pop();
        frozen.extend(
            versions
                .into_iter()
                .filter(|it| !it.0)
                .map(|it| it.2.clone()),
        );
    }
    frozen
}
