//! Renders a chart once for each of its sets of values, and for each mode that they miss.

mod attempt;
mod explore;
mod installed;
mod locate;
mod sets;
mod source;
mod touched;
mod trace;
mod upgrade;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde_json::Value;

use attempt::Rendered;
use sets::{Role, ValueSet};
pub use source::ChartSource;
pub use upgrade::Upgrade;

use super::caveats::Caveats;
use super::installations::Installation;
use super::tree::link_notice;
use super::unknowns::Unknowns;
use super::{Depth, Loaded, Problems, Recipe, Rendering};
use crate::chart::values::dotted;
use crate::chart::{Chart, DependencySources, RenderOptions, modes, sorted_entries};
use crate::helm::{ChartFacts, TimedOut, source_files};
use crate::manifest::{Manifest, Object};

impl<'a> Loaded<'a> {
    /// Renders the chart with each of its sets of values, and adds the renderings.
    pub(super) fn load_chart(
        &mut self,
        sources: &DependencySources<'a>,
        installations: &[Installation],
        problems: &mut Problems,
    ) -> Result<()> {
        let (path, settings) = (self.input.path(), &self.loader.settings);
        let chart = Chart::load(path, &sources.checkout)?;
        if chart.is_library() {
            return Ok(());
        }
        problems.charts += 1;
        problems
            .notices
            .extend(chart.links_out.iter().map(|link| link_notice(link)));
        let base = ValueSet::base(settings, &self.config, path);
        let source = ChartSource::prepare(path, chart, sources, base)?;
        let previous = self.previous_source(&source, problems)?;
        let (renders, is_exhaustive) = self.render_sets(&source, installations, problems)?;
        problems.details.extend(omissions(&source, &renders));

        let mut unreached = if is_exhaustive {
            source.unreached(&renders)
        } else {
            Vec::new()
        };
        let is_whole = is_exhaustive && unreached.is_empty() && source.absent.is_empty();
        let has_all_files = renders.iter().any(|it| it.set.options.left_out.is_empty());
        problems.whole_charts += usize::from(is_whole && has_all_files);
        let plays = renders.par_iter().map(|render| match settings.depth {
            Depth::Listed => Default::default(),
            _ => self.upgrades(&source, previous.as_ref(), render),
        });
        let plays: Vec<_> = plays.collect();
        for (render, (upgrades, own)) in renders.into_iter().zip(plays) {
            problems.absorb(own);
            let facts = ChartFacts {
                release: render.set.options.release.clone(),
                versions: source.chart.versions(),
                second_render: upgrades.first().and_then(|it| it.render.clone().ok()),
                stale_crds: Vec::new(),
                install_only_crds: install_only_crds(&render.manifest),
                unreached: std::mem::take(&mut unreached),
            };
            let mut rendering = self.chart_rendering(&source, render, facts);
            rendering.upgrades = upgrades;
            // One manifest can have come from only one set of values.
            if !self.renderings.is_empty() {
                rendering.inputs.previous = None;
            }
            self.renderings.push(rendering);
        }
        self.chart = Some(source);
        Ok(())
    }

    /// The renders to check, and whether they are all that the chart has, and not only the hook's.
    fn render_sets(
        &self,
        source: &ChartSource,
        installations: &[Installation],
        problems: &mut Problems,
    ) -> Result<(Vec<Rendered>, bool)> {
        let settings = &self.loader.settings;
        let given = source.base.with_files(&settings.values);
        let sets = match settings.values[..] {
            [] => source.base.all_known(self, installations)?,
            _ => vec![given.clone()],
        };
        if let Some(few) = source.sets_for_touched(self.loader, &sets) {
            let renders = source.render_all(few, problems);
            if !renders.is_empty() || !problems.errors.is_empty() {
                return Ok((renders, false));
            }
        }
        let mut renders = source.render_all(sets, problems);
        if settings.depth == Depth::Explored {
            let pinned = source::given_values(&given.options);
            let known = Vec::from_iter(renders.iter().map(|it| it.set.clone()));
            renders.extend(source.render_all(source.unexplored(&known, &pinned), problems));
            let others = source.render_all(source.other_templates(&renders, &pinned), problems);
            renders.extend(focused_on_news(others, &renders));
        }
        Ok((renders, true))
    }

    /// The chart of `--previous` that `source` follows.
    fn previous_source(
        &self,
        source: &ChartSource<'a>,
        problems: &mut Problems,
    ) -> Result<Option<ChartSource<'a>>> {
        let Some((path, checkout)) = self.loader.previous.chart_before(&source.path, problems)
        else {
            return Ok(None);
        };
        // Dependencies that have been downloaded are seldom committed.
        let vendored = sorted_entries(&source.path.join("charts"));
        let vendored = vendored
            .into_iter()
            .filter(|it| self.loader.checkout.holds(it))
            .collect();
        let may_download = self.loader.settings.dependency_build;
        let sources = DependencySources::new(&self.loader.helm, checkout, vendored, may_download);
        let prepare = || {
            ChartSource::prepare(
                &path,
                Chart::load(&path, &sources.checkout)?,
                &sources,
                source.base.clone(),
            )
        };
        prepare().map(Some).context("--previous")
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
        let (mut known, mut renders) = (Vec::new(), Vec::new());
        for set in base.all_known(self, &[]).unwrap_or_default() {
            if self.is_rendered_with(&set.options) {
                known.push(set);
            } else if let Ok(render) = source.attempt(set) {
                known.push(render.set.clone());
                renders.push(render);
            }
        }

        let mut modes = source.unexplored(&known, &Value::Null);
        let starts = known.iter().take(1).chain(&modes);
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
            focus: render.focus,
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
                (Err(error), _) if error.is::<TimedOut>() => {
                    if causes.insert(error.to_string()) {
                        problems.add_error(&self.path, &error);
                    }
                }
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
}

/// `others`, each with its focus on the objects of the templates that none of `known` renders.
fn focused_on_news(mut others: Vec<Rendered>, known: &[Rendered]) -> Vec<Rendered> {
    let reached: HashSet<_> = known
        .iter()
        .flat_map(|it| with_sources(&it.manifest))
        .map(|(_, file)| file)
        .collect();
    for other in &mut others {
        let new = with_sources(&other.manifest).filter(|(_, file)| !reached.contains(file));
        other.focus = Some(
            new.filter_map(|(object, _)| object.origin.clone())
                .collect(),
        );
    }
    others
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

/// The manifest and hooks of a render, which are all that an upgrade applies.
fn without_crds_folder(render: &Manifest) -> Vec<Arc<Object>> {
    let names: HashSet<_> = install_only_crds(render).into_iter().collect();
    let mut objects = render.objects.clone();
    objects.retain(|it| it.kind() != "CustomResourceDefinition" || !names.contains(it.name()));
    objects
}

/// Notices of the dependencies, values and files that the renders had to do without.
fn omissions(source: &ChartSource, renders: &[Rendered]) -> Vec<String> {
    if renders.is_empty() {
        return Vec::new();
    }
    let (mut supplied, mut left_out) = (BTreeSet::new(), BTreeSet::new());
    for render in renders.iter().filter(|own| own.set.role != Role::Explored) {
        let options = &render.set.options;
        supplied.extend(options.choices.values.iter().map(|(keys, _)| dotted(keys)));
        left_out.extend(options.left_out.iter().cloned());
    }
    let absent = source.absent_names();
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
