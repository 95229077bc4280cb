//! Finds the modes of a chart that the user's values do not reach.

use std::collections::HashSet;

use serde_json::Value;

use super::ChartSource;
use super::attempt::Rendered;
use super::sets::{Role, ValueSet};
use crate::chart::modes::{self, Goal};
use crate::chart::template::{Means, Solver, TemplateIndex};
use crate::chart::values::{STAND_IN, value_at};
use crate::helm::{UnreachedTemplate, source_files};
use crate::trust::Site;

/// Each costs a render. The first are those that switch a trust point on.
const MOST_MODES: usize = 16;

impl ChartSource {
    /// Variants of the first of `known` that reach what none of them does, keeping `pinned`.
    pub(super) fn unexplored(&self, known: &[&ValueSet], pinned: &Value) -> Vec<ValueSet> {
        let (Some(base), true) = (known.first(), self.may_have_trust_points()) else {
            return Vec::new();
        };
        let index = TemplateIndex::new(&self.chart);
        let goals = modes::goals(&index, &modes::trust_lines(&self.chart, &index));
        let mut unmet: Vec<&Goal> = goals.iter().collect();
        for set in known {
            let values = self.values(&set.options);
            let solver = solver_for(set, &values, pinned);
            unmet.retain(|goal| solver.truth(&goal.condition) != Some(true));
        }
        let values = self.values(&base.options);
        let mut sets = Vec::new();
        for choices in modes::modes(&unmet, solver_for(base, &values, pinned)) {
            let mut set = (*base).clone();
            (set.options.choices, set.role) = (choices, Role::Explored);
            sets.push(set);
        }
        sets.truncate(MOST_MODES);
        sets
    }

    /// Variants of `base` with one switch thrown that bears on `files`, or one of `options` set.
    pub(super) fn variants(
        &self,
        base: &ValueSet,
        files: &[&str],
        options: &[&[String]],
    ) -> Vec<ValueSet> {
        let values = self.values(&base.options);
        let solver = solver_for(base, &values, &Value::Null);
        let mut changes: Vec<_> = options
            .iter()
            .map(|keys| (keys.to_vec(), STAND_IN.into()))
            .collect();
        for keys in modes::switches_around(&TemplateIndex::new(&self.chart), files) {
            match solver.value(&keys) {
                Value::Bool(current) => changes.push((keys, Value::Bool(!current))),
                Value::Null if !value_at(&values, &keys[..keys.len().max(1) - 1]).is_null() => {
                    changes.push((keys, Value::Bool(true)));
                }
                _ => {}
            }
        }
        let mut sets = Vec::new();
        for change in changes.into_iter().filter(|(keys, _)| !keys.is_empty()) {
            let mut set = base.clone();
            set.options
                .choices
                .values
                .retain(|(keys, _)| *keys != change.0);
            set.options.choices.values.push(change);
            set.role = Role::Explored;
            sets.push(set);
        }
        sets
    }

    /// The templates with a trust point that is in none of `renders`.
    pub(super) fn unreached(&self, renders: &[Rendered]) -> Vec<UnreachedTemplate> {
        if !self.may_have_trust_points() {
            return Vec::new();
        }
        let mut reached = HashSet::new();
        for Rendered { manifest, .. } in renders {
            let sources = source_files(manifest);
            for object in manifest.objects.iter().filter(|own| Site::can_be_in(own)) {
                let has_trust_point =
                    object.kind() != "CustomResourceDefinition" || !Site::all_in(object).is_empty();
                if let Some(source) = object.origin.as_ref().and_then(|own| sources[own.document])
                    && has_trust_point
                {
                    reached.insert((self.chart.resolve(source), object.kind()));
                }
            }
        }
        let index = TemplateIndex::new(&self.chart);
        let mut unreached = Vec::new();
        for line in modes::trust_lines(&self.chart, &index) {
            let (file, offset) = (&index.files[line.place.file], line.place.offset);
            // What a helper writes is put down to the template that includes it.
            if file.template.definition_at(offset).is_none()
                && reached.insert((Some(file.name), line.kind))
            {
                unreached.push(UnreachedTemplate {
                    file: self.chart.files[file.name].shown.display().to_string(),
                    line: file.template.text[..offset].matches('\n').count() + 1,
                    guard: index.written_guard(line.place).map(str::to_owned),
                });
            }
        }
        unreached
    }

    pub(super) fn takes_bundle_from_values(&self) -> bool {
        modes::takes_bundle_from_values(&TemplateIndex::new(&self.chart))
    }

    /// Most charts have none, and this spares them the parsing.
    fn may_have_trust_points(&self) -> bool {
        let mut templates = self.chart.templates();
        templates.any(|(_, text)| text.contains("Webhook") || text.contains("APIService"))
    }
}

fn solver_for<'a>(set: &'a ValueSet, values: &'a Value, pinned: &'a Value) -> Solver<'a> {
    Solver {
        values,
        pinned,
        api_versions: &set.options.api_versions,
        means: Means::Both,
        choices: set.options.choices.clone(),
    }
}
