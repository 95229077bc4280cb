//! Sorts paths into charts, kustomizations and sets of loose manifests.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::configs::Configs;
use super::kustomize::{self, Family};
use super::tree::{self, is_archive, is_chart_folder, is_manifest_file};
use super::{Problems, aside, is_stdin};
use crate::chart::chart_metadata;
use crate::manifest::Fields;
use crate::platform::Checkout;

/// Something that is loaded and checked as a unit.
pub enum Input {
    Stdin,
    /// Loose manifests in one folder.
    Files(Vec<PathBuf>),
    /// A folder or an archive.
    Chart(PathBuf),
    Kustomizations(Family),
}

impl Input {
    /// The path that stands for it in messages, and from which its configuration is found.
    pub fn path(&self) -> &Path {
        match self {
            Self::Stdin => Path::new("-"),
            Self::Files(files) => &files[0],
            Self::Chart(path) => path,
            Self::Kustomizations(family) => &family.builds[0].shown,
        }
    }
}

/// The charts and files under the user's paths.
#[derive(Default)]
pub struct Discovery {
    has_stdin: bool,
    /// Excluded ones too, because another chart may depend on them.
    pub charts: Vec<PathBuf>,
    /// Those that a walk came upon, and the user did not name.
    archives: Vec<PathBuf>,
    files: Vec<PathBuf>,
    seen: HashSet<PathBuf>,
    /// The charts that are replaced by a later version, and were not named.
    frozen: Vec<PathBuf>,
    pub problems: Problems,
}

impl Discovery {
    /// Walks `paths`. `with_neighbours` adds the manifests beside a file that is named.
    pub fn of(paths: &[PathBuf], with_neighbours: bool, checkout: &Checkout) -> Self {
        let mut discovery = Self::default();
        for path in paths {
            discovery.add_path(path, with_neighbours, checkout);
        }
        discovery.add_archives_without_source();
        if paths
            .iter()
            .any(|path| path.is_dir() && !is_chart_folder(path))
        {
            discovery.frozen = aside::frozen_versions(&discovery.charts);
            discovery.frozen.retain(|chart| !paths.contains(chart));
        }
        if let Some(example) = discovery.frozen.iter().min() {
            discovery.problems.notices.insert(format!(
                "passed over {} frozen old versions of charts, such as {}; name one to check it",
                discovery.frozen.len(),
                example.display()
            ));
        }
        discovery
    }

    /// Each input once: charts first, then kustomizations, then loose files.
    pub fn inputs(&self, paths: &[PathBuf], configs: &mut Configs) -> Result<Vec<Input>> {
        let (mut inputs, mut files) = (Vec::new(), Vec::new());
        if self.has_stdin {
            inputs.push(Input::Stdin);
        }
        for chart in &self.charts {
            if !self.frozen.contains(chart) && !configs.excludes(chart)? {
                inputs.push(Input::Chart(chart.clone()));
            }
        }
        for file in &self.files {
            if !configs.excludes(file)? {
                files.push(file.clone());
            }
        }
        let (families, loose) = kustomize::sort(files, paths, &configs.loader.checkout);
        inputs.extend(families.into_iter().map(Input::Kustomizations));
        let mut folders = BTreeMap::<_, Vec<_>>::new();
        for file in loose {
            let folder = std::path::absolute(tree::folder_of(&file))?;
            folders.entry(folder).or_default().push(file);
        }
        inputs.extend(folders.into_values().map(Input::Files));
        Ok(inputs)
    }

    fn add_path(&mut self, path: &Path, with_neighbours: bool, checkout: &Checkout) {
        if is_stdin(path) {
            self.has_stdin = true;
        } else if let Err(error) = path.metadata() {
            self.problems
                .errors
                .push(format!("cannot read {}: {error}", path.display()));
        } else if is_chart_folder(path) {
            self.add_chart(path);
        } else if let Some(chart) = tree::enclosing_chart(path) {
            self.add_chart(&chart);
        } else if path.is_dir() {
            self.walk(path, checkout);
        } else if is_archive(path) {
            self.add_chart(path);
        } else {
            self.add_file(path);
            if with_neighbours {
                self.add_neighbours(path, checkout);
            }
        }
    }

    fn add_neighbours(&mut self, file: &Path, checkout: &Checkout) {
        let folder = tree::folder_of(file);
        if !self.is_new(folder) {
            return;
        }
        for entry in tree::walker(folder).max_depth(Some(1)).build().flatten() {
            if is_manifest_file(entry.path()) && checkout.holds(entry.path()) {
                self.add_file(&file.with_file_name(entry.file_name()));
            }
        }
    }

    fn walk(&mut self, root: &Path, checkout: &Checkout) {
        for entry in tree::walker(root).build() {
            let path = match &entry {
                Ok(entry) => entry.path().strip_prefix(".").unwrap_or(entry.path()),
                Err(error) => {
                    self.problems.errors.push(format!("cannot read {error}"));
                    continue;
                }
            };
            if entry.as_ref().is_ok_and(|it| it.path_is_symlink()) && !checkout.holds(path) {
                if is_manifest_file(path) || is_chart_folder(path) {
                    self.problems.notices.insert(tree::link_notice(path));
                }
            } else if is_manifest_file(path) || kustomize::is_kustomization_file(path) {
                self.add_file(path);
            } else if is_chart_folder(path) {
                self.add_chart(path);
            } else if is_archive(path) && path.is_file() {
                self.archives.push(path.to_owned());
            }
        }
    }

    /// Adds the archives whose source is not in the tree. The others are published old versions.
    fn add_archives_without_source(&mut self) {
        if self.archives.is_empty() {
            return;
        }
        let folders = self.charts.iter().filter(|chart| chart.is_dir());
        let sources: HashSet<_> = folders.filter_map(|chart| chart_name(chart)).collect();
        for archive in std::mem::take(&mut self.archives) {
            match chart_name(&archive) {
                Some(name) if sources.contains(&name) => {
                    tracing::debug!("{} has its source in the tree", archive.display());
                }
                Some(_) => self.add_chart(&archive),
                None => {}
            }
        }
    }

    fn is_new(&mut self, path: &Path) -> bool {
        self.seen
            .insert(path.canonicalize().unwrap_or(path.to_owned()))
    }

    fn add_chart(&mut self, path: &Path) {
        if self.is_new(path) {
            self.charts.push(path.to_owned());
        }
    }

    fn add_file(&mut self, path: &Path) {
        if self.is_new(path) {
            self.files.push(path.to_owned());
        }
    }
}

/// The name in the `Chart.yaml` of a folder or an archive.
pub(super) fn chart_name(path: &Path) -> Option<String> {
    Some(chart_metadata(path)?["name"].text().to_owned())
}
