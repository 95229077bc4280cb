//! Recognises kustomize patches, which look like manifests but are only parts of them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::manifest::{self, Fields};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

#[derive(Default)]
pub struct Patches {
    by_folder: HashMap<PathBuf, Option<Kustomization>>,
}

struct Kustomization {
    patches: HashSet<PathBuf>,
    resources: HashSet<PathBuf>,
}

impl Patches {
    /// `file` must be absolute.
    pub fn contains(&mut self, file: &Path) -> bool {
        let resolved = file.canonicalize().unwrap_or(file.to_owned());
        file.ancestors().skip(1).any(|folder| {
            let kustomization = self
                .by_folder
                .entry(folder.to_owned())
                .or_insert_with(|| Kustomization::read(folder));
            // Scaffolds ship patches that are commented out until a feature is turned on.
            let is_called_patch = || {
                file.strip_prefix(folder)
                    .is_ok_and(|inside| inside.to_string_lossy().contains("patch"))
            };
            kustomization.as_ref().is_some_and(|found| {
                found.patches.contains(&resolved)
                    || is_called_patch() && !found.resources.contains(&resolved)
            })
        })
    }
}

impl Kustomization {
    fn read(folder: &Path) -> Option<Self> {
        let bytes = FILE_NAMES
            .iter()
            .find_map(|name| std::fs::read(folder.join(name)).ok())?;
        let value = manifest::read_value(&manifest::to_utf8(bytes)?)?;
        let listed = |fields: &[&str]| {
            let entries = fields.iter().flat_map(|field| value[field].items());
            entries
                .filter_map(|entry| {
                    folder
                        .join(entry.as_str().or(entry["path"].as_str())?)
                        .canonicalize()
                        .ok()
                })
                .collect()
        };
        Some(Self {
            patches: listed(&["patches", "patchesStrategicMerge", "patchesJson6902"]),
            resources: listed(&["resources"]),
        })
    }
}
