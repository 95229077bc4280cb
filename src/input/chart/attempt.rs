//! Renders a chart with one set of values, supplying what it turns out to require.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use super::ChartSource;
use super::sets::{Role, ValueSet};
use crate::chart::template::{Means, Solver, TemplateIndex};
use crate::chart::values::value_at;
use crate::chart::{Failure, FailureCause, ValuesFile};
use crate::helm::Helm;
use crate::manifest::Manifest;

/// Each answers one demand of the chart at least, and few charts make more than three.
const MOST_ATTEMPTS: usize = 24;

pub struct Rendered {
    pub manifest: Manifest,
    /// With all that had to be supplied or left out.
    pub set: ValueSet,
    /// The keys of the values that were supplied.
    pub supplied: Vec<Vec<String>>,
    /// The absent dependencies that these values switch on.
    pub absent: Vec<String>,
    pub started: Timestamp,
}

impl ChartSource {
    /// The error is the first, which is about the user's values and not about caulk's.
    pub(super) fn attempt(&self, helm: &Helm, mut set: ValueSet) -> Result<Rendered> {
        for file in set.options.values.iter().filter(|file| file.is_file()) {
            ValuesFile::read(file)?;
        }
        let chosen_before = set.options.choices.values.len();
        let (mut first_error, mut attempts) = (None, 0);
        loop {
            let started = Timestamp::now();
            let error = match self.render(helm, &set.options, &BTreeMap::new()) {
                Ok(manifest) => {
                    let supplied = set.options.choices.values[chosen_before..].iter();
                    return Ok(Rendered {
                        manifest,
                        supplied: supplied.map(|(keys, _)| keys.clone()).collect(),
                        absent: self.absent_dependencies(&set),
                        set,
                        started,
                    });
                }
                Err(error) => error,
            };
            attempts += 1;
            let has_supplied = set.options.choices.values.len() > chosen_before;
            if attempts == MOST_ATTEMPTS || !self.adapt(&mut set, &error.to_string(), has_supplied)
            {
                return Err(first_error.unwrap_or(error));
            }
            first_error.get_or_insert(error);
        }
    }

    /// Changes `set` so that Helm may get past `message`. False when the fault is the chart's.
    fn adapt(&self, set: &mut ValueSet, message: &str, has_supplied: bool) -> bool {
        if message.contains("chart requires kubeVersion") && set.options.kube_version.is_none() {
            set.options.kube_version = self.chart.supported_kube_version();
            return set.options.kube_version.is_some();
        }
        let failure = Failure {
            chart: &self.chart,
            index: &TemplateIndex::new(&self.chart),
            message,
            lacks_defaults: !self.absent_dependencies(set).is_empty()
                || set.role == Role::Installed { lacks_values: true },
        };
        let mut solver = Solver {
            values: &self.values(&set.options),
            pinned: &Value::Null,
            api_versions: &set.options.api_versions,
            means: Means::StandIns,
            choices: set.options.choices.clone(),
        };
        let cause = failure.supply(&mut solver);
        if solver.choices != set.options.choices {
            set.options.choices = solver.choices;
            return true;
        }
        let is_bare = set.options.values.is_empty() && set.options.set.is_empty();
        let may_leave_out = match (set.role, cause) {
            (Role::OptionalDefaults, _) => false,
            (_, FailureCause::MissingValue) => true,
            // The chart says that this mode is not to be used.
            (Role::Explored, _) => false,
            (Role::Listed, FailureCause::RefusedValues) if is_bare => true,
            _ => has_supplied || failure.lacks_defaults && !message.contains("parse error at"),
        };
        match failure.culprit() {
            Some(file) if may_leave_out && !set.options.left_out.contains(&file) => {
                tracing::debug!("{} is rendered without {file}", self.path.display());
                set.options.left_out.push(file);
                true
            }
            _ => false,
        }
    }

    fn absent_dependencies(&self, set: &ValueSet) -> Vec<String> {
        if self.absent.is_empty() {
            return Vec::new();
        }
        let values = self.values(&set.options);
        let mut names = Vec::new();
        for dependency in &self.absent {
            let switch = dependency
                .switch
                .as_ref()
                .map(|keys| value_at(&values, keys));
            if switch != Some(&Value::Bool(false)) {
                names.push(dependency.name.clone());
            }
        }
        names
    }
}
