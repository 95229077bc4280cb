//! A chart's files in memory, with its subcharts unpacked.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use flate2::read::GzDecoder;
use ignore::gitignore::Gitignore;
use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::SecretLookups;
use crate::manifest::{self, Fields, MAX_INPUT_BYTES};

/// Charts nest a few levels at most; an archive that contains itself would never end.
const MAX_ARCHIVE_DEPTH: usize = 16;

pub struct ChartFile {
    /// The path to show: on disk, or an archive's path and the file's inside it.
    pub shown: PathBuf,
    pub is_archived: bool,
    pub content: Vec<u8>,
}

pub struct Chart {
    /// By path from the chart's root, with forward slashes.
    pub files: BTreeMap<String, ChartFile>,
    size: usize,
}

impl Chart {
    /// Reads a chart folder or archive.
    pub fn load(path: &Path) -> Result<Self> {
        let mut chart = Self {
            files: BTreeMap::new(),
            size: 0,
        };
        if path.is_file() {
            chart.add_archive("", path, &fs::read(path)?, 0)?;
            return Ok(chart);
        }
        // A chart may be the root of a whole project. Helm's patterns are close enough to git's.
        let (helmignore, _) = Gitignore::new(path.join(".helmignore"));
        let is_left_out = |entry: &walkdir::DirEntry| {
            let is_folder = entry.file_type().is_dir();
            let is_hidden = entry.depth() == 1
                && is_folder
                && entry.file_name().as_encoded_bytes().starts_with(b".");
            is_hidden
                || entry.depth() > 0 && helmignore.matched(entry.path(), is_folder).is_ignore()
        };
        for entry in WalkDir::new(path)
            .follow_links(true)
            .into_iter()
            .filter_entry(|entry| !is_left_out(entry))
        {
            let entry = entry?;
            if entry.file_type().is_file() {
                let content = fs::read(entry.path())
                    .with_context(|| format!("cannot read {}", entry.path().display()))?;
                let shown = entry
                    .path()
                    .strip_prefix(".")
                    .unwrap_or(entry.path())
                    .to_owned();
                chart.add(
                    slashed(entry.path().strip_prefix(path)?),
                    ChartFile {
                        shown,
                        is_archived: false,
                        content,
                    },
                    0,
                )?;
            }
        }
        Ok(chart)
    }

    fn add(&mut self, name: String, file: ChartFile, depth: usize) -> Result<()> {
        self.size += file.content.len();
        if self.size > MAX_INPUT_BYTES || depth > MAX_ARCHIVE_DEPTH {
            bail!("the chart unpacks past the limit of 256 MiB");
        }
        let is_subchart = name.rsplit('/').nth(1) == Some("charts");
        match name.strip_suffix(".tgz").filter(|_| is_subchart) {
            Some(folder) => {
                self.add_archive(&format!("{folder}/"), &file.shown, &file.content, depth + 1)?
            }
            None => drop(self.files.insert(name, file)),
        }
        Ok(())
    }

    fn add_archive(
        &mut self,
        prefix: &str,
        shown: &Path,
        bytes: &[u8],
        depth: usize,
    ) -> Result<()> {
        let mut archive = tar::Archive::new(GzDecoder::new(bytes));
        let mut unpack = || {
            for entry in archive.entries()? {
                let entry = entry?;
                let path = entry.path()?.into_owned();
                let inside: PathBuf = path.components().skip(1).collect();
                if !entry.header().entry_type().is_file()
                    || !inside
                        .components()
                        .all(|part| matches!(part, Component::Normal(_)))
                {
                    continue;
                }
                let mut content = Vec::new();
                entry
                    .take(MAX_INPUT_BYTES as u64 + 1)
                    .read_to_end(&mut content)?;
                let file = ChartFile {
                    shown: shown.join(slashed(&path)),
                    is_archived: true,
                    content,
                };
                self.add(format!("{prefix}{}", slashed(&inside)), file, depth)?;
            }
            anyhow::Ok(())
        };
        unpack().with_context(|| format!("cannot unpack {}", shown.display()))
    }

    /// A temporary copy of the chart, with some files replaced.
    pub fn copy_with(&self, replaced: &BTreeMap<String, Vec<u8>>) -> Result<TempDir> {
        let folder = tempfile::Builder::new().prefix("caulk-").tempdir()?;
        for (name, file) in &self.files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
            fs::write(path, replaced.get(name).unwrap_or(&file.content))?;
        }
        Ok(folder)
    }

    pub fn secret_lookups(&self) -> SecretLookups {
        let templates = self
            .files
            .iter()
            .filter(|(name, _)| name.contains("templates/"));
        SecretLookups::in_templates(
            templates.filter_map(|(name, file)| {
                Some((name.as_str(), str::from_utf8(&file.content).ok()?))
            }),
        )
    }

    fn metadata(&self, prefix: &str) -> Value {
        self.files
            .get(&format!("{prefix}Chart.yaml"))
            .and_then(|file| manifest::read_value(&file.content))
            .unwrap_or_default()
    }

    pub fn is_library(&self) -> bool {
        self.metadata("")["type"] == "library"
    }

    /// The file that Helm's `# Source:` comment names. Helm calls a subchart
    /// by its name or alias, which need not be its folder's.
    pub fn resolve(&self, source: &str) -> Option<&str> {
        let (_, mut rest) = source.split_once('/')?;
        let mut prefix = String::new();
        while let Some((called, inner)) = rest
            .strip_prefix("charts/")
            .and_then(|below| below.split_once('/'))
        {
            prefix = self.subchart(&prefix, called)?;
            rest = inner;
        }
        self.files
            .get_key_value(&format!("{prefix}{rest}"))
            .map(|(name, _)| name.as_str())
    }

    fn subchart(&self, parent: &str, called: &str) -> Option<String> {
        let metadata = self.metadata(parent);
        let aliased = metadata["dependencies"]
            .items()
            .iter()
            .find(|dependency| dependency["alias"] == called);
        let name = aliased.map_or(called, |dependency| dependency["name"].text());
        let charts = format!("{parent}charts/");
        let is_child = |prefix: &&str| {
            prefix
                .strip_prefix(&charts)
                .is_some_and(|folder| folder.matches('/').count() == 1)
        };
        let mut children = self
            .files
            .keys()
            .filter_map(|file| file.strip_suffix("Chart.yaml"))
            .filter(is_child);
        children
            .find(|prefix| self.metadata(prefix)["name"] == name)
            .map(str::to_owned)
    }
}

fn slashed(path: &Path) -> String {
    let parts = path
        .components()
        .filter(|part| matches!(part, Component::Normal(_)));
    parts
        .map(|part| part.as_os_str().to_string_lossy())
        .collect::<Vec<_>>()
        .join("/")
}
