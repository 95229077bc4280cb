//! An input once it has been read, rendered or built.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::caveats::Caveats;
use super::kustomize::Built;
use super::previous::Previous;
use super::{ChartSource, Input, InputLoader, Inputs, Upgrade, files, locate_in_files};
use crate::chart::RenderOptions;
use crate::chart::template::TemplateLine;
use crate::config::Config;
use crate::helm::Operation;
use crate::manifest::{FieldPath, Inventory, Manifest, Object, Origin};
use crate::rules::{Finding, RenderedWith};

/// Content that takes the place of files, by their names in a chart, or else by their paths.
pub type Replacements = BTreeMap<String, Vec<u8>>;

/// An input with its configuration, and the sets of objects that it gave.
pub struct Loaded<'a> {
    pub loader: &'a InputLoader,
    pub input: &'a Input,
    pub config: Arc<Config>,
    pub chart: Option<ChartSource<'a>>,
    /// Those that the user's own values give come first.
    pub renderings: Vec<Rendering>,
}

impl Loaded<'_> {
    /// The renderings that stand for different things: each build, but one mode of a chart.
    pub fn deployments(&self) -> &[Rendering] {
        match self.chart {
            Some(_) => &self.renderings[..self.renderings.len().min(1)],
            None => &self.renderings,
        }
    }

    /// Gives each finding its place in the sources, and silences what is excluded there.
    pub fn locate(&self, rendering: &Rendering, findings: &mut [Finding]) -> Lines {
        let lines = match (&rendering.recipe, &self.chart) {
            (Recipe::Helm(options, _), Some(chart)) => {
                chart.locate(options, &rendering.manifests[0], findings)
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
                    self.loader.exclusions.contains(file) || self.config.exclusions.contains(file);
            }
        }
        lines
    }

    /// Further renderings that use `files`, in which a fix to them must be right too. `options`
    /// are the keys of values that the fix must keep working.
    pub fn other_uses(&self, files: &[&str], options: &[&[String]]) -> Vec<Rendering> {
        match (self.input, &self.chart) {
            (Input::Kustomizations(family), _) => {
                self.load_builds(&family.relatives, &mut Problems::default())
            }
            (_, Some(chart)) => self.other_modes(chart, files, options),
            _ => Vec::new(),
        }
    }

    /// Renders or builds `rendering` again, as if the files in `replaced` had that content.
    pub fn remake(&self, rendering: &Rendering, replaced: &Replacements) -> Result<Manifest> {
        match (&rendering.recipe, &self.chart) {
            (Recipe::Helm(options, _), Some(chart)) => chart.render(options, replaced),
            (Recipe::Kustomize(built), _) => built.build.run_with(replaced),
            _ => bail!("it is neither rendered nor built"),
        }
    }

    /// Reads manifest files as one rendering. An ignored file adds no problem.
    pub(super) fn load_files(&self, files: &[PathBuf], problems: &mut Problems) -> Rendering {
        let mut manifests = Vec::new();
        for file in files {
            let mut own = Problems::default();
            manifests.extend(files::read_source(file, &mut own));
            if !self.config.ignores_all_of(file) && !self.loader.is_untouched(file) {
                problems.absorb(own);
            }
        }
        let mut rendering = self.rendering(manifests, Recipe::AsWritten);
        // A pipe, such as `<(helm template)`, is finished output.
        let is_source = files.iter().all(|file| file.is_file());
        rendering.caveats.unknowns.variables = is_source;
        rendering.caveats.unknowns.blanks = is_source;
        rendering
    }

    /// A rendering of `manifests` under the user's settings, with no caveats yet.
    pub(super) fn rendering(&self, manifests: Vec<Manifest>, recipe: Recipe) -> Rendering {
        let settings = &self.loader.settings;
        let namespace = match &recipe {
            Recipe::Helm(options, _) => Some(options.namespace.as_str()),
            _ => settings.namespace.as_deref(),
        };
        let mut inputs =
            Inputs::of_manifests(&manifests, namespace, self.config.clone(), self.now());
        if let Previous::Manifest(objects) = &self.loader.previous {
            let previous = Inventory::new(objects.clone(), namespace);
            let has_match = |it: &Object| {
                previous
                    .find(it.kind(), inputs.objects.namespace_of(it), it.name())
                    .is_some()
            };
            inputs.previous = inputs.objects.objects().any(has_match).then_some(previous);
        }
        inputs.operation = Operation::next_upgrade(settings.release.clone());
        Rendering {
            manifests,
            inputs,
            recipe,
            upgrades: Vec::new(),
            caveats: Caveats::default(),
        }
    }

    /// The time at which certificates are judged.
    pub(super) fn now(&self) -> Timestamp {
        self.loader.settings.now.unwrap_or_else(Timestamp::now)
    }
}

/// One set of objects that are deployed together.
pub struct Rendering {
    pub manifests: Vec<Manifest>,
    pub inputs: Inputs,
    pub recipe: Recipe,
    /// For a chart: the upgrades that were played with its values.
    pub upgrades: Vec<Upgrade>,
    pub caveats: Caveats,
}

/// How a rendering came from its sources.
pub enum Recipe {
    AsWritten,
    /// The files of a kustomization that could not be built.
    Unbuilt,
    Helm(Box<RenderOptions>, RenderedWith),
    Kustomize(Built),
}

/// Where the source has the key of each field that has a finding.
pub type Lines = HashMap<(Origin, FieldPath), Written>;

/// Where the source has a field.
pub enum Written {
    InTemplate(TemplateLine),
    /// The field of a resource or patch that has the same value.
    InManifest(Origin, FieldPath),
}

/// What could not be loaded, and what else the user should know.
#[derive(Default)]
pub struct Problems {
    pub errors: Vec<String>,
    pub notices: BTreeSet<String>,
    /// Notices about one file or chart each, of which a large tree has many.
    pub details: BTreeSet<String>,
    pub charts: usize,
    /// The charts that had all their dependencies, and of which every template was rendered.
    pub whole_charts: usize,
}

impl Problems {
    /// Records an error under the path of its input.
    pub(super) fn add_error(&mut self, path: &Path, error: &anyhow::Error) {
        self.errors.push(format!("{}: {error:#}", path.display()));
    }

    /// Adds the errors and notices of `other`.
    pub(super) fn absorb(&mut self, other: Self) {
        self.errors.extend(other.errors);
        self.notices.extend(other.notices);
        self.details.extend(other.details);
        self.charts += other.charts;
        self.whole_charts += other.whole_charts;
    }
}
