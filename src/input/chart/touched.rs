//! For the pre-commit hook: the few sets of values that bear on the files which a commit has touched.

use std::cmp::Reverse;

use serde_json::Value;

use super::ChartSource;
use super::sets::{Role, ValueSet};
use crate::chart::modes;
use crate::chart::template::{Means, Place, TemplateIndex, Term};
use crate::input::InputLoader;

/// Each costs two runs of Helm, and someone is waiting.
const MOST_SETS: usize = 2;

impl ChartSource<'_> {
    /// Those of `sets` that are touched themselves, and those that reach most of the touched
    /// templates. `None` when a touched file may bear on all, as a helper or `values.yaml` does.
    pub(super) fn sets_for_touched(
        &self,
        loader: &InputLoader,
        sets: &[ValueSet],
    ) -> Option<Vec<ValueSet>> {
        let is_touched =
            |set: &&ValueSet| set.options.values.iter().any(|it| loader.is_touched(it));
        let mut chosen: Vec<_> = sets.iter().filter(is_touched).cloned().collect();
        let index = TemplateIndex::new(&self.chart);
        let (objects, mut unmet) = (modes::first_objects(&self.chart, &index), Vec::new());
        for name in loader.touched_in(&self.path)? {
            if chosen
                .iter()
                .any(|set| set.options.values.iter().any(|it| it.ends_with(&name)))
            {
                continue;
            }
            let first = *objects
                .iter()
                .find(|it| name == std::path::Path::new(index.files[it.file].name))?;
            let template = &index.files[first.file].template;
            let offsets = template.branches.iter().map(|it| template.body(it).start);
            let places = [first.offset]
                .into_iter()
                .chain(offsets)
                .map(|offset| Place { offset, ..first });
            unmet.extend(places.map(|place| index.guard(place)));
        }

        let mut candidates: Vec<_> = sets
            .iter()
            .map(|set| (set.clone(), self.values(&set.options)))
            .collect();
        let (base, values) = candidates.first()?.clone();
        let pinned = super::source::given_values(&base.options);
        for choices in modes::combined_modes(
            unmet.clone(),
            base.solver(&values, &pinned, Means::Switches),
            1,
        ) {
            candidates.push((base.exploring(choices), values.clone()));
        }
        for round in 0..MOST_SETS {
            let left_by = |(set, values): &(ValueSet, Value)| {
                let solver = set.solver(values, &Value::Null, Means::Switches);
                let left = unmet.iter().filter(|it| solver.truth(it) == Some(false));
                left.cloned().collect::<Vec<Term>>()
            };
            // Only the user's own values can show an error, so the first set is one of theirs.
            let allowed = candidates
                .iter()
                .filter(|(set, _)| round > 0 || set.role != Role::Explored);
            let (set, left) =
                allowed
                    .map(|it| (&it.0, left_by(it)))
                    .max_by_key(|(set, left)| {
                        (
                            Reverse(left.len()),
                            Reverse(set.role == Role::Explored),
                            Reverse(set.options.values.len()),
                        )
                    })?;
            if left.len() < unmet.len() || chosen.is_empty() {
                chosen.push(set.clone());
            }
            unmet = left;
        }
        Some(chosen)
    }
}
