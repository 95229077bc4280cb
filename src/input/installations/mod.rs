//! Follows a Flux HelmRelease or an Argo CD Application to a chart in the tree.

mod argocd;
mod flux;

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::tree::{self, is_chart_folder};
use super::{Declaration, Depth, Loaded, Recipe, Tool};
use crate::chart::shortest_spelling;
use crate::manifest::{Fields, Object};

/// A chart, with the names and values that a GitOps controller gives it.
#[derive(Clone, Default)]
pub struct Installation {
    /// Canonical.
    pub chart: PathBuf,
    pub declared_in: String,
    pub release: Option<String>,
    pub namespace: Option<String>,
    pub values_files: Vec<PathBuf>,
    pub values: Value,
    /// The arguments of `--set`.
    pub set: Vec<String>,
    /// `--set-string` and `--set-file`, each with its value.
    pub text_flags: Vec<String>,
    pub kube_version: Option<String>,
    pub api_versions: Vec<String>,
    /// The folder from which its paths start, and which none of them may leave.
    root: PathBuf,
    /// Some values come from a file, ConfigMap or Secret that is not in the input.
    pub lacks_values: bool,
}

/// The charts in the tree that the HelmReleases and Applications of `loaded` install.
pub fn declared_in(loaded: &Loaded) -> Vec<Installation> {
    let mut found = Vec::new();
    if loaded.loader.settings.depth < Depth::Deployed || loaded.chart.is_some() {
        return found;
    }
    for rendering in &loaded.renderings {
        let objects = &rendering.inputs.objects;
        let helm_releases = objects.of_kind("HelmRelease");
        for object in helm_releases.chain(objects.of_kind("Application")) {
            let file = match (&rendering.recipe, &object.origin) {
                (Recipe::Kustomize(built), Some(origin)) => built.source_of(origin),
                (_, origin) => origin.as_ref().map(|own| Path::new(&*own.file)),
            };
            let find =
                |kind: &str, name: &str| objects.find(kind, objects.namespace_of(object), name);
            found.extend(
                file.into_iter()
                    .flat_map(|it| Installation::all_of(object, it, None, &find)),
            );
        }
    }
    let checkout = &loaded.loader.checkout;
    found.retain(|it| {
        checkout.holds(&it.chart)
            && it.values_files.iter().all(|it| checkout.holds(it))
            && (it
                .text_flags
                .iter()
                .all(|it| it.starts_with("--set-string"))
                || checkout.holds(&it.root))
    });
    found
}

/// Finds a ConfigMap or Secret beside a HelmRelease, by its kind and name.
pub type FindValues<'f, 'o> = &'f dyn Fn(&str, &str) -> Option<&'o Object>;

impl Installation {
    /// The charts that `object`, which is in `file`, installs from its own repository. If a chart is
    /// `given`, that one stands for each.
    pub fn all_of(
        object: &Object,
        file: &Path,
        given: Option<&Path>,
        find: FindValues,
    ) -> Vec<Self> {
        let Some(declaration) = Declaration::of(object) else {
            return Vec::new();
        };
        let spec = &object.value["spec"];
        if declaration.tool == Tool::Flux {
            let source = &spec["chart"]["spec"];
            let path = source["chart"]
                .non_empty()
                .filter(|_| source["sourceRef"]["kind"] != "HelmRepository");
            let found = Self::at(path, given, file, &declaration);
            return Vec::from_iter(found.map(|it| flux::with_values(it, spec, find)));
        }
        let found = Declaration::sources_of(object)
            .into_iter()
            .filter_map(|source| {
                let declaration = Declaration::of_source(object, &source["helm"]);
                let found = Self::at(source["path"].non_empty(), given, file, &declaration)?;
                Some(argocd::with_options(
                    found,
                    &declaration,
                    object,
                    &source["helm"],
                ))
            });
        found.collect()
    }

    /// The chart that is `given`, or else at `path`, which starts at the root of a repository.
    fn at(
        path: Option<&str>,
        given: Option<&Path>,
        file: &Path,
        declaration: &Declaration,
    ) -> Option<Self> {
        let file = file.canonicalize().ok()?;
        let repository = tree::repository_of(&file);
        let mut roots = file
            .ancestors()
            .skip(1)
            .filter(|it| repository.as_ref().is_none_or(|top| it.starts_with(top)));
        let in_tree = roots.find_map(|root| {
            let chart = root
                .join(path?.trim_start_matches('/'))
                .canonicalize()
                .ok()?;
            (chart.starts_with(root) && is_chart_folder(&chart)).then(|| (root.to_owned(), chart))
        });
        let (root, chart) = match given {
            Some(chart) => {
                let root = in_tree
                    .map(|it| it.0)
                    .or(repository)
                    .or(file.parent().map(Path::to_owned))?;
                (root, chart.canonicalize().unwrap_or(chart.to_owned()))
            }
            None => in_tree?,
        };
        Some(Self {
            chart,
            root,
            declared_in: shortest_spelling(&file).display().to_string(),
            release: Some(declaration.release.clone()),
            namespace: declaration.namespace.clone(),
            ..Self::default()
        })
    }

    /// `path`, if it is a file that this may read.
    fn readable(&self, path: &Path) -> Option<PathBuf> {
        let path = path.canonicalize().ok()?;
        (path.starts_with(&self.root) || path.starts_with(&self.chart))
            .then(|| shortest_spelling(&path))
    }

    fn add_file(&mut self, path: &Path, is_optional: bool) {
        match self.readable(path) {
            Some(path) => self.values_files.push(path),
            None => self.lacks_values |= !is_optional || path.exists(),
        }
    }
}
