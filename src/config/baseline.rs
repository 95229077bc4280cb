//! Findings that are accepted for now. An entry names no line, so it survives edits around it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::files::{folder_of, read_yaml, relative_to};
use crate::platform;
use crate::rules::Finding;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct File {
    version: u32,
    findings: Vec<Entry>,
}

#[derive(PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
struct Entry {
    /// Relative to the baseline, so that it works from any folder.
    file: Option<String>,
    rule: String,
    object: Option<String>,
    namespace: Option<String>,
    webhook: Option<String>,
    field: String,
}

pub struct Baseline {
    folder: PathBuf,
    /// Each entry excuses one finding, so a second fault of the same kind is still new.
    remaining: HashMap<Entry, usize>,
}

impl Baseline {
    pub fn load(path: &Path) -> Result<Self> {
        let file: File = read_yaml(path)?;
        if file.version != VERSION {
            bail!(
                "{} is a baseline of version {}, which needs a newer caulk",
                path.display(),
                file.version
            );
        }
        let mut remaining = HashMap::new();
        file.findings
            .into_iter()
            .for_each(|entry| *remaining.entry(entry).or_default() += 1);
        Ok(Self {
            folder: folder_of(path),
            remaining,
        })
    }

    pub fn write<'a>(path: &Path, findings: impl Iterator<Item = &'a Finding>) -> Result<()> {
        let folder = folder_of(path);
        let mut findings: Vec<_> = findings
            .map(|finding| Entry::of(finding, &folder))
            .collect();
        findings.sort();
        let text = serde_json::to_string_pretty(&File {
            version: VERSION,
            findings,
        })? + "\n";
        platform::write_atomically(path, text.as_bytes())
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Uses up the entry for `finding`, if there is one.
    pub fn excuses(&mut self, finding: &Finding) -> bool {
        let count = self
            .remaining
            .get_mut(&Entry::of(finding, &self.folder))
            .filter(|count| **count > 0);
        count.map(|count| *count -= 1).is_some()
    }
}

impl Entry {
    fn of(finding: &Finding, folder: &Path) -> Self {
        let portable = |file: &str| match file {
            crate::manifest::STDIN_NAME => file.to_owned(),
            _ => relative_to(Path::new(file), folder)
                .to_string_lossy()
                .replace(std::path::MAIN_SEPARATOR, "/"),
        };
        Self {
            file: finding
                .location
                .as_ref()
                .map(|location| portable(&location.file)),
            rule: finding.rule.name.to_owned(),
            object: finding.object.as_ref().map(ToString::to_string),
            namespace: finding
                .object
                .as_ref()
                .and_then(|object| object.namespace.clone()),
            webhook: finding.webhook.clone(),
            field: finding.path.without_indices().to_string(),
        }
    }
}
