//! A chart's files in memory, with its subcharts unpacked.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ignore::gitignore::Gitignore;
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use super::archive::{self, Budget, Limit, MAX_SUBCHART_DEPTH};
use super::values::{ValuesFile, merge_values, nested, read_document};
use super::{Subchart, read_file};
use crate::helm::SecretLookups;
use crate::manifest::{Fields, MAX_INPUT_BYTES};
use crate::platform::{Checkout, PrivateFolder};

pub const CHART_FILE: &str = "Chart.yaml";

/// Where a file of a chart is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Home {
    /// In the chart's folder, so that a fix can change it.
    Folder,
    Archive,
    /// In another chart, or in caulk's copy alone.
    Elsewhere,
}

/// One file of a chart, with where it came from.
pub struct ChartFile {
    /// The path to show: on disk, or an archive's path and the file's inside it.
    pub shown: PathBuf,
    pub home: Home,
    pub content: Vec<u8>,
}

/// A chart's files in memory, with those of its subcharts.
#[derive(Default)]
pub struct Chart {
    /// By path from the chart's root, with forward slashes.
    pub files: BTreeMap<String, ChartFile>,
    /// The chart itself, then each subchart after its parent.
    pub(super) parts: Vec<Subchart>,
    /// The links that lead out of the checkout, and were not followed.
    pub links_out: Vec<PathBuf>,
    /// The folder holds more than `files`, which Helm would read.
    pub(super) has_unread_files: bool,
    budget: Budget,
}

impl Chart {
    /// Reads a chart folder or archive, as far as it lies in `checkout`.
    pub fn load(path: &Path, checkout: &Checkout) -> Result<Self> {
        let mut chart = Self::default();
        if path.is_file() {
            ensure!(
                path.metadata()?.len() <= MAX_INPUT_BYTES as u64,
                Limit::Size
            );
            chart.add_archive("", path, &read_file(path)?)?;
        } else {
            chart.add_folder(path, checkout)?;
        }
        chart.find_parts();
        Ok(chart)
    }

    fn add_folder(&mut self, folder: &Path, checkout: &Checkout) -> Result<()> {
        // A chart may be the root of a whole project. Helm's patterns are close enough to git's.
        let patterns =
            Some(folder.join(".helmignore")).filter(|it| it.is_file() && checkout.holds(it));
        let helmignore = patterns.map_or_else(Gitignore::empty, |it| Gitignore::new(it).0);
        let mut walker = WalkDir::new(folder).follow_links(true).into_iter();
        while let Some(entry) = walker.next() {
            let entry = match entry {
                Err(error)
                    if error
                        .path()
                        .is_some_and(|it| helmignore.matched(it, false).is_ignore()) =>
                {
                    continue;
                }
                entry => entry?,
            };
            let is_left_out = is_left_out(&entry, &helmignore);
            if is_left_out || entry.path_is_symlink() && !checkout.holds(entry.path()) {
                self.has_unread_files = true;
                self.links_out
                    .extend((!is_left_out).then(|| entry.path().to_owned()));
                if entry.file_type().is_dir() {
                    walker.skip_current_dir();
                }
                continue;
            }
            if !entry.file_type().is_file() {
                continue;
            }
            let path = entry.path();
            self.budget.spend(entry.metadata()?.len())?;
            let file = ChartFile {
                shown: path.strip_prefix(".").unwrap_or(path).to_owned(),
                home: Home::Folder,
                content: read_file(path)?,
            };
            self.add(slashed(path.strip_prefix(folder)?), file)?;
        }
        Ok(())
    }

    fn add(&mut self, name: String, file: ChartFile) -> Result<()> {
        if let Some(folder) = name.strip_suffix(".tgz")
            && name.rsplit('/').nth(1) == Some("charts")
        {
            return self.add_archive(&format!("{folder}/"), &file.shown, &file.content);
        }
        self.files.insert(name, file);
        Ok(())
    }

    fn add_archive(&mut self, prefix: &str, shown: &Path, bytes: &[u8]) -> Result<()> {
        if prefix.matches("charts/").count() > MAX_SUBCHART_DEPTH {
            bail!(Limit::Depth);
        }
        let entries = archive::unpack(bytes, &mut self.budget)
            .with_context(|| format!("cannot unpack {}", shown.display()))?;
        for entry in entries {
            let file = ChartFile {
                shown: shown.join(slashed(&entry.top.join(&entry.path))),
                home: Home::Archive,
                content: entry.content,
            };
            self.add(format!("{prefix}{}", slashed(&entry.path)), file)?;
        }
        Ok(())
    }

