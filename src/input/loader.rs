//! The inputs of `lint`, `graph` and `gitops`: from paths to sets of objects.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use rayon::prelude::*;

use super::configs::Configs;
use super::discover::Discovery;
use super::installations::{self, Installation};
use super::kustomize::Kustomize;
use super::{
    Input, Lines, Loaded, Problems, Recipe, Rendering, locate_in_files, read_previous, tree,
};
use crate::chart::{DependencySources, shortest_spelling};
use crate::config::{Config, Exclusions, absolute};
use crate::helm::Helm;
use crate::manifest::{MAX_INPUT_BYTES, Manifest, Object};
use crate::platform::{self, PrivateFolder};
use crate::rules::Finding;

/// What to load, and how to render it.
pub struct Settings {
    pub paths: Vec<PathBuf>,
    pub exclude: Vec<String>,
    pub values: Vec<PathBuf>,
    pub set: Vec<String>,
    pub release: Option<String>,
    pub namespace: Option<String>,
    pub kube_version: Option<String>,
    pub api_versions: Vec<String>,
    pub previous: Option<PathBuf>,
    /// `None` finds the nearest one for each input.
    pub config: Option<PathBuf>,
    pub allow_empty: bool,
    pub with_neighbours: bool,
    pub may_download: bool,
    pub depth: Depth,
    /// `None` for the real clock.
    pub now: Option<Timestamp>,
}

/// With which values a chart is rendered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Those of the flags, the configuration and `ci/`.
    Listed,
    /// Also those of the Flux and Argo CD objects among the inputs.
    Deployed,
    /// Also those that switch each trust point on.
    Explored,
}

pub struct InputLoader {
    pub(super) settings: Settings,
    pub(super) helm: Helm,
    pub(super) kustomize: Kustomize,
    exclusions: Exclusions,
    trees: Vec<PathBuf>,
    pub(super) previous: Option<Vec<Arc<Object>>>,
    pub(super) started: Timestamp,
    _piped_values: Option<PrivateFolder>,
}

/// What one input gave.
struct Visit<T> {
    result: Option<T>,
    problems: Problems,
    has_objects: bool,
    installations: Vec<Installation>,
}

impl InputLoader {
    pub fn new(mut settings: Settings) -> Result<Self> {
        if settings.paths.is_empty() {
            settings.paths.push(".".into());
        }
        let mut trees: Vec<_> = settings
            .paths
            .iter()
            .filter_map(|own| tree::tree_of(own))
            .collect();
        trees.dedup();
        Ok(Self {
            started: Timestamp::now(),
            previous: read_previous(settings.previous.as_deref())?,
            exclusions: Exclusions::new(&settings.exclude, Path::new(".")).context("--exclude")?,
            _piped_values: save_pipes(&mut settings.values)?,
            trees,
            helm: Helm::find(),
            kustomize: Kustomize::default(),
            settings,
        })
    }

    /// Runs `visit` on each input, in parallel. One that fails adds an error, and the others go on.
    pub fn visit<T: Send>(
        &self,
        visit: impl Fn(&Loaded) -> Result<T> + Sync,
    ) -> Result<(Vec<T>, Problems)> {
        let Settings { paths, config, .. } = &self.settings;
        let discovery = Discovery::of(paths, self.settings.with_neighbours);
        let mut configs = Configs::new(config.as_deref(), &self.exclusions);
        let inputs = discovery.inputs(paths, &mut configs)?;
        let progress = progress_bar(&inputs)?;
        let shelf =
            DependencySources::new(&self.helm, discovery.charts, self.settings.may_download);

        // Manifests go first, because they may say how a chart is installed.
        let (mut charts, others): (Vec<_>, Vec<_>) = inputs
            .into_iter()
            .partition(|input| matches!(input, Input::Chart(_)));
        let mut installations = BTreeMap::<_, Vec<_>>::new();
        let others = configs.pair(others)?;
        let mut visits = self.visit_all(&others, &shelf, &installations, &progress, &visit);
        for found in visits
            .iter_mut()
            .flat_map(|own| own.installations.drain(..))
        {
            installations
                .entry(found.chart.clone())
                .or_default()
                .push(found);
        }
        let named: HashSet<_> = charts.iter().map(|own| absolute(own.path())).collect();
        for chart in installations.keys().filter(|chart| !named.contains(*chart)) {
            if !configs.excludes(chart)? {
                charts.push(Input::Chart(shortest_spelling(chart)));
            }
        }
        let charts = configs.pair(charts)?;
        progress.set_length((others.len() + charts.len()) as u64);
        visits.splice(
            ..0,
            self.visit_all(&charts, &shelf, &installations, &progress, &visit),
        );
        progress.finish_and_clear();
        Ok(self.sum_up(visits, discovery.errors))
    }

    fn visit_all<T: Send>(
        &self,
        inputs: &[(Input, Arc<Config>)],
        shelf: &DependencySources,
        installations: &BTreeMap<PathBuf, Vec<Installation>>,
        progress: &ProgressBar,
        visit: &(impl Fn(&Loaded) -> Result<T> + Sync),
    ) -> Vec<Visit<T>> {
        let visits = inputs.par_iter().with_max_len(1).map(|(input, config)| {
            let mut problems = Problems::default();
            let loaded = self.load(input, config, shelf, installations, &mut problems);
            let result = visit(&loaded);
            if let Err(error) = &result {
                let path = input.path().display();
                problems.errors.push(format!("{path}: {error:#}"));
            }
            progress.inc(1);
            Visit {
                result: result.ok(),
                problems,
                has_objects: loaded.renderings.iter().any(|own| own.inputs.size() > 0),
                installations: self.installations_in(&loaded),
            }
        });
        visits.collect()
    }

