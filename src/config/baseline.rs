//! Findings that are accepted for now. An entry names no line, so it survives edits around it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::files::{folder_of, read_yaml, relative_to};
use crate::manifest::{ObjectName, STDIN_NAME};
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

/// The entries of a baseline file that have not yet excused a finding.
pub struct Baseline {
    folder: PathBuf,
    /// Each entry excuses one finding, so a second fault of the same kind is still new.
    remaining: HashMap<Entry, usize>,
}

impl Baseline {
    /// Reads the baseline at `path`.
    pub fn load(path: &Path) -> Result<Self> {
        let file: File = read_yaml(path, false)?;
        if file.version != VERSION {
            bail!(
                "{} is a baseline of version {}, which needs a newer caulk",
                path.display(),
                file.version
            );
        }
        let mut remaining = HashMap::new();
        for entry in file.findings {
            *remaining.entry(entry).or_default() += 1;
        }
        Ok(Self {
            folder: folder_of(path),
            remaining,
        })
    }

    /// Writes a baseline that accepts `findings`.
    pub fn write<'a>(path: &Path, findings: impl Iterator<Item = &'a Finding>) -> Result<()> {
        let folder = folder_of(path);
        let mut findings: Vec<_> = findings
            .map(|finding| Entry::of(finding, finding.object.as_ref(), &folder))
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
        for object in [&finding.object, &finding.written_as] {
            let entry = Entry::of(finding, object.as_ref(), &self.folder);
            if let Some(count @ 1..) = self.remaining.get_mut(&entry) {
                *count -= 1;
                return true;
            }
        }
        false
    }
}

impl Entry {
    fn of(finding: &Finding, object: Option<&ObjectName>, folder: &Path) -> Self {
        let location = finding.location.as_ref();
        Self {
            file: location.map(|location| portable(&location.file, folder)),
            rule: finding.rule.name.to_owned(),
            object: object.map(ToString::to_string),
            namespace: object.and_then(|object| object.namespace.clone()),
            webhook: finding.webhook.clone(),
            field: finding.path.without_indices().to_string(),
        }
    }
}

fn portable(file: &str, folder: &Path) -> String {
    if file == STDIN_NAME {
        return file.to_owned();
    }
    relative_to(Path::new(file), folder)
        .to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}
