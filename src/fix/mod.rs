//! `--fix` and `--diff`: carries the plan's edits into manifests and templates.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use crate::helm::{Chart, TemplateEdit, edit_template};
use crate::input::{Input, InputLoader, Lines, Loaded, Rendering};
use crate::manifest::{Action, Manifest};
use crate::plan::{Change, Plan};
use crate::rules::{Finding, REMOVAL_WARNING};

/// What was found in one rendering, and what would repair it.
pub struct Candidate<'a> {
    pub findings: &'a [Finding],
    pub plan: &'a Plan,
    pub lines: &'a Lines,
}

pub struct Rewrite {
    pub path: PathBuf,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

/// The changes that answer a reported finding and can be made in the source.
pub struct Fixes {
    /// By set and index in its plan. A change to a chart comes with its template edit.
    chosen: BTreeMap<(usize, usize), Option<TemplateEdit>>,
    rejected: BTreeSet<String>,
}

impl Fixes {
    pub fn gather(loaded: &Loaded, checked: &[Candidate]) -> Self {
        let mut chosen = BTreeMap::new();
        for (
            set,
            Candidate {
                findings,
                plan,
                lines,
            },
        ) in checked.iter().enumerate()
        {
            for index in findings.iter().filter_map(|finding| finding.remedy) {
                let change = &plan.changes[index];
                if !matches!(loaded.input, Input::Chart(_)) {
                    chosen.insert((set, index), None);
                } else if let Some(chart) = &loaded.chart
                    && let Some(edit) = template_edit(chart, lines, change)
                {
                    chosen.insert((set, index), Some(edit));
                }
            }
        }
        Self {
            chosen,
            rejected: BTreeSet::new(),
        }
    }

    pub fn contains(&self, set: usize, change: usize) -> bool {
        self.chosen.contains_key(&(set, change))
    }

    /// Each change once, however many sets of values call for it.
    pub fn changes<'a>(&self, checked: &'a [Candidate]) -> Vec<&'a Change> {
        let mut seen = BTreeSet::new();
        let all = self
            .chosen
            .keys()
            .map(|&(set, index)| &checked[set].plan.changes[index]);
        all.filter(|change| seen.insert((&change.object, &change.about)))
            .collect()
    }

    pub fn notices(&self, checked: &[Candidate], are_made: bool) -> BTreeSet<String> {
        let removes_bundle = are_made
            && self
                .changes(checked)
                .iter()
                .any(|change| change.removes_bundle());
        self.rejected
            .iter()
            .cloned()
            .chain(removes_bundle.then(|| format!("a caBundle is removed. {REMOVAL_WARNING}")))
            .collect()
    }

    pub fn rewrites(
        &mut self,
        loader: &InputLoader,
        loaded: &Loaded,
        checked: &[Candidate],
    ) -> Result<Vec<Rewrite>> {
        match (&loaded.chart, loaded.input) {
            _ if self.chosen.is_empty() => Ok(Vec::new()),
            (Some(chart), Input::Chart(_)) => Ok(self.rewrite_templates(&RenderCheck {
                loader,
                chart,
                sets: &loaded.renderings,
                checked,
            })),
            _ => self.rewrite_manifests(&loaded.renderings[0].manifests, checked[0].plan),
        }
    }

    fn rewrite_manifests(&self, manifests: &[Manifest], plan: &Plan) -> Result<Vec<Rewrite>> {
        let mut by_file = HashMap::<_, Vec<_>>::new();
        for change in self.chosen.keys().map(|&(_, index)| &plan.changes[index]) {
            if let Some(origin) = &change.origin {
                by_file
                    .entry(&origin.file)
                    .or_default()
                    .extend(change.edits.iter().map(|edit| (origin, edit)));
            }
        }
        let rewrite = |manifest: &Manifest, edits| {
            Ok(Rewrite {
                path: manifest.file.as_ref().into(),
                before: manifest.text().to_vec(),
                after: manifest.rewrite(edits, &[])?.into_owned(),
            })
        };
        manifests
            .iter()
            .filter_map(|manifest| Some(rewrite(manifest, by_file.remove(&manifest.file)?)))
            .collect()
    }

    /// Tries all edits at once, which nearly always works, and then one by one.
    fn rewrite_templates(&mut self, check: &RenderCheck) -> Vec<Rewrite> {
        let mut edits: Vec<TemplateEdit> = self.chosen.values().flatten().cloned().collect();
        edits.sort_by(|a, b| a.place.cmp(&b.place));
        edits.dedup_by(|a, b| a.place == b.place);
        if !check.passes(&edits, &self.chosen) {
            for edit in std::mem::take(&mut edits) {
                edits.push(edit);
                if !check.passes(&edits, &self.chosen)
                    && let Some(TemplateEdit { place, .. }) = edits.pop()
                {
                    let file = check.chart.files[&place.file].shown.display();
                    self.rejected.insert(format!(
                        "left {file}:{} alone: with that fix the chart renders differently than intended, for \
                         some set of values",
                        place.line
                    ));
                }
            }
        }
        self.chosen
            .retain(|_, edit| edit.as_ref().is_some_and(|edit| edits.contains(edit)));
        let rewrite = |(name, after): (String, Vec<u8>)| {
            let file = &check.chart.files[&name];
            Rewrite {
                path: file.shown.clone(),
                before: file.content.clone(),
                after,
            }
        };
        edited_files(check.chart, &edits)
            .into_iter()
            .flatten()
            .map(rewrite)
            .collect()
    }
}

