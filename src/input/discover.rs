//! Sorts paths into charts and sets of loose manifests.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::kustomize::Patches;
use super::{Problems, is_stdin};
use crate::helm::Chart;
use crate::manifest::Manifest;

const CHART_FILE: &str = "Chart.yaml";

#[derive(Debug, PartialEq, Eq)]
pub enum Input {
    Stdin,
    /// Loose manifests in one folder.
    Files(Vec<PathBuf>),
    /// A folder or an archive.
    Chart(PathBuf),
}

impl Input {
    pub fn path(&self) -> &Path {
        match self {
            Self::Chart(path) => path,
            Self::Files(files) if !files.is_empty() => &files[0],
            _ => Path::new("-"),
        }
    }
}

#[derive(Default)]
struct Discovery {
    with_neighbours: bool,
    inputs: Vec<Input>,
    folders: BTreeMap<PathBuf, Vec<PathBuf>>,
    seen: HashSet<PathBuf>,
    patches: Patches,
    errors: Vec<String>,
}

/// The inputs under `paths`, each once, and the paths that could not be read.
pub fn inputs(paths: &[PathBuf], with_neighbours: bool) -> (Vec<Input>, Vec<String>) {
    let mut discovery = Discovery {
        with_neighbours,
        ..Discovery::default()
    };
    if paths.is_empty() {
        discovery.add_path(Path::new("."));
    }
    paths.iter().for_each(|path| discovery.add_path(path));
    discovery
        .inputs
        .extend(discovery.folders.into_values().map(Input::Files));
    (discovery.inputs, discovery.errors)
}

impl Discovery {
    fn add_path(&mut self, path: &Path) {
        if is_stdin(path) {
            if !self.inputs.contains(&Input::Stdin) {
                self.inputs.push(Input::Stdin);
            }
        } else if let Err(error) = path.metadata() {
            self.errors
                .push(format!("cannot read {}: {error}", path.display()));
        } else if path.join(CHART_FILE).is_file() {
            self.add_chart(path);
        } else if let Some(chart) = enclosing_chart(path) {
            self.add_chart(&chart);
        } else if path.is_dir() {
            self.walk(path);
        } else if is_archive(path) {
            self.add_chart(path);
        } else {
            self.add_file(path);
            if self.with_neighbours {
                self.add_neighbours(path);
            }
        }
    }

    fn add_neighbours(&mut self, file: &Path) {
        let folder = file
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        if self.is_new(folder) {
            let neighbours = walker(folder).max_depth(Some(1)).build().flatten();
            neighbours
                .filter(|entry| is_manifest_file(entry.path()))
                .for_each(|entry| self.add_file(&file.with_file_name(entry.file_name())));
        }
    }

    fn walk(&mut self, root: &Path) {
        let is_inside_chart = |entry: &ignore::DirEntry| {
            entry
                .path()
                .parent()
                .is_some_and(|parent| parent.join(CHART_FILE).is_file())
        };
        for entry in walker(root)
            .filter_entry(move |entry| !is_inside_chart(entry))
            .build()
        {
            let path = match &entry {
                Ok(entry) => entry.path().strip_prefix(".").unwrap_or(entry.path()),
                Err(error) => {
                    self.errors.push(format!("cannot read {error}"));
                    continue;
                }
            };
            let is_packaged_chart = || {
                is_archive(path)
                    && Chart::load(path).is_ok_and(|chart| chart.files.contains_key(CHART_FILE))
            };
            if path.join(CHART_FILE).is_file() || is_packaged_chart() {
                self.add_chart(path);
            } else if is_manifest_file(path) {
                self.add_file(path);
            }
        }
    }

    fn is_new(&mut self, path: &Path) -> bool {
        self.seen
            .insert(path.canonicalize().unwrap_or(path.to_owned()))
    }

    fn add_chart(&mut self, path: &Path) {
        if self.is_new(path) {
            self.inputs.push(Input::Chart(path.to_owned()));
        }
    }

    fn add_file(&mut self, path: &Path) {
        let absolute = std::path::absolute(path).unwrap_or(path.to_owned());
        if self.is_new(path) && !self.patches.contains(&absolute) {
            self.folders
                .entry(absolute.parent().map(Path::to_owned).unwrap_or_default())
                .or_default()
                .push(path.to_owned());
        }
    }
}

fn walker(root: &Path) -> ignore::WalkBuilder {
    // Only when it requires git does the walker pass over a .gitignore above the repository.
    let is_in_repository = root
        .canonicalize()
        .is_ok_and(|root| root.ancestors().any(|folder| folder.join(".git").exists()));
    let mut walker = ignore::WalkBuilder::new(root);
    walker
        .require_git(is_in_repository)
        .ignore(false)
        .sort_by_file_name(Ord::cmp);
    walker
}

fn is_manifest_file(path: &Path) -> bool {
    path.is_file() && has_extension(path, &["yaml", "yml", "json"])
}

/// The chart that renders `path`. A subchart needs its parent's values, so that is the parent.
fn enclosing_chart(path: &Path) -> Option<PathBuf> {
    let absolute = path.canonicalize().ok()?;
    let mut chart = absolute
        .ancestors()
        .find(|folder| folder.join(CHART_FILE).is_file())?;
    while let Some(parent) = chart
        .parent()
        .filter(|charts| charts.ends_with("charts"))
        .and_then(Path::parent)
        .filter(|parent| parent.join(CHART_FILE).is_file())
    {
        chart = parent;
    }
    // Keep the user's spelling where it reaches that far.
    let mut spelt = path.ancestors().map(|folder| {
        if folder.as_os_str().is_empty() {
            Path::new(".")
        } else {
            folder
        }
    });
    Some(
        spelt
            .find(|folder| folder.canonicalize().is_ok_and(|folder| folder == chart))
            .unwrap_or(chart)
            .to_owned(),
    )
}

fn is_archive(path: &Path) -> bool {
    has_extension(path, &["tgz"]) || path.to_string_lossy().ends_with(".tar.gz")
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| {
        extensions
            .iter()
            .any(|extension| own.eq_ignore_ascii_case(extension))
    })
}

/// Drops what is not for the cluster: kustomize's own files, and syntax errors in other tools' YAML.
pub fn without_strays(mut manifest: Manifest, problems: &mut Problems) -> Manifest {
    manifest
        .objects
        .retain(|object| object.group() != "kustomize.config.k8s.io");
    if manifest.unreadable.is_empty() {
        return manifest;
    }
    let lines = || {
        manifest
            .text()
            .split(|byte| b"\r\n".contains(byte))
            .map(|line| line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line))
    };
    let is_manifest = lines().any(|line| {
        line.starts_with(b"apiVersion:")
            || line.starts_with(b"kind:")
            || memmem::find(line, b"\"apiVersion\"").is_some()
    });
    let is_template = lines().any(has_template_action);
    if is_manifest && is_template {
        problems.notices.insert(format!(
            "{} looks like a template outside a chart, so parts of it were not checked",
            manifest.file
        ));
    }
    if !is_manifest || is_template {
        manifest.unreadable.clear();
    }
    manifest
}

/// Whether a line, or an unquoted value on it, begins as Go's or Jinja's templates do.
fn has_template_action(line: &[u8]) -> bool {
    [b"{{", b"{%"]
        .iter()
        .any(|opener| line.trim_ascii_start().starts_with(*opener))
        || [b": {{", b"- {{"]
            .iter()
            .any(|opener| memmem::find(line, *opener).is_some())
}
