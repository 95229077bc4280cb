//! The places where a chart's dependency can be found.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use semver::{Version, VersionReq};
use serde_json::{Value, json};

use super::archive::packaged_metadata;
use super::files::CHART_FILE;
use super::{Chart, Home, ValuesFile, shortest_spelling};
use crate::helm::Helm;
use crate::manifest::Fields;
use crate::platform::{Checkout, PrivateFolder};

/// Charts by name, each with its `Chart.yaml`.
type Catalogue = HashMap<String, Vec<(PathBuf, Value)>>;

/// Finds dependencies beside a chart, among the inputs, in Helm's cache, or by downloading them.
pub struct DependencySources<'a> {
    pub helm: &'a Helm,
    pub checkout: Checkout,
    charts: Vec<PathBuf>,
    may_download: bool,
    in_tree: OnceLock<Catalogue>,
    in_cache: OnceLock<Catalogue>,
}

impl<'a> DependencySources<'a> {
    /// Sources that include `charts`, the folders and archives that the run has found.
    pub fn new(
        helm: &'a Helm,
        checkout: Checkout,
        charts: Vec<PathBuf>,
        may_download: bool,
    ) -> Self {
        Self {
            helm,
            checkout,
            charts,
            may_download,
            in_tree: OnceLock::new(),
            in_cache: OnceLock::new(),
        }
    }

    /// The source and content of the chart for `dependency`, an entry of the chart in `folder`.
    pub(super) fn fetch(
        &self,
        dependency: &Value,
        folder: &Path,
        lineage: &[PathBuf],
    ) -> Result<Option<(PathBuf, Chart)>> {
        let repository = dependency["repository"].text();
        let found = match repository.strip_prefix("file://") {
            Some(path) if self.checkout.holds(&folder.join(path).join(CHART_FILE)) => {
                Some(folder.join(path))
            }
            None if self.may_download && !repository.is_empty() => {
                return self.download(dependency).map(Some);
            }
            _ => self.search(dependency, folder, lineage),
        };
        let Some(path) = found else { return Ok(None) };
        let source = path.canonicalize()?;
        if lineage.contains(&source) {
            return Ok(None);
        }
        let chart = Chart::load(&shortest_spelling(&source), &self.checkout)?;
        Ok(Some((source, chart)))
    }

    fn search(&self, dependency: &Value, folder: &Path, lineage: &[PathBuf]) -> Option<PathBuf> {
        let name = dependency["name"].text();
        // When one chart is named, the run has not seen its neighbours.
        let mut near = vec![folder.join("..").join(name)];
        let groups = sorted_entries(&folder.join("../.."));
        near.extend(groups.iter().map(|group| group.join(name)));
        near.retain(|path| self.checkout.holds(path));
        best_match(&catalogue(near), dependency, lineage)
            .or_else(|| {
                let in_tree = self.in_tree.get_or_init(|| catalogue(self.charts.clone()));
                best_match(in_tree, dependency, lineage)
            })
            .or_else(|| {
                let in_cache = self.in_cache.get_or_init(|| catalogue(self.cached()));
                best_match(in_cache, dependency, lineage)
            })
    }

    /// The archives in Helm's caches. Helm 3 keeps them by name, and Helm 4 one folder down.
    fn cached(&self) -> Vec<PathBuf> {
        let mut archives = Vec::new();
        for cache in self.helm.cache_folders() {
            for entry in sorted_entries(&cache) {
                archives.extend(sorted_entries(&entry));
                archives.push(entry);
            }
        }
        archives.retain(|path| {
            path.extension()
                .is_some_and(|own| own == "tgz" || own == "chart")
        });
        archives
    }

    /// Lets Helm download one dependency for a private chart that has no other.
    fn download(&self, dependency: &Value) -> Result<(PathBuf, Chart)> {
        let name = dependency["name"].text();
        let version = dependency.get("locked").unwrap_or(&dependency["version"]);
        let entry =
            json!({"name": name, "version": version, "repository": dependency["repository"]});
        let metadata = json!({
            "apiVersion": "v2",
            "name": "caulk",
            "version": "0.0.0",
            "dependencies": [entry],
        });
        let folder = PrivateFolder::new()?;
        folder.write(CHART_FILE, metadata.to_string().as_bytes())?;
        self.helm
            .download_dependencies(folder.path())
            .with_context(|| format!("cannot download the dependency {name}"))?;
        let charts = folder.path().join("charts");
        let archive = sorted_entries(&charts)
            .into_iter()
            .next()
            .with_context(|| format!("Helm did not download the dependency {name}"))?;
        let mut chart = Chart::load(&archive, &self.checkout)?;
        for file in chart.files.values_mut() {
            file.shown = file.shown.strip_prefix(&charts)?.to_owned();
            file.home = Home::Elsewhere;
        }
        Ok((archive, chart))
    }
}

