//! Finds the modes of a chart that the user's values do not reach.

use std::collections::HashSet;

use serde_json::Value;

use super::attempt::Rendered;
use super::sets::{Role, ValueSet};
use super::{ChartSource, with_sources};
use crate::chart::modes;
use crate::chart::template::{Means, TemplateIndex};
use crate::chart::values::{STAND_IN, value_at};
use crate::helm::UnreachedTemplate;
use crate::trust::Site;

/// Each costs a render. The first are those that switch a trust point on.
const MOST_MODES: usize = 16;

impl ChartSource<'_> {
    /// Variants of the first of `known` that reach what none of them does, keeping `pinned`.
    pub(super) fn unexplored(&self, known: &[Rendered], pinned: &Value) -> Vec<ValueSet> {
        let (Some(Rendered { set: base, .. }), true) =
            (known.first(), self.may_have_trust_points())
        else {
            return Vec::new();
        };
        let index = TemplateIndex::new(&self.chart);
        let mut unmet = modes::goals(&index, &modes::trust_lines(&self.chart, &index));
        for Rendered { set, .. } in known {
            let values = self.values(&set.options);
            let solver = set.solver(&values, pinned, Means::Both);
            unmet.retain(|goal| solver.truth(&goal.condition) != Some(true));
        }
        let values = self.values(&base.options);
        let mut sets = Vec::new();
        for choices in modes::modes(&unmet, base.solver(&values, pinned, Means::Both)) {
            let mut set = base.clone();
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
        let solver = base.solver(&values, &Value::Null, Means::Both);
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
            let chosen = &mut set.options.choices.values;
            chosen.retain(|(keys, _)| *keys != change.0);
            chosen.push(change);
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
        for (object, source) in renders.iter().flat_map(|own| with_sources(&own.manifest)) {
            if Site::can_be_in(object)
                && (object.kind() != "CustomResourceDefinition" || !Site::all_in(object).is_empty())
            {
                reached.insert((self.chart.resolve(source), object.kind()));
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
                    line: file.template.line_of(offset),
                    guard: index.written_guard(line.place).map(str::to_owned),
                });
            }
        }
        unreached
    }

    /// A cheap test that spares most charts the parsing of their templates.
    fn may_have_trust_points(&self) -> bool {
        self.chart.templates_mention(&["Webhook", "APIService"])
    }
}
