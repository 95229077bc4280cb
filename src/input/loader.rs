//! The inputs of `lint`, `graph` and `gitops`: from paths to sets of objects.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use rayon::prelude::*;

use super::configs::Configs;
use super::discover::Discovery;
use super::installations::{self, Installation};
use super::previous::Previous;
use super::{Input, Loaded, Problems, Recipe, Revision, Settings, kustomize, read_manifest, tree};
use crate::chart::{DependencySources, read_file, shortest_spelling};
use crate::config::{Config, Exclusions, absolute};
use crate::helm::Helm;
use crate::manifest::Schemas;
use crate::platform::{Checkout, PrivateFolder};

/// The installations of each chart, by its canonical path.
type Installations = BTreeMap<PathBuf, Vec<Installation>>;

/// Finds the inputs that the settings name, and loads each of them.
pub struct InputLoader {
    pub(super) settings: Settings,
    pub(super) helm: Helm,
    pub(super) checkout: Checkout,
    pub(super) exclusions: Exclusions,
    trees: Vec<PathBuf>,
    pub(super) previous: Previous,
    /// For the hook: the files that the commit has touched, canonical.
    pub(super) touched: Option<HashSet<PathBuf>>,
    /// For the hook: the last commit, once it is needed.
    pub(super) head: OnceLock<Option<Revision>>,
    pub(super) shows_progress: bool,
    started: Timestamp,
    _piped_values: Option<PrivateFolder>,
}

/// What one input gave.
struct Visit<T> {
    result: Option<T>,
    problems: Problems,
    has_objects: bool,
    has_previous: bool,
    installations: Vec<Installation>,
}

impl InputLoader {
    /// Reads what all inputs share: `--previous`, `--exclude` and piped values files.
    pub fn new(mut settings: Settings) -> Result<Self> {
        if settings.paths.is_empty() {
            settings.paths.push(".".into());
        }
        let files = settings
            .paths
            .iter()
            .chain(&settings.values)
            .chain(&settings.previous)
            .chain(&settings.config);
        files
            .into_iter()
            .try_for_each(|file| tree::refuse_link_out(file))?;
        let paths = settings.paths.iter();
        let mut trees: Vec<_> = paths.filter_map(|path| tree::tree_of(path)).collect();
        trees.dedup();
        Ok(Self {
            started: Timestamp::now(),
            previous: Previous::read(settings.previous.as_deref(), &settings.paths[0])?,
            checkout: tree::checkout_of(&settings.paths),
            touched: settings
                .with_neighbours
                .then(|| settings.paths.iter().map(|it| absolute(it)).collect()),
            head: OnceLock::new(),
            shows_progress: true,
            exclusions: Exclusions::new(&settings.exclude, Path::new(".")).context("--exclude")?,
            _piped_values: save_pipes(&mut settings.values)?,
            trees,
            helm: Helm::find(),
            settings,
        })
    }

    /// Runs `visit` on each input, in parallel. One that fails adds an error, and the others go on.
    pub fn visit<T: Send>(
        &self,
        visit: impl Fn(&Loaded) -> Result<T> + Sync,
    ) -> Result<(Vec<T>, Problems)> {
        let settings = &self.settings;
        let discovery = Discovery::of(&settings.paths, settings.with_neighbours, &self.checkout);
        let mut configs = Configs::new(self);
        let inputs = discovery.inputs(&settings.paths, &mut configs)?;
        let progress = progress_bar(if self.shows_progress { &inputs } else { &[] })?;
        let sources = DependencySources::new(
            &self.helm,
            self.checkout.clone(),
            discovery.charts,
            settings.dependency_build,
        );
        let visit_all = |inputs: &[(Input, Arc<Config>)], installations: &Installations| {
            let visits = inputs.par_iter().with_max_len(1).map(|(input, config)| {
                let (loaded, mut problems) = self.load(input, config, &sources, installations);
                let result = visit(&loaded);
                if let Err(error) = &result {
                    problems.add_error(input.path(), error);
                }
                progress.inc(1);
                Visit {
                    result: result.ok(),
                    problems,
                    has_objects: loaded.renderings.iter().any(|own| own.inputs.size() > 0),
                    has_previous: loaded
                        .renderings
                        .iter()
                        .any(|own| own.inputs.previous.is_some()),
                    installations: installations::declared_in(&loaded),
                }
            });
            visits.collect::<Vec<_>>()
        };

        // Manifests go first, because they may say how a chart is installed.
        let (mut charts, others): (Vec<_>, Vec<_>) = inputs
            .into_iter()
            .partition(|input| matches!(input, Input::Chart(_)));
        let mut installations = Installations::new();
        let others = configs.pair(others)?;
        let mut visits = visit_all(&others, &installations);
        for found in visits.iter().flat_map(|own| &own.installations) {
            let of_chart = installations.entry(found.chart.clone()).or_default();
            of_chart.push(found.clone());
        }
        let named: HashSet<_> = charts.iter().map(|own| absolute(own.path())).collect();
        for chart in installations.keys().filter(|chart| !named.contains(*chart)) {
            if !configs.excludes(chart)? {
                charts.push(Input::Chart(shortest_spelling(chart)));
            }
        }
        let charts = configs.pair(charts)?;
        progress.set_length((others.len() + charts.len()) as u64);
        visits.splice(..0, visit_all(&charts, &installations));
        progress.finish_and_clear();
        Ok(self.sum_up(visits, discovery.problems))
    }