    fn sum_up<T>(&self, visits: Vec<Visit<T>>, errors: Vec<String>) -> (Vec<T>, Problems) {
        let checked_anything = visits.iter().any(|visit| visit.has_objects);
        let mut results = Vec::new();
        let mut all = Problems {
            errors,
            ..Problems::default()
        };
        for visit in visits {
            all.absorb(visit.problems);
            results.extend(visit.result);
        }
        if !checked_anything && all.errors.is_empty() && !self.settings.allow_empty {
            all.errors.push(
                "nothing was checked: no chart or Kubernetes manifest was found; \
                 pass --allow-empty if that is fine"
                    .into(),
            );
        }
        (results, all)
    }

    fn installations_in(&self, loaded: &Loaded) -> Vec<Installation> {
        let mut found = Vec::new();
        if self.settings.depth < Depth::Deployed || loaded.chart.is_some() {
            return found;
        }
        for rendering in &loaded.renderings {
            let objects = &rendering.inputs.objects;
            for object in objects
                .of_kind("HelmRelease")
                .chain(objects.of_kind("Application"))
            {
                let file = match (&rendering.recipe, &object.origin) {
                    (Recipe::Kustomize(built), Some(origin)) => built.source_of(origin),
                    (_, origin) => origin.as_ref().map(|own| Path::new(&*own.file)),
                };
                if let Some(file) = file {
                    found.extend(installations::declared_by(object, file, objects));
                }
            }
        }
        found
    }

    /// Gives each finding its place in the sources, and silences what is excluded there.
    pub fn locate(
        &self,
        loaded: &Loaded,
        rendering: &Rendering,
        findings: &mut [Finding],
    ) -> Lines {
        let lines = match (&rendering.recipe, &loaded.chart) {
            (Recipe::Helm(options, _), Some(chart)) => {
                chart.locate(&self.helm, options, &rendering.manifests[0], findings)
            }
            (Recipe::Kustomize(built), _) => built.locate(&rendering.manifests[0], findings),
            _ => {
                locate_in_files(&rendering.manifests, findings);
                Lines::new()
            }
        };
        for finding in findings {
            if let Recipe::Helm(_, rendered_with) = &rendering.recipe {
                finding.rendered_with = Some(rendered_with.clone());
            }
            if let Some(location) = &finding.location {
                let file = Path::new(&location.file);
                finding.is_silenced |=
                    self.exclusions.contains(file) || loaded.config.exclusions.contains(file);
            }
        }
        lines
    }

    /// Further ways in which `files` of an input are used, in which a fix to them must be right
    /// too. `options` are values that the fix must keep working.
    pub fn other_uses(
        &self,
        loaded: &Loaded,
        files: &[&str],
        options: &[&[String]],
    ) -> Vec<Rendering> {
        match (loaded.input, &loaded.chart) {
            (Input::Kustomizations(family), _) => {
                self.load_builds(&family.relatives, &loaded.config, &mut Problems::default())
            }
            (_, Some(chart)) => self.other_modes(loaded, chart, files, options),
            _ => Vec::new(),
        }
    }

    /// Makes `rendering` again, as if the files in `replaced` had that content.
    pub fn remake(
        &self,
        loaded: &Loaded,
        rendering: &Rendering,
        replaced: &BTreeMap<String, Vec<u8>>,
    ) -> Result<Manifest> {
        match (&rendering.recipe, &loaded.chart) {
            (Recipe::Helm(options, _), Some(chart)) => chart.render(&self.helm, options, replaced),
            (Recipe::Kustomize(built), _) => self.kustomize.rebuild(&built.build, replaced),
            _ => bail!("it is neither rendered nor built"),
        }
    }

    /// The folder that holds `file`, among those that fixes may write in.
    pub fn tree_of(&self, file: &Path) -> Option<&Path> {
        let file = file.canonicalize().ok()?;
        let tree = self.trees.iter().find(|tree| file.starts_with(tree))?;
        Some(tree)
    }
}

/// A pipe can be read once, and a values file is read for each render.
fn save_pipes(values: &mut [PathBuf]) -> Result<Option<PrivateFolder>> {
    let mut folder = None;
    for (index, path) in values.iter_mut().enumerate() {
        if path.exists() && !path.is_file() && !path.is_dir() {
            let content = platform::read_limited(path, MAX_INPUT_BYTES)
                .with_context(|| format!("cannot read {}", path.display()))?;
            let own = folder.take().map_or_else(PrivateFolder::new, Ok)?;
            *path = folder
                .insert(own)
                .write(format!("piped-{index}.yaml"), &content)?;
        }
    }
    Ok(folder)
}

/// Hidden unless there is something to render or build, since only that takes time.
fn progress_bar(inputs: &[Input]) -> Result<ProgressBar> {
    if inputs
        .iter()
        .all(|input| matches!(input, Input::Stdin | Input::Files(_)))
    {
        return Ok(ProgressBar::hidden());
    }
    let progress = ProgressBar::new(inputs.len() as u64);
    progress.set_style(ProgressStyle::with_template(
        "Checking {pos}/{len} {wide_bar}",
    )?);
    progress.tick();
    Ok(progress)
}
