//! Renders a chart once for each of its sets of values, and for each mode that they miss.

mod attempt;
mod explore;
mod locate;
mod sets;
mod source;
mod trace;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::Value;

use attempt::Rendered;
use sets::{Role, ValueSet};
pub use source::ChartSource;

use super::caveats::Caveats;
use super::installations::Installation;
use super::unknowns::Unknowns;
use super::{Depth, Loaded, Problems, Recipe, Rendering, Replacements};
use crate::chart::values::dotted;
use crate::chart::{Chart, DependencySources, Limit, RenderOptions, modes};
use crate::helm::{ChartFacts, source_files};
use crate::manifest::{Fields, Inventory, Manifest, Object};

impl<'a> Loaded<'a> {
    /// Renders the chart with each of its sets of values, and adds the renderings.
    pub(super) fn load_chart(
        &mut self,
        sources: &DependencySources<'a>,
        installations: &[Installation],
        problems: &mut Problems,
    ) -> Result<()> {
        let (path, settings) = (self.input.path(), &self.loader.settings);
        let (chart, unreadable) = match Chart::load(path) {
            Ok(chart) if chart.is_library() => return Ok(()),
            Ok(chart) => (chart, None),
            Err(error) if error.is::<Limit>() => return Err(error),
            // Any other fault of the chart is for Helm to report.
            Err(error) => (Chart::default(), Some(error)),
        };
        let base = ValueSet::base(settings, &self.config, path);
        let source = ChartSource::prepare(path, chart, sources, base)?;
        let given = source.base.with_files(&settings.values);
        let sets = match settings.values[..] {
            [] => source.base.all_known(&self.config, path, installations)?,
            _ => vec![given.clone()],
        };

        let mut renders = source.render_all(sets, problems);
        if settings.depth == Depth::Explored {
            let modes = source.unexplored(&renders, &source::given_values(&given.options));
            renders.extend(source.render_all(modes, problems));
        }
        if !renders.is_empty() {
            problems.notices.extend(omissions(&source, &renders));
            if let Some(error) = unreadable {
                let notice = format!(
                    "cannot tell template lines in {}: {error:#}",
                    path.display()
                );
                problems.notices.insert(notice);
            }
        }

        let mut unreached = source.unreached(&renders);
        let second_renders = source.second_renders(&renders, settings.depth);
        for (render, second_render) in renders.into_iter().zip(second_renders) {
            let facts = ChartFacts {
                versions: source.chart.versions(),
                second_render,
                stale_crds: Vec::new(),
                install_only_crds: install_only_crds(&render.manifest),
                unreached: std::mem::take(&mut unreached),
            };
            let rendering = self.chart_rendering(&source, render, facts);
            self.renderings.push(rendering);
        }
        self.chart = Some(source);
        Ok(())
    }

    /// The modes that the chart was not rendered in: its own sets whatever the flags say, all that
    /// exploring finds, and each switch thrown that bears on `files`.
    pub(super) fn other_modes(
        &self,
        source: &ChartSource,
        files: &[&str],
        options: &[&[String]],
    ) -> Vec<Rendering> {
        const MOST_VARIANTS: usize = 64;
        let mut base = source.base.clone();
        base.options.set.clear();
        let ignored = &mut Problems::default();
        let sets = base.all_known(&self.config, &source.path, &[]);
        let mut renders = source.render_all(sets.unwrap_or_default(), ignored);

        let mut modes = source.unexplored(&renders, &Value::Null);
        let starts = renders.iter().take(1).map(|own| &own.set).chain(&modes);
        let variants = starts.flat_map(|start| source.variants(start, files, options));
        let variants: Vec<_> = variants.take(MOST_VARIANTS).collect();
        modes.extend(variants);
        modes.retain(|mode| !self.is_rendered_with(&mode.options));
        renders.extend(source.render_all(modes, ignored));
        renders
            .into_iter()
            .filter(|render| !self.is_rendered_with(&render.set.options))
            .map(|render| self.chart_rendering(source, render, ChartFacts::default()))
            .collect()
    }

    fn is_rendered_with(&self, options: &RenderOptions) -> bool {
        let mut recipes = self.renderings.iter().map(|own| &own.recipe);
        recipes.any(|recipe| matches!(recipe, Recipe::Helm(own, _) if **own == *options))
    }

    fn chart_rendering(
        &self,
        source: &ChartSource,
        render: Rendered,
        facts: ChartFacts,
    ) -> Rendering {
        let set = &render.set;
        let lacks_templates = set.options.left_out.iter().any(|file| file.ends_with("ml"));
        let is_explored = set.role == Role::Explored;
        let is_installed = matches!(set.role, Role::Installed { .. });
        let recipe = Recipe::Helm(Box::new(set.options.clone()), set.rendered_with());
        let mut rendering = self.rendering(vec![render.manifest], recipe);
        rendering.caveats = Caveats {
            is_explored,
            is_installed,
            is_incomplete: lacks_templates || source.lacks_values(set),
            is_fragment: false,
            may_await_ca: is_explored && modes::takes_bundle_from_values(&source.chart),
            unknowns: Unknowns {
                stand_ins: !set.options.choices.values.is_empty() || !source.absent.is_empty(),
                variables: is_installed,
                blanks: false,
            },
        };
        let operation = &mut rendering.inputs.operation;
        operation.rendered_since = Some(render.started);
        operation.chart = Some(facts);
        if !source.chart.files.is_empty() {
            operation.lookups = Some(source.chart.secret_lookups());
        }
        rendering
    }
}