    /// Reads, renders or builds one input.
    fn load<'a>(
        &'a self,
        input: &'a Input,
        config: &Arc<Config>,
        sources: &DependencySources<'a>,
        installations: &Installations,
    ) -> (Loaded<'a>, Problems) {
        let mut problems = Problems::default();
        let mut loaded = Loaded {
            loader: self,
            input,
            config: config.clone(),
            chart: None,
            renderings: Vec::new(),
        };
        match input {
            Input::Stdin => match read_manifest(input.path(), Schemas::Parse) {
                Ok(manifest) => {
                    let mut rendering = loaded.rendering(vec![manifest], Recipe::AsWritten);
                    // In a pipe, Helm started when we did.
                    rendering.inputs.operation.rendered_since = Some(self.started);
                    loaded.renderings.push(rendering);
                }
                Err(error) => problems.errors.push(format!("{error:#}")),
            },
            Input::Files(files) => {
                let mut rendering = loaded.load_files(files, &mut problems);
                // Files that the kustomization in their folder does not list are optional parts.
                rendering.caveats.is_fragment =
                    kustomize::file_in(tree::folder_of(&files[0])).is_some();
                loaded.renderings.push(rendering);
            }
            Input::Kustomizations(family) => {
                loaded.renderings = loaded.load_builds(&family.builds, &mut problems);
            }
            Input::Chart(path) => {
                let own = installations.get(&absolute(path));
                let own = own.map_or(&[][..], Vec::as_slice);
                if let Err(error) = loaded.load_chart(sources, own, &mut problems) {
                    problems.add_error(path, &error);
                }
            }
        }
        (loaded, problems)
    }

    fn sum_up<T>(&self, visits: Vec<Visit<T>>, mut all: Problems) -> (Vec<T>, Problems) {
        let checked_anything = visits.iter().any(|visit| visit.has_objects);
        let mut results = Vec::new();
        if matches!(self.previous, Previous::Manifest(_))
            && checked_anything
            && !visits.iter().any(|it| it.has_previous)
        {
            all.notices.insert("nothing was compared, because no object of --previous has the name of one here; give the --release and -n that it was rendered with".into());
        }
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

    /// The folder that holds `file`, among those that fixes may write in.
    pub fn tree_of(&self, file: &Path) -> Option<&Path> {
        let file = file.canonicalize().ok()?;
        let tree = self.trees.iter().find(|tree| file.starts_with(tree))?;
        Some(tree)
    }
}

/// Replaces each pipe among `values` with a copy, since a values file is read for each render.
fn save_pipes(values: &mut [PathBuf]) -> Result<Option<PrivateFolder>> {
    let mut folder = None;
    for (index, path) in values.iter_mut().enumerate() {
        if path.exists() && !path.is_file() && !path.is_dir() {
            let content = read_file(path)?;
            let own = folder.take().map_or_else(PrivateFolder::new, Ok)?;
            *path = folder
                .insert(own)
                .write(format!("piped-{index}.yaml"), &content)?;
        }
    }
    Ok(folder)
}

/// A progress bar, hidden unless there is something to render or build.
fn progress_bar(inputs: &[Input]) -> Result<ProgressBar> {
    let is_only_read = |input| matches!(input, &Input::Stdin | &Input::Files(_));
    if inputs.iter().all(is_only_read) {
        return Ok(ProgressBar::hidden());
    }
    let progress = ProgressBar::new(inputs.len() as u64);
    progress.set_style(ProgressStyle::with_template(
        "Checking {pos}/{len} {wide_bar}",
    )?);
    progress.tick();
    Ok(progress)
}
