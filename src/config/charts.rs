//! How the configuration wants each chart rendered.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::Config;
use super::files::{absolute, relative_to};
use super::globs::path_glob;
use crate::chart::shortest_spelling;

/// An entry under `charts` in the configuration.
#[derive(Default, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ChartSettings {
    pub(super) path: String,
    /// Each inner list is one render.
    #[serde(default)]
    values: Vec<Vec<String>>,
    /// By keys with dots, as for `--set`.
    #[serde(default)]
    pub set: BTreeMap<String, Value>,
    pub release: Option<String>,
    pub namespace: Option<String>,
    #[serde(default)]
    pub api_versions: Vec<String>,
    pub kube_version: Option<String>,
}

impl Config {
    /// The first entry that matches the chart at `path`, or the defaults.
    pub fn chart(&self, path: &Path) -> ChartSettings {
        let relative = relative_to(path, &self.folder);
        match self
            .charts
            .iter()
            .find(|(glob, _)| glob.is_match(&relative))
        {
            Some((_, settings)) => settings.clone(),
            None => ChartSettings::default(),
        }
    }

    /// The sets of values files for a chart. A pattern makes one set for each file that it matches.
    pub fn values_sets(&self, chart: &Path) -> Result<Vec<Vec<PathBuf>>> {
        const MOST_SETS: usize = 1000;
        let mut all = Vec::new();
        for patterns in self.chart(chart).values {
            let mut sets = vec![Vec::new()];
            for pattern in &patterns {
                let files = self.values_files(chart, pattern)?;
                if all.len() + sets.len() * files.len() > MOST_SETS {
                    bail!("its patterns pass the limit of {MOST_SETS} sets of values");
                }
                for set in std::mem::take(&mut sets) {
                    for file in &files {
                        sets.push([&set, std::slice::from_ref(file)].concat());
                    }
                }
            }
            all.extend(sets);
        }
        Ok(all)
    }

    /// The files that `pattern` matches in the chart, or else beside the configuration.
    fn values_files(&self, chart: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
        for folder in [chart, &shortest_spelling(&absolute(&self.folder))] {
            let files = matching_files(folder, pattern)?;
            if !files.iter().all(|file| self.may_read(file)) {
                bail!("the values {pattern:?} lie outside the checkout; name them with -f");
            }
            if !files.is_empty() {
                return Ok(files);
            }
        }
        bail!("the values {pattern:?} are neither in the chart nor beside the configuration")
    }
}

fn matching_files(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let whole = folder.join(pattern);
    if whole.is_file() {
        return Ok(vec![whole.strip_prefix(".").unwrap_or(&whole).to_owned()]);
    }
    let Some(wildcard) = pattern.find(['*', '?', '[', '{']) else {
        return Ok(Vec::new());
    };
    let (fixed, rest) = pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |at| at + 1));
    let (start, glob) = (folder.join(fixed), path_glob(rest)?);
    let mut walker = WalkDir::new(&start).sort_by_file_name();
    if !rest.contains("**") {
        walker = walker.max_depth(rest.split('/').count());
    }
    let mut files = Vec::new();
    for entry in walker.into_iter().flatten() {
        let path = entry.path();
        if path.is_file() && glob.is_match(path.strip_prefix(&start)?) {
            files.push(path.strip_prefix(".").unwrap_or(path).to_owned());
        }
    }
    Ok(files)
}
