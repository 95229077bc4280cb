//! Finds the modes of a chart that the user's values do not reach.

use std::collections::HashSet;

use serde_json::Value;

use super::attempt::Rendered;
use super::sets::{Role, ValueSet};
use super::{ChartSource, with_sources};
use crate::chart::modes;
use crate::chart::template::{Means, Place, TemplateIndex};
use crate::chart::values::{STAND_IN, value_at};
use crate::helm::UnreachedTemplate;
use crate::trust::Site;

/// Each costs a render. The first are those that switch a trust point on.
const MOST_MODES: usize = 16;
/// For all other templates, whose switches are thrown together.
const MOST_OTHER_MODES: usize = 2;

impl ChartSource<'_> {
    /// Variants of the first of `known` that reach what none of them does, keeping `pinned`.
    pub(super) fn unexplored(&self, known: &[ValueSet], pinned: &Value) -> Vec<ValueSet> {
        let Some(base) = known.first().filter(|_| self.may_have_trust_points()) else {
            return Vec::new();
        };
        let index = TemplateIndex::new(&self.chart);
        let mut unmet = modes::goals(&index, &modes::trust_lines(&self.chart, &index));
        for set in known {
            let values = self.values(&set.options);
            let solver = set.solver(&values, pinned, Means::Both);
            unmet.retain(|goal| solver.truth(&goal.condition) != Some(true));
        }
        let values = self.values(&base.options);
        let modes = modes::modes(&unmet, base.solver(&values, pinned, Means::Both));
        modes
            .into_iter()
            .take(MOST_MODES)
            .map(|choices| base.exploring(choices))
            .collect()
    }

    /// Variants of the first of `known` that switch on the templates which none of them renders.
    pub(super) fn other_templates(&self, known: &[Rendered], pinned: &Value) -> Vec<ValueSet> {
        let Some(Rendered { set: base, .. }) = known.first() else {
            return Vec::new();
        };
        let (index, values) = (TemplateIndex::new(&self.chart), self.values(&base.options));
        let guards = self
            .unrendered(&index, known)
            .into_iter()
            .map(|it| index.guard(it));
        let solver = base.solver(&values, pinned, Means::Switches);
        let modes = modes::combined_modes(guards.collect(), solver, MOST_OTHER_MODES);
        modes
            .into_iter()
            .map(|choices| base.exploring(choices))
            .collect()
    }

    /// The first object of each template that is in none of `renders`.
    fn unrendered(&self, index: &TemplateIndex, renders: &[Rendered]) -> Vec<Place> {
        let sources = renders.iter().flat_map(|own| with_sources(&own.manifest));
        let reached: HashSet<_> = sources
            .filter_map(|(_, source)| self.chart.resolve(source))
            .collect();
        let mut places = modes::first_objects(&self.chart, index);
        places.retain(|it| !reached.contains(index.files[it.file].name));
        places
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

    /// The trust points, and the other templates, that are in none of `renders`.
    pub(super) fn unreached(&self, renders: &[Rendered]) -> Vec<UnreachedTemplate> {
        let mut reached = HashSet::new();
        for (object, source) in renders.iter().flat_map(|own| with_sources(&own.manifest)) {
            if Site::can_be_in(object)
                && (object.kind() != "CustomResourceDefinition" || !Site::all_in(object).is_empty())
            {
                reached.insert((self.chart.resolve(source), object.kind()));
            }
        }
        let index = TemplateIndex::new(&self.chart);
        let mut points = Vec::new();
        for line in modes::trust_lines(&self.chart, &index) {
            let file = &index.files[line.place.file];
            // What a helper writes is put down to the template that includes it.
            if file.template.definition_at(line.place.offset).is_none()
                && reached.insert((Some(file.name), line.kind))
            {
                points.push(line.place);
            }
        }
        let mut others = self.unrendered(&index, renders);
        others.retain(|other| points.iter().all(|point| point.file != other.file));
        let places = points
            .iter()
            .map(|it| (it, true))
            .chain(others.iter().map(|it| (it, false)));
        let unreached = places.map(|(&place, has_trust_point)| {
            let file = &index.files[place.file];
            UnreachedTemplate {
                file: self.chart.files[file.name].shown.display().to_string(),
                line: file.template.line_of(place.offset),
                has_trust_point,
                guard: index.written_guard(place).map(str::to_owned),
            }
        });
        unreached.collect()
    }

    /// A cheap test that spares most charts the parsing of their templates.
    fn may_have_trust_points(&self) -> bool {
        self.chart.templates_mention(&["Webhook", "APIService"])
    }
}