impl ChartSource<'_> {
    /// Renders each of `sets` in parallel. A failure becomes an error or a notice, by its role.
    fn render_all(&self, sets: Vec<ValueSet>, problems: &mut Problems) -> Vec<Rendered> {
        let attempts = sets.par_iter().map(|set| self.attempt(set.clone()));
        let outcomes: Vec<_> = attempts.collect();
        let (mut renders, mut causes) = (Vec::new(), HashSet::new());
        let chart = self.path.display();
        for (set, outcome) in sets.iter().zip(outcomes) {
            match (outcome, set.role) {
                (Ok(render), _) => renders.push(render),
                (Err(_), Role::Explored) => {
                    tracing::debug!("{chart} does not render with {:?}", set.rendered_with().set);
                }
                (Err(_), Role::OptionalDefaults) => {
                    problems.notices.insert(format!(
                        "{chart} does not render with its default values, so only its other \
                         values were checked"
                    ));
                }
                (Err(error), _) if causes.insert(error.to_string()) => {
                    let mut what = chart.to_string();
                    for file in &set.shown.values {
                        what += &format!(" -f {file}");
                    }
                    if let Some(file) = &set.shown.installed_by {
                        what += &format!(", as {file} installs it,");
                    }
                    let error = format!("{what} does not render: {error:#}");
                    problems.errors.push(error);
                }
                (Err(_), _) => {}
            }
        }
        renders
    }

    /// For each render with a Secret that no earlier one has, another render to compare it with.
    fn second_renders(&self, renders: &[Rendered], depth: Depth) -> Vec<Option<Arc<Inventory>>> {
        let is_wanted = depth > Depth::Listed && self.chart.makes_random_values();
        let mut seen = HashSet::new();
        let wanted: Vec<_> = renders
            .iter()
            .map(|render| is_wanted && has_new_secret_key(&render.manifest, &mut seen))
            .collect();
        let pairs = renders.par_iter().zip(wanted);
        pairs
            .map(|(render, is_wanted)| is_wanted.then(|| self.render_as_upgrade(render))?)
            .collect()
    }

    fn render_as_upgrade(&self, first: &Rendered) -> Option<Arc<Inventory>> {
        let mut options = first.set.options.clone();
        options.is_upgrade = true;
        let objects = self.render(&options, &Replacements::new()).ok()?.objects;
        Some(Arc::new(Inventory::new(objects, Some(&options.namespace))))
    }
}

/// The objects of a render, each with the file that Helm's `# Source:` comment names.
fn with_sources(render: &Manifest) -> impl Iterator<Item = (&Object, &str)> {
    let (objects, sources) = (render.objects.iter(), source_files(render));
    objects.filter_map(move |own| Some((&**own, sources[own.origin.as_ref()?.document]?)))
}

fn install_only_crds(render: &Manifest) -> Vec<String> {
    with_sources(render)
        .filter(|(object, _)| object.kind() == "CustomResourceDefinition")
        .filter(|(_, source)| !source.contains("/templates/"))
        .map(|(crd, _)| crd.name().to_owned())
        .collect()
}

fn has_new_secret_key(render: &Manifest, seen: &mut HashSet<(String, String)>) -> bool {
    let mut is_new = false;
    for secret in render.objects.iter().filter(|own| own.kind() == "Secret") {
        for field in ["data", "stringData"] {
            for (key, _) in secret.value[field].entries() {
                is_new |= seen.insert((secret.name().to_owned(), key.to_owned()));
            }
        }
    }
    is_new
}

/// Notices of the dependencies, values and files that the renders had to do without.
fn omissions(source: &ChartSource, renders: &[Rendered]) -> Vec<String> {
    let (mut supplied, mut left_out) = (BTreeSet::new(), BTreeSet::new());
    for render in renders.iter().filter(|own| own.set.role != Role::Explored) {
        let options = &render.set.options;
        supplied.extend(options.choices.values.iter().map(|(keys, _)| dotted(keys)));
        left_out.extend(options.left_out.iter().cloned());
    }
    let absent = source.absent.iter().map(|own| own.name.clone()).collect();
    let mut notices = Vec::new();
    let mut add = |how: &str, names: BTreeSet<String>, advice: &str| {
        if !names.is_empty() {
            let (chart, names) = (source.path.display(), Vec::from_iter(names).join(", "));
            notices.push(format!("{chart} was checked {how} ({names}){advice}"));
        }
    };
    let advice = "; --dependency-build fetches them";
    add("without the dependencies that are not here", absent, advice);
    add(
        "with stand-ins for the values that it requires",
        supplied,
        "",
    );
    add("without the files that need more values", left_out, "");
    notices
}
