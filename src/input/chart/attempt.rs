//! Renders a chart with one set of values, supplying what it turns out to require.

use std::collections::HashSet;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use super::ChartSource;
use super::sets::{Role, ValueSet};
use crate::chart::template::{Means, TemplateIndex};
use crate::chart::values::value_at;
use crate::chart::{Failure, FailureCause, ValuesFile};
use crate::input::Replacements;
use crate::manifest::{Manifest, Origin};

/// Each attempt supplies at least one required value, and few charts need more than three.
const MOST_ATTEMPTS: usize = 24;

/// A successful render, with the values that gave it.
pub struct Rendered {
    pub manifest: Manifest,
    /// With all that had to be supplied or left out.
    pub set: ValueSet,
    pub started: Timestamp,
    /// For a render that is to reach other templates: the objects of those.
    pub focus: Option<HashSet<Origin>>,
}

impl ChartSource<'_> {
    /// Renders with `set`, adapting it after each failure. Returns the first error if that never
    /// works, since only the first is about the user's own values.
    pub(super) fn attempt(&self, mut set: ValueSet) -> Result<Rendered> {
        for file in set.options.values.iter().filter(|file| file.is_file()) {
            ValuesFile::read(file)?;
        }
        let chosen_before = set.options.choices.values.len();
        let (mut first_error, mut attempts) = (None, 0);
        loop {
            let started = Timestamp::now();
            let error = match self.render(&set.options, &Replacements::new()) {
                Ok(manifest) => {
                    return Ok(Rendered {
                        manifest,
                        focus: None,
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
            lacks_defaults: self.lacks_values(set),
        };
        let values = self.values(&set.options);
        let mut solver = set.solver(&values, &Value::Null, Means::StandIns);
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

    /// Whether `set` lacks values of an installation, or switches on a dependency that is absent.
    pub(super) fn lacks_values(&self, set: &ValueSet) -> bool {
        set.role == Role::Installed { lacks_values: true }
            || self
                .absent
                .iter()
                .any(|dependency| match &dependency.switch {
                    Some(keys) => *value_at(&self.values(&set.options), keys) != false,
                    None => true,
                })
    }
}
