//! The files that users keep for caulk: `.caulk.yaml` and baselines.

mod acceptance;
mod baseline;
mod charts;
mod files;
mod globs;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use globset::GlobMatcher;
use serde::Deserialize;

pub use acceptance::Acceptance;
pub use baseline::Baseline;
use charts::ChartSettings;
pub use files::{absolute, relative_to};
use files::{folder_of, read_yaml};
pub use globs::{Exclusions, object_glob};
use globs::{covers, path_glob};

use crate::context::{CaSource, Hint, KeptField, KeyNames};
use crate::platform::Checkout;
use crate::rules::{self, Finding, Severity};

const FILE_NAMES: [&str; 2] = [".caulk.yaml", ".caulk.yml"];

/// A `.caulk.yaml`, with its patterns compiled.
#[derive(Default)]
pub struct Config {
    /// Paths in the file are relative to its folder.
    folder: PathBuf,
    levels: BTreeMap<String, Level>,
    ignores: Vec<Ignore>,
    pub hints: Vec<Hint>,
    pub kept_fields: Vec<KeptField>,
    pub accepted: Vec<Acceptance>,
    charts: Vec<(GlobMatcher, ChartSettings)>,
    pub baseline: Option<PathBuf>,
    pub exclusions: Exclusions,
    /// Where the files that it names must lie, if it is not trusted.
    checkout: Option<Checkout>,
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
    accept: Option<Vec<String>>,
    charts: Option<Vec<ChartSettings>>,
    baseline: Option<PathBuf>,
    exclude: Option<Vec<String>>,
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

impl IgnoreEntry {
    fn compile(self) -> Result<Ignore> {
        if self.rule.is_none() && self.object.is_none() && self.path.is_none() {
            bail!("an entry under `ignore` needs a rule, an object or a path");
        }
        self.rule.as_deref().map(check_rule_name).transpose()?;
        Ok(Ignore {
            rule: self.rule,
            object: self.object.as_deref().map(object_glob).transpose()?,
            path: self.path.as_deref().map(path_glob).transpose()?,
        })
    }
}

fn check_rule_name(name: &str) -> Result<()> {
    if rules::named(name).is_none() {
        bail!("there is no rule {name:?}; `caulk explain` lists them");
    }
    Ok(())
}

impl Config {
    /// Reads and checks the configuration file at `path`.
    pub fn load(path: &Path) -> Result<Self> {
        // A link in a checkout may lead to any file of the machine, so errors must not quote it.
        let is_link = path.is_symlink() && path.is_file();
        let file: Option<File> = read_yaml(path, !is_link)?;
        match Self::compile(file.unwrap_or_default(), folder_of(path)) {
            Err(_) if is_link => bail!(
                "{} is a link to a file that is no valid configuration; pass that file to \
                 --config to see why",
                path.display()
            ),
            compiled => compiled.with_context(|| format!("in {}", path.display())),
        }
    }

    /// This configuration, which may name no file outside `checkout` and its own folder.
    pub fn confined_to(mut self, checkout: &Checkout) -> Result<Self> {
        self.checkout = Some(checkout.and(&self.folder));
        if self
            .baseline
            .as_ref()
            .is_some_and(|it| it.exists() && !self.may_read(it))
        {
            bail!(
                "the `baseline` of .caulk.yaml lies outside the checkout; name it with --baseline"
            );
        }
        Ok(self)
    }

    fn may_read(&self, file: &Path) -> bool {
        self.checkout.as_ref().is_none_or(|it| it.holds(file))
    }

    /// The configuration at `path`, or without one the default.
    pub fn load_if_named(path: Option<&Path>) -> Result<Arc<Self>> {
        Ok(Arc::new(
            path.map(Self::load).transpose()?.unwrap_or_default(),
        ))
    }

    /// The nearest configuration file at or above `start`.
    pub fn find(start: &Path) -> Option<PathBuf> {
        absolute(start)
            .ancestors()
            .flat_map(|folder| FILE_NAMES.map(|name| folder.join(name)))
            .find(|path| path.is_file())
    }

    fn compile(file: File, folder: PathBuf) -> Result<Self> {
        let mut config = Self {
            levels: file.rules.unwrap_or_default(),
            baseline: file.baseline.map(|name| folder.join(name)),
            exclusions: Exclusions::new(&file.exclude.unwrap_or_default(), &folder)?,
            folder,
            ..Self::default()
        };
        for text in file.accept.unwrap_or_default() {
            config.accepted.push(text.parse()?);
        }
        for name in config.levels.keys() {
            check_rule_name(name)?;
        }
        for entry in file.ignore.unwrap_or_default() {
            config.ignores.push(entry.compile()?);
        }
        for entry in file.trust.unwrap_or_default() {
            config.hints.push(Hint {
                object: object_glob(&entry.object)?,
                source: entry.source,
                secret: entry.secret,
                keys: entry.keys,
            });
        }
        for KeepEntry { object, field } in file.keep.unwrap_or_default() {
            let problem = || format!("under `keep`, {field:?} is not a field");
            let field = field.parse().with_context(problem)?;
            let object = object_glob(&object)?;
            config.kept_fields.push(KeptField { object, field });
        }
        for chart in file.charts.unwrap_or_default() {
            config.charts.push((path_glob(&chart.path)?, chart));
        }
        Ok(config)
    }

    /// The finding at its configured level, unless it is silenced.
    pub fn apply(&self, finding: Finding) -> Option<Finding> {
        if finding.is_silenced || self.ignores.iter().any(|own| self.matches(own, &finding)) {
            return None;
        }
        let severity = match self.levels.get(finding.rule.name) {
            None => finding.severity,
            Some(Level::Error) => Severity::Error,
            Some(Level::Warning) => Severity::Warning,
            Some(Level::Note) => Severity::Note,
            Some(Level::Off) => return None,
        };
        Some(finding.severity(severity))
    }

    fn matches(&self, ignore: &Ignore, finding: &Finding) -> bool {
        if let Some(rule) = &ignore.rule
            && rule != finding.rule.name
        {
            return false;
        }
        let mut names = finding.object_names();
        if let Some(glob) = &ignore.object
            && !names.any(|name| glob.is_match(name.to_string()))
        {
            return false;
        }
        match (&ignore.path, &finding.location) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(glob), Some(place)) => covers(glob, Path::new(&place.file), &self.folder),
        }
    }

    /// Whether a finding's file decides if it is reported.
    pub fn silences_paths(&self) -> bool {
        self.ignores.iter().any(|ignore| ignore.path.is_some())
    }

    /// Whether nothing at all would be reported under `path`, so that it need not be read.
    pub fn ignores_all_of(&self, path: &Path) -> bool {
        self.ignores
            .iter()
            .filter(|ignore| ignore.rule.is_none() && ignore.object.is_none())
            .filter_map(|ignore| ignore.path.as_ref())
            .any(|glob| covers(glob, path, &self.folder))
    }
}