/// A computed value is a setting that the chart offers, which values that we have not seen may need.
/// It is only removed when it is redundant.
fn template_edit(chart: &Chart, lines: &Lines, change: &Change) -> Option<TemplateEdit> {
    let [edit] = &change.edits[..] else {
        return None;
    };
    let place = lines
        .get(&(change.origin.clone()?, edit.path.clone()))
        .filter(|place| Some(place.key.as_str()) == edit.path.last_key())?;
    let file = &chart.files[&place.file];
    let is_computed = place.value_in(&file.content).contains("{{");
    let is_allowed = !is_computed || change.is_redundant && !matches!(edit.action, Action::Set(_));
    (is_allowed && !file.is_archived).then(|| TemplateEdit {
        place: place.clone(),
        action: edit.action.clone(),
    })
}

fn edited_files(chart: &Chart, edits: &[TemplateEdit]) -> Option<BTreeMap<String, Vec<u8>>> {
    let edit_file = |edits: &[TemplateEdit]| {
        let name = &edits[0].place.file;
        Some((
            name.clone(),
            edit_template(&chart.files[name].content, edits)?,
        ))
    };
    edits
        .chunk_by(|a, b| a.place.file == b.place.file)
        .map(edit_file)
        .collect()
}

/// Renders a copy of the chart with some edits, for every set of values.
struct RenderCheck<'a> {
    loader: &'a InputLoader,
    chart: &'a Chart,
    sets: &'a [Rendering],
    checked: &'a [Candidate<'a>],
}

impl RenderCheck<'_> {
    fn passes(
        &self,
        edits: &[TemplateEdit],
        chosen: &BTreeMap<(usize, usize), Option<TemplateEdit>>,
    ) -> bool {
        let Some(copy) =
            edited_files(self.chart, edits).and_then(|files| self.chart.copy_with(&files).ok())
        else {
            return false;
        };
        self.sets.iter().enumerate().all(|(index, set)| {
            let made = chosen
                .range((index, 0)..(index + 1, 0))
                .filter(|(_, edit)| edit.as_ref().is_some_and(|edit| edits.contains(edit)));
            let changes: Vec<_> = made
                .map(|(&(_, change), _)| &self.checked[index].plan.changes[change])
                .collect();
            self.renders_as_intended(copy.path(), set, &changes)
                .unwrap_or(false)
        })
    }

    fn renders_as_intended(
        &self,
        edited: &std::path::Path,
        set: &Rendering,
        changes: &[&Change],
    ) -> Option<bool> {
        let (original, options) = (&set.manifests[0], set.options.as_ref()?);
        let values = |manifest: &Manifest| {
            manifest
                .objects
                .iter()
                .map(|object| object.value.clone())
                .collect::<Value>()
        };
        let mut intended = values(original);
        for (position, object) in original.objects.iter().enumerate() {
            let mut edits = changes
                .iter()
                .filter(|change| change.origin == object.origin)
                .flat_map(|change| &change.edits);
            edits.try_for_each(|edit| edit.apply_to(&mut intended[position]))?;
        }
        let render = |chart| {
            self.loader
                .render(chart, options)
                .ok()
                .filter(|render| render.unreadable.len() == original.unreadable.len())
        };
        let actual = values(&render(edited)?);
        Some(
            actual == intended
                || agree(
                    &intended,
                    &actual,
                    &values(original),
                    &values(&render(std::path::Path::new(&*original.file))?),
                ),
        )
    }
}

/// Equality, except for values that the unedited chart makes anew each time: `first` and `second` are
/// two renders of it.
fn agree(intended: &Value, actual: &Value, first: &Value, second: &Value) -> bool {
    match (intended, actual) {
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.len() == theirs.len()
                && ours.iter().all(|(key, ours)| {
                    theirs
                        .get(key)
                        .is_some_and(|theirs| agree(ours, theirs, &first[key], &second[key]))
                })
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len()
                && (0..ours.len())
                    .all(|index| agree(&ours[index], &theirs[index], &first[index], &second[index]))
        }
        _ if first != second => intended == first,
        _ => intended == actual,
    }
}