/// The `Chart.yaml` of a chart folder or archive.
pub fn chart_metadata(path: &Path) -> Option<Value> {
    if path.is_file() {
        return packaged_metadata(path);
    }
    Some(ValuesFile::read(&path.join(CHART_FILE)).ok()?.values)
}

/// The paths in `folder`, sorted. Empty if it cannot be read.
pub fn sorted_entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn catalogue(paths: Vec<PathBuf>) -> Catalogue {
    let mut catalogue = Catalogue::new();
    for path in paths {
        if let Some(metadata) = chart_metadata(&path)
            && let Ok(path) = path.canonicalize()
        {
            let name = metadata["name"].text().to_owned();
            catalogue.entry(name).or_default().push((path, metadata));
        }
    }
    catalogue
}

/// The best chart of the right name and version. Another version may be another publisher's chart.
fn best_match(catalogue: &Catalogue, dependency: &Value, lineage: &[PathBuf]) -> Option<PathBuf> {
    let range = version_text(&dependency["version"]);
    let mut matches = Vec::new();
    for (path, metadata) in catalogue.get(dependency["name"].text())? {
        let Some(version) = parse_version(&version_text(&metadata["version"])) else {
            continue;
        };
        // A library moves ahead of the charts that pin it, and they cannot render without it.
        let is_later_library = metadata["type"] == "library"
            && parse_version(&range).is_some_and(|pinned| pinned.major == version.major);
        let is_in_range = is_in_range(&version, &range);
        if (is_in_range || is_later_library) && !lineage.contains(path) {
            let is_locked = metadata["version"] == dependency["locked"];
            matches.push((is_locked, is_in_range, version, path));
        }
    }
    matches.into_iter().max().map(|(.., path)| path.clone())
}

fn version_text(value: &Value) -> String {
    match value {
        Value::Number(number) => number.to_string(),
        _ => value.text().to_owned(),
    }
}

fn parse_version(text: &str) -> Option<Version> {
    Version::parse(text.trim_start_matches(['v', '~', '^', '='])).ok()
}

/// Whether `version` is in a Helm range: blanks join, `||` separates, and a bare version is exact.
pub(super) fn is_in_range(version: &Version, range: &str) -> bool {
    range.split("||").any(|alternative| {
        let alternative = match alternative.split_once(" - ") {
            Some((lowest, highest)) => format!(">={lowest} <={highest}"),
            None => alternative.replace(',', " "),
        };
        let (mut bounds, mut operator) = (Vec::new(), String::new());
        for word in alternative.split_whitespace() {
            let number = word.trim_start_matches(['<', '>', '=', '~', '^']);
            operator += &word[..word.len() - number.len()];
            if number.is_empty() {
                continue;
            }
            let operator = std::mem::take(&mut operator);
            let operator = if operator.is_empty() { "=" } else { &operator };
            let number = number.trim_start_matches('v');
            if !number.starts_with(['*', 'x', 'X']) {
                bounds.push(format!("{operator}{number}"));
            }
        }
        bounds.is_empty()
            || VersionReq::parse(&bounds.join(",")).is_ok_and(|own| own.matches(version))
    })
}

#[cfg(test)]
mod tests {
    use super::{Version, is_in_range};

    #[test]
    fn ranges_mean_what_they_mean_to_helm() {
        let version = Version::new(2, 31, 4);
        for range in [
            "2.x.x",
            "2.31.*",
            "*",
            "",
            "^2.1",
            "~2.31.0",
            "v2.31.4",
            ">= 2.0.0 < 3",
            "1.x || 2.x",
            "2.0.0 - 2.40.0",
            ">=1.19.0-0",
        ] {
            assert!(is_in_range(&version, range), "{range}");
        }
        for range in ["2.31.3", "1.x.x", "~2.30", ">=2.0.0, <2.31.0", "latest"] {
            assert!(!is_in_range(&version, range), "{range}");
        }
    }
}
