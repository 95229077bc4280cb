//! The files that users keep for caulk: `.caulk.yaml` and baselines.

mod baseline;
mod files;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use globset::{Glob, GlobBuilder, GlobMatcher};
use serde::Deserialize;

pub use baseline::Baseline;
use files::{absolute, folder_of, read_yaml, relative_to};

use crate::rules::{self, Finding, Severity};
use crate::trust::{CaSource, Hint, KeptField, KeyNames};

const FILE_NAMES: [&str; 2] = [".caulk.yaml", ".caulk.yml"];

#[derive(Default)]
pub struct Config {
    /// Paths in the file are relative to its folder.
    folder: PathBuf,
    levels: BTreeMap<String, Level>,
    ignores: Vec<Ignore>,
    pub hints: Vec<Hint>,
    pub kept_fields: Vec<KeptField>,
    charts: Vec<(GlobMatcher, ChartSettings)>,
}

struct Ignore {
    rule: Option<String>,
    object: Option<GlobMatcher>,
    path: Option<GlobMatcher>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    rules: Option<BTreeMap<String, Level>>,
    ignore: Option<Vec<IgnoreEntry>>,
    trust: Option<Vec<TrustEntry>>,
    keep: Option<Vec<KeepEntry>>,
    charts: Option<Vec<ChartSettings>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Error,
    Warning,
    Note,
    Off,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct IgnoreEntry {
    rule: Option<String>,
    object: Option<String>,
    path: Option<String>,
    /// For the next person who reads the file.
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TrustEntry {
    object: String,
    source: Option<CaSource>,
    secret: Option<String>,
    #[serde(default)]
    keys: KeyNames,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KeepEntry {
    object: String,
    field: String,
}

impl KeepEntry {
    fn compile(self) -> Result<KeptField> {
        let field = self
            .field
            .parse()
            .with_context(|| format!("under `keep`, {:?} is not a field", self.field))?;
        Ok(KeptField {
            object: object_glob(&self.object)?,
            field,
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ChartSettings {
    path: String,
    /// Each inner list is one render.
    #[serde(default)]
    values: Vec<Vec<PathBuf>>,
    #[serde(default)]
    pub api_versions: Vec<String>,
    pub kube_version: Option<String>,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        let file: Option<File> = read_yaml(path)?;
        let folder = folder_of(path);
        Self::compile(file.unwrap_or_default(), folder)
            .with_context(|| format!("in {}", path.display()))
    }

    /// The nearest configuration file at or above `start`.
    pub fn find(start: &Path) -> Option<PathBuf> {
        absolute(start)
            .ancestors()
            .flat_map(|folder| FILE_NAMES.map(|name| folder.join(name)))
            .find(|path| path.is_file())
    }

    fn compile(file: File, folder: PathBuf) -> Result<Self> {
        let (levels, ignores) = (
            file.rules.unwrap_or_default(),
            file.ignore.unwrap_or_default(),
        );
        if let Some(unknown) = levels
            .keys()
            .chain(ignores.iter().filter_map(|entry| entry.rule.as_ref()))
            .find(|name| rules::named(name).is_none())
        {
            bail!("there is no rule {unknown:?}; `caulk explain` lists them");
        }
        let ignore = |entry: IgnoreEntry| {
            if entry.rule.is_none() && entry.object.is_none() && entry.path.is_none() {
                bail!("an entry under `ignore` needs a rule, an object or a path");
            }
            Ok(Ignore {
                rule: entry.rule,
                object: entry.object.as_deref().map(object_glob).transpose()?,
                path: entry.path.as_deref().map(path_glob).transpose()?,
            })
        };
        let hint = |entry: TrustEntry| {
            Ok(Hint {
                object: object_glob(&entry.object)?,
                source: entry.source,
                secret: entry.secret,
                keys: entry.keys,
            })
        };
        Ok(Self {
            folder,
            levels,
            ignores: ignores.into_iter().map(ignore).collect::<Result<_>>()?,
            hints: file
                .trust
                .into_iter()
                .flatten()
                .map(hint)
                .collect::<Result<_>>()?,
            kept_fields: file
                .keep
                .into_iter()
                .flatten()
                .map(KeepEntry::compile)
                .collect::<Result<_>>()?,
            charts: file
                .charts
                .into_iter()
                .flatten()
                .map(|chart| Ok((path_glob(&chart.path)?, chart)))
                .collect::<Result<_>>()?,
        })
    }

    /// The finding at its configured level, unless it is silenced.
    pub fn apply(&self, finding: Finding) -> Option<Finding> {
        let is_ignored = self.ignores.iter().any(|ignore| {
            ignore
                .rule
                .as_ref()
                .is_none_or(|rule| rule == finding.rule.name)
                && ignore.object.as_ref().is_none_or(|glob| {
                    finding
                        .object
                        .as_ref()
                        .is_some_and(|object| glob.is_match(object.to_string()))
                })
                && ignore.path.as_ref().is_none_or(|glob| {
                    finding
                        .location
                        .as_ref()
                        .is_some_and(|place| self.covers(glob, Path::new(&place.file)))
                })
        });
        let severity = match self.levels.get(finding.rule.name) {
            None => finding.severity,
            Some(Level::Error) => Severity::Error,
            Some(Level::Warning) => Severity::Warning,
            Some(Level::Note) => Severity::Note,
            Some(Level::Off) => return None,
        };
        (!is_ignored).then(|| finding.severity(severity))
    }

    /// Whether a finding's file decides if it is reported.
    pub fn silences_paths(&self) -> bool {
        self.ignores.iter().any(|ignore| ignore.path.is_some())
    }

    /// Whether nothing at all would be reported under `path`, so that it need not be read.
    pub fn ignores_all_of(&self, path: &Path) -> bool {
        let blanket = self
            .ignores
            .iter()
            .filter(|ignore| ignore.rule.is_none() && ignore.object.is_none());
        let inside = if path.is_dir() {
            path.join("any").join("file")
        } else {
            path.to_owned()
        };
        blanket
            .filter_map(|ignore| ignore.path.as_ref())
            .any(|glob| self.covers(glob, &inside))
    }

    pub fn chart(&self, path: &Path) -> Option<&ChartSettings> {
        let relative = relative_to(path, &self.folder);
        self.charts
            .iter()
            .find(|(glob, _)| glob.is_match(&relative))
            .map(|(_, settings)| settings)
    }

    /// The sets of values files for a chart. Each file is sought in the chart, then beside the configuration.
    pub fn values_sets(&self, chart: &Path) -> Vec<Vec<PathBuf>> {
        let locate = |file: &PathBuf| {
            [chart.join(file), self.folder.join(file)]
                .into_iter()
                .find(|path| path.exists())
                .unwrap_or(chart.join(file))
        };
        self.chart(chart)
            .into_iter()
            .flat_map(|settings| &settings.values)
            .map(|set| set.iter().map(locate).collect())
            .collect()
    }

    fn covers(&self, glob: &GlobMatcher, path: &Path) -> bool {
        relative_to(path, &self.folder)
            .ancestors()
            .any(|path| !path.as_os_str().is_empty() && glob.is_match(path))
    }
}

pub fn object_glob(pattern: &str) -> Result<GlobMatcher> {
    if !pattern.contains(['/', '*']) {
        bail!("{pattern:?} can match no object: write KIND/NAME, as in \"*/{pattern}\"");
    }
    Ok(Glob::new(pattern)?.compile_matcher())
}

fn path_glob(pattern: &str) -> Result<GlobMatcher> {
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
    Ok(GlobBuilder::new(if pattern == "." { "" } else { pattern })
        .literal_separator(true)
        .build()?
        .compile_matcher())
}