    /// Adds the files of `other` under `prefix`.
    pub(super) fn embed(&mut self, prefix: &str, other: Self) -> Result<()> {
        for (name, file) in other.files {
            self.budget.spend(file.content.len() as u64)?;
            let home = Home::Elsewhere;
            self.files
                .insert(format!("{prefix}{name}"), ChartFile { home, ..file });
        }
        Ok(())
    }

    /// Adds or replaces a file, in memory and in copies only.
    pub(super) fn put(&mut self, name: String, content: Vec<u8>) {
        let shown = self.files.remove(&name).map(|file| file.shown);
        let file = ChartFile {
            shown: shown.unwrap_or_else(|| name.clone().into()),
            home: Home::Elsewhere,
            content,
        };
        self.files.insert(name, file);
    }

    /// Writes the chart to a private folder. `content_of` may change a file or leave it out.
    pub fn copy(
        &self,
        content_of: impl Fn(&str, &[u8]) -> Option<Vec<u8>>,
    ) -> Result<PrivateFolder> {
        let folder = PrivateFolder::new().context("cannot make a temporary folder")?;
        for (name, file) in &self.files {
            // It has been applied, and must not hide the dependencies that were added since.
            if name != ".helmignore"
                && let Some(content) = content_of(name, &file.content)
            {
                folder
                    .write(name, &content)
                    .context("cannot write a temporary copy of the chart")?;
            }
        }
        Ok(folder)
    }

    /// The name and text of each file that Helm runs as a template.
    pub fn templates(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files
            .iter()
            .filter(|(name, _)| name.starts_with("templates/") || name.contains("/templates/"))
            .filter_map(|(name, file)| Some((name.as_str(), str::from_utf8(&file.content).ok()?)))
    }

    /// Whether some template contains one of `words`.
    pub fn templates_mention(&self, words: &[impl AsRef<str>]) -> bool {
        self.templates()
            .any(|(_, text)| words.iter().any(|word| text.contains(word.as_ref())))
    }

    /// The Secrets that the templates may read with `lookup`.
    pub fn secret_lookups(&self) -> SecretLookups {
        SecretLookups::in_templates(self.templates())
    }

    /// A YAML or JSON file of the chart, or null.
    pub(super) fn document(&self, name: &str) -> Value {
        let file = self.files.get(name);
        file.and_then(|file| read_document(&file.content))
            .unwrap_or_default()
    }

    /// Whether it is a library chart, which renders nothing by itself.
    pub fn is_library(&self) -> bool {
        self.document(CHART_FILE)["type"] == "library"
    }

    /// `version` and `appVersion`, of the chart and of its subcharts.
    pub fn versions(&self) -> Vec<String> {
        let mut versions = Vec::new();
        for part in &self.parts {
            let metadata = self.document(&format!("{}{CHART_FILE}", part.prefix));
            for key in ["version", "appVersion"] {
                versions.extend(metadata[key].non_empty().map(str::to_owned));
            }
        }
        versions
    }

    /// The `values.yaml` of the chart and of its subcharts, strongest first, and their sum.
    pub fn default_values(&self) -> Result<(Vec<ValuesFile>, Value)> {
        let (mut files, mut sum) = (Vec::new(), Value::Null);
        for part in self.parts.iter().rev() {
            let Some(file) = self.files.get(&format!("{}values.yaml", part.prefix)) else {
                continue;
            };
            let own = ValuesFile::parse(file.shown.display().to_string(), file.content.clone())?;
            if own.values.is_object() {
                merge_values(&mut sum, &nested(&part.keys, own.values.clone()));
            }
            files.push(own);
        }
        files.reverse();
        Ok((files, sum))
    }
}

fn is_left_out(entry: &DirEntry, helmignore: &Gitignore) -> bool {
    let is_folder = entry.file_type().is_dir();
    let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
    match entry.depth() {
        0 => false,
        1 if is_folder && is_hidden => true,
        _ => helmignore.matched(entry.path(), is_folder).is_ignore(),
    }
}

fn slashed(path: &Path) -> String {
    let parts: Vec<_> = path
        .components()
        .filter(|part| matches!(part, Component::Normal(_)))
        .map(|part| part.as_os_str().to_string_lossy())
        .collect();
    parts.join("/")
}
