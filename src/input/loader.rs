//! The inputs of `lint`, `graph` and `gitops`: from paths to sets of objects.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use rayon::prelude::*;

use super::{
    Input, Inputs, Lines, discover, locate_in_chart, locate_in_files, read_manifest, read_previous,
};
use crate::config::Config;
use crate::helm::{Chart, Helm, RenderOptions};
use crate::manifest::{Inventory, Manifest, Object, Schemas};
use crate::rules::Finding;
use crate::trust::HelmOperation;

/// What to load, and how to render it.
pub struct Settings {
    pub paths: Vec<PathBuf>,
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
    /// `None` for the real clock.
    pub now: Option<Timestamp>,
}

/// One set of objects that are deployed together.
pub struct Rendering {
    pub manifests: Vec<Manifest>,
    pub inputs: Inputs,
    /// How the chart was rendered, if this is one.
    pub options: Option<RenderOptions>,
}

/// An input, read or rendered.
pub struct Loaded<'a> {
    pub input: &'a Input,
    pub chart: Option<Chart>,
    pub renderings: Vec<Rendering>,
}

/// What could not be loaded, and what else the user should know.
#[derive(Default)]
pub struct Problems {
    pub errors: Vec<String>,
    pub notices: BTreeSet<String>,
}

pub struct InputLoader {
    pub(super) settings: Settings,
    pub(super) helm: Helm,
    previous: Option<Vec<Arc<Object>>>,
    started: Timestamp,
}

impl InputLoader {
    pub fn new(settings: Settings) -> Result<Self> {
        let started = Timestamp::now();
        let previous = read_previous(settings.previous.as_deref())?;
        Ok(Self {
            settings,
            helm: Helm::find(),
            previous,
            started,
        })
    }

    /// Runs `visit` on each input, in parallel. One that fails adds an error, and the others go on.
    pub fn visit<T: Send>(
        &self,
        visit: impl Fn(&Loaded) -> Result<T> + Sync,
    ) -> Result<(Vec<T>, Problems)> {
        let (inputs, errors) =
            discover::inputs(&self.settings.paths, self.settings.with_neighbours);
        let inputs = self.configure(inputs)?;
        let progress = progress_bar(&inputs)?;
        let outcomes: Vec<_> = inputs
            .par_iter()
            .with_max_len(1)
            .map(|(input, config)| {
                let mut problems = Problems::default();
                let loaded = self.load(input, config, &mut problems);
                let has_objects = loaded
                    .renderings
                    .iter()
                    .any(|rendering| rendering.inputs.size() > 0);
                let result = visit(&loaded);
                progress.inc(1);
                (input, result, problems, has_objects)
            })
            .collect();
        progress.finish_and_clear();

        let mut results = Vec::new();
        let mut all = Problems {
            errors,
            ..Problems::default()
        };
        let mut checked_anything = false;
        for (input, result, problems, has_objects) in outcomes {
            all.errors.extend(problems.errors);
            all.notices.extend(problems.notices);
            checked_anything |= has_objects;
            match result {
                Ok(result) => results.push(result),
                Err(error) => all
                    .errors
                    .push(format!("{}: {error:#}", input.path().display())),
            }
        }
        if !checked_anything && all.errors.is_empty() && !self.settings.allow_empty {
            all.errors.push(
                "nothing was checked: no chart or Kubernetes manifest was found; \
                 pass --allow-empty if that is fine"
                    .into(),
            );
        }
        Ok((results, all))
    }

    /// Gives each finding its place in the sources. Returns the template lines, if it is a chart.
    pub fn locate(
        &self,
        loaded: &Loaded,
        rendering: &Rendering,
        findings: &mut [Finding],
    ) -> Lines {
        if let (Input::Chart(path), Some(options)) = (loaded.input, &rendering.options) {
            let render = &rendering.manifests[0];
            return locate_in_chart::locate(
                self,
                path,
                loaded.chart.as_ref(),
                options,
                render,
                findings,
            );
        }
        locate_in_files(&rendering.manifests, findings);
        Lines::new()
    }

