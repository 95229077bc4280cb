//! Renders a chart once for each of its sets of values, and for each mode that they miss.

mod attempt;
mod explore;
mod locate;
mod sets;
mod source;
mod trace;

use std::collections::{BTreeMap, BTreeSet, HashSet};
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
use super::{Depth, InputLoader, Loaded, Problems, Recipe, Rendering};
use crate::chart::values::dotted;
use crate::chart::{Chart, DependencySources, RenderOptions};
use crate::config::Config;
use crate::helm::{ChartFacts, source_files};
use crate::manifest::{Fields, Inventory, Manifest};

impl InputLoader {
    pub(super) fn load_chart(
        &self,
        loaded: &mut Loaded,
        shelf: &DependencySources,
        installations: &[Installation],
        problems: &mut Problems,
    ) -> Result<()> {
        let (path, config) = (loaded.input.path(), &loaded.config);
        let (chart, unreadable) = match Chart::load(path) {
            Ok(chart) if chart.is_library() => return Ok(()),
            Ok(chart) => (chart, None),
            Err(error) if Chart::is_past_a_limit(&error) => return Err(error),
            Err(error) => (Chart::default(), Some(error)),
        };
        let mut base = ValueSet::base(&self.settings, config, path);
        let source = ChartSource::prepare(path, chart, shelf, &base.options)?;
        base.options
            .api_versions
            .extend(source.chart.served_api_versions());
        let sets = match &self.settings.values[..] {
            [] => base.all_known(config, path, installations)?,
            files => vec![base.with_files(files)],
        };

        let mut renders = self.render_all(&source, sets, problems);
        if self.settings.depth == Depth::Explored {
            let pinned = source::given_values(&base.with_files(&self.settings.values).options);
            let known: Vec<_> = renders.iter().map(|own| &own.set).collect();
            let modes = source.unexplored(&known, &pinned);
            renders.extend(self.render_all(&source, modes, problems));
        }
        if !renders.is_empty() {
            problems.notices.extend(omissions(&source, &renders));
            problems.notices.extend(unreadable.map(|error| {
                format!(
                    "cannot tell template lines in {}: {error:#}",
                    path.display()
                )
            }));
        }

        let mut unreached = source.unreached(&renders);
        let second_renders = self.second_renders(&source, &renders);
        for (render, second_render) in renders.into_iter().zip(second_renders) {
            let facts = ChartFacts {
                versions: source.chart.versions(),
                second_render,
                install_only_crds: install_only_crds(&render.manifest),
                unreached: std::mem::take(&mut unreached),
            };
            let rendering = self.chart_rendering(&source, render, facts, config);
            loaded.renderings.push(rendering);
        }
        loaded.chart = Some(source);
        Ok(())
    }

    /// The modes that `loaded` was not rendered in: the chart's own sets whatever the flags say,
    /// all that exploring finds, and each switch thrown that bears on `files`.
    pub(super) fn other_modes(
        &self,
        loaded: &Loaded,
        source: &ChartSource,
        files: &[&str],
        options: &[&[String]],
    ) -> Vec<Rendering> {
        const MOST_VARIANTS: usize = 64;
        let (path, config) = (loaded.input.path(), &loaded.config);
        let mut base = ValueSet::base(&self.settings, config, path);
        base.options.set.clear();
        base.options
            .api_versions
            .extend(source.chart.served_api_versions());
        let unheard = &mut Problems::default();
        let sets = base.all_known(config, path, &[]).unwrap_or_default();
        let mut renders = self.render_all(source, sets, unheard);

        let known: Vec<_> = renders.iter().map(|own| &own.set).collect();
        let mut modes = source.unexplored(&known, &Value::Null);
        let starts = known.first().copied().into_iter().chain(&modes);
        let variants = starts.flat_map(|start| source.variants(start, files, options));
        let variants: Vec<_> = variants.take(MOST_VARIANTS).collect();
        modes.extend(variants);
        modes.retain(|mode| {
            !loaded
                .renderings
                .iter()
                .any(|own| is_made_with(own, &mode.options))
        });
        renders.extend(self.render_all(source, modes, unheard));
        renders
            .into_iter()
            .filter(|new| {
                !loaded
                    .renderings
                    .iter()
                    .any(|own| is_made_with(own, &new.set.options))
            })
            .map(|render| self.chart_rendering(source, render, ChartFacts::default(), config))
            .collect()
    }