    /// Pairs each input with its configuration, and leaves out those that it ignores whole.
    fn configure(&self, inputs: Vec<Input>) -> Result<Vec<(Input, Arc<Config>)>> {
        let mut configs = HashMap::from([(None, Arc::new(Config::default()))]);
        let mut configured = Vec::new();
        for input in inputs {
            let path = self
                .settings
                .config
                .clone()
                .or_else(|| Config::find(input.path()));
            if let Some(file) = &path
                && !configs.contains_key(&path)
            {
                configs.insert(path.clone(), Arc::new(Config::load(file)?));
            }
            let config = configs[&path].clone();
            let is_ignored = match &input {
                Input::Stdin => false,
                // An ignored file is still read with its neighbours, which may refer to its objects.
                Input::Files(files) => files.iter().all(|file| config.ignores_all_of(file)),
                Input::Chart(path) => config.ignores_all_of(path),
            };
            if !is_ignored {
                configured.push((input, config));
            }
        }
        Ok(configured)
    }

    fn load<'i>(
        &self,
        input: &'i Input,
        config: &Arc<Config>,
        problems: &mut Problems,
    ) -> Loaded<'i> {
        let mut operation = HelmOperation::default();
        let mut manifests = Vec::new();
        match input {
            Input::Chart(path) => return self.load_chart(input, path, config, problems),
            Input::Stdin => {
                // In a pipe, Helm started when we did.
                operation.rendered_since = Some(self.started);
                match read_manifest(input.path(), Schemas::Parse) {
                    Ok(manifest) => manifests.push(manifest),
                    Err(error) => problems.errors.push(format!("{error:#}")),
                }
            }
            Input::Files(files) => {
                for file in files {
                    let mut unheard = Problems::default();
                    let problems = if config.ignores_all_of(file) {
                        &mut unheard
                    } else {
                        &mut *problems
                    };
                    match read_manifest(file, Schemas::Parse) {
                        Ok(manifest) => {
                            manifests.push(discover::without_strays(manifest, problems))
                        }
                        Err(error) => problems.errors.push(format!("{error:#}")),
                    }
                }
            }
        }
        Loaded {
            input,
            chart: None,
            renderings: vec![self.rendering(manifests, config, operation, None)],
        }
    }

    pub(super) fn rendering(
        &self,
        manifests: Vec<Manifest>,
        config: &Arc<Config>,
        operation: HelmOperation,
        options: Option<RenderOptions>,
    ) -> Rendering {
        let namespace = match &options {
            Some(options) => Some(options.namespace.as_str()),
            None => self.settings.namespace.as_deref(),
        };
        let now = self.settings.now.unwrap_or_else(Timestamp::now);
        let inputs = Inputs {
            previous: self
                .previous
                .clone()
                .map(|objects| Inventory::new(objects, namespace)),
            // Only Helm 4 follows the apply method that a release has recorded.
            operation: HelmOperation {
                release: self.settings.release.clone(),
                is_helm4: true,
                ..operation
            },
            ..Inputs::of_manifests(&manifests, namespace, config.clone(), now)
        };
        Rendering {
            manifests,
            inputs,
            options,
        }
    }
}

/// Hidden unless there is a chart, since only rendering takes time.
fn progress_bar(inputs: &[(Input, Arc<Config>)]) -> Result<ProgressBar> {
    if !inputs
        .iter()
        .any(|(input, _)| matches!(input, Input::Chart(_)))
    {
        return Ok(ProgressBar::hidden());
    }
    let progress = ProgressBar::new(inputs.len() as u64);
    progress.set_style(ProgressStyle::with_template(
        "Rendering {pos}/{len} {wide_bar}",
    )?);
    progress.tick();
    Ok(progress)
}