    fn render_all(
        &self,
        source: &ChartSource,
        sets: Vec<ValueSet>,
        problems: &mut Problems,
    ) -> Vec<Rendered> {
        let outcomes: Vec<_> = sets
            .par_iter()
            .map(|set| source.attempt(&self.helm, set.clone()))
            .collect();
        let (mut renders, mut causes) = (Vec::new(), HashSet::new());
        let chart = source.path.display();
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
                    let mut words = vec![chart.to_string()];
                    words.extend(set.shown.values.iter().cloned());
                    let mut what = words.join(" -f ");
                    if let Some(file) = &set.shown.installed_by {
                        what += &format!(", as {file} installs it,");
                    }
                    problems
                        .errors
                        .push(format!("{what} does not render: {error:#}"));
                }
                (Err(_), _) => {}
            }
        }
        renders
    }

    /// For each render with a Secret that no earlier one has, another render to compare it with.
    fn second_renders(
        &self,
        source: &ChartSource,
        renders: &[Rendered],
    ) -> Vec<Option<Arc<Inventory>>> {
        let is_wanted = self.settings.depth > Depth::Listed && source.chart.makes_random_values();
        let mut seen = HashSet::new();
        let wanted: Vec<_> = renders
            .iter()
            .map(|render| is_wanted && has_new_secret_key(render, &mut seen))
            .collect();
        let pairs = renders.par_iter().zip(wanted);
        pairs
            .map(|(render, is_wanted)| is_wanted.then(|| self.render_again(source, render))?)
            .collect()
    }

    fn render_again(&self, source: &ChartSource, first: &Rendered) -> Option<Arc<Inventory>> {
        let options = RenderOptions {
            is_upgrade: true,
            ..first.set.options.clone()
        };
        let again = source.render(&self.helm, &options, &BTreeMap::new()).ok()?;
        Some(Arc::new(Inventory::new(
            again.objects,
            Some(&options.namespace),
        )))
    }

    fn chart_rendering(
        &self,
        source: &ChartSource,
        render: Rendered,
        facts: ChartFacts,
        config: &Arc<Config>,
    ) -> Rendering {
        let Rendered { set, .. } = &render;
        let lacks_templates = set.options.left_out.iter().any(|file| file.ends_with("ml"));
        let is_installed = matches!(set.role, Role::Installed { .. });
        let caveats = Caveats {
            is_explored: set.role == Role::Explored,
            is_installed,
            is_incomplete: lacks_templates
                || !render.absent.is_empty()
                || set.role == Role::Installed { lacks_values: true },
            is_fragment: false,
            may_await_ca: set.role == Role::Explored && source.takes_bundle_from_values(),
            unknowns: Unknowns {
                stand_ins: !set.options.choices.values.is_empty() || !source.absent.is_empty(),
                variables: is_installed,
                blanks: false,
            },
        };
        let recipe = Recipe::Helm(Box::new(set.options.clone()), set.rendered_with());
        let mut rendering = self.rendering(vec![render.manifest], recipe, config);
        rendering.caveats = caveats;
        let operation = &mut rendering.inputs.operation;
        operation.rendered_since = Some(render.started);
        operation.chart = Some(facts);
        if !source.chart.files.is_empty() {
            operation.lookups = Some(source.chart.secret_lookups());
        }
        rendering
    }
}

fn install_only_crds(render: &Manifest) -> Vec<String> {
    let (sources, mut names) = (source_files(render), Vec::new());
    for object in &render.objects {
        if let Some(source) = object.origin.as_ref().and_then(|own| sources[own.document])
            && object.kind() == "CustomResourceDefinition"
            && !source.contains("/templates/")
        {
            names.push(object.name().to_owned());
        }
    }
    names
}

fn is_made_with(rendering: &Rendering, options: &RenderOptions) -> bool {
    matches!(&rendering.recipe, Recipe::Helm(own, _) if **own == *options)
}

fn has_new_secret_key(render: &Rendered, seen: &mut HashSet<(String, String)>) -> bool {
    let mut is_new = false;
    for secret in render
        .manifest
        .objects
        .iter()
        .filter(|own| own.kind() == "Secret")
    {
        for field in ["data", "stringData"] {
            for (key, _) in secret.value[field].entries() {
                is_new |= seen.insert((secret.name().to_owned(), key.to_owned()));
            }
        }
    }
    is_new
}

/// Says what the renders had to do without.
fn omissions(source: &ChartSource, renders: &[Rendered]) -> Vec<String> {
    let (mut supplied, mut left_out) = (BTreeSet::new(), BTreeSet::new());
    for render in renders.iter().filter(|own| own.set.role != Role::Explored) {
        supplied.extend(render.supplied.iter().map(|keys| dotted(keys)));
        left_out.extend(render.set.options.left_out.iter().cloned());
    }
    let absent = source.absent.iter().map(|own| own.name.clone()).collect();
    let mut notices = Vec::new();
    for (names, before, after) in [
        (
            absent,
            "without the dependencies that are not here",
            "; --dependency-build fetches them",
        ),
        (
            supplied,
            "with stand-ins for the values that it requires",
            "",
        ),
        (left_out, "without the files that need more values", ""),
    ] {
        if !names.is_empty() {
            let (chart, names) = (source.path.display(), Vec::from_iter(names).join(", "));
            notices.push(format!("{chart} was checked {before} ({names}){after}"));
        }
    }
    notices
}
