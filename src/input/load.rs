//! Reads, renders or builds one input.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;

use super::caveats::Caveats;
use super::installations::Installation;
use super::unknowns::Unknowns;
use super::{
    Input, InputLoader, Inputs, Loaded, Problems, Recipe, Rendering, files, kustomize,
    read_manifest, tree,
};
use crate::chart::DependencySources;
use crate::config::{Config, absolute};
use crate::helm::Operation;
use crate::manifest::{Inventory, Manifest, Schemas};

impl InputLoader {
    pub(super) fn load<'i>(
        &self,
        input: &'i Input,
        config: &Arc<Config>,
        shelf: &DependencySources,
        installations: &BTreeMap<PathBuf, Vec<Installation>>,
        problems: &mut Problems,
    ) -> Loaded<'i> {
        let mut loaded = Loaded {
            input,
            config: config.clone(),
            chart: None,
            renderings: Vec::new(),
        };
        match input {
            Input::Stdin => match read_manifest(input.path(), Schemas::Parse) {
                Ok(manifest) => {
                    let mut rendering = self.rendering(vec![manifest], Recipe::AsWritten, config);
                    // In a pipe, Helm started when we did.
                    rendering.inputs.operation.rendered_since = Some(self.started);
                    loaded.renderings.push(rendering);
                }
                Err(error) => problems.errors.push(format!("{error:#}")),
            },
            Input::Files(files) => {
                let mut rendering = self.load_files(files, config, problems);
                // What a kustomization leaves out of its folder waits to be switched on.
                rendering.caveats.is_fragment =
                    kustomize::file_in(tree::folder_of(&files[0])).is_some();
                loaded.renderings.push(rendering);
            }
            Input::Kustomizations(family) => {
                loaded.renderings = self.load_builds(&family.builds, config, problems);
            }
            Input::Chart(path) => {
                let own = installations
                    .get(&absolute(path))
                    .map_or(&[][..], Vec::as_slice);
                if let Err(error) = self.load_chart(&mut loaded, shelf, own, problems) {
                    problems
                        .errors
                        .push(format!("{}: {error:#}", path.display()));
                }
            }
        }
        loaded
    }

    pub(super) fn load_files(
        &self,
        files: &[PathBuf],
        config: &Arc<Config>,
        problems: &mut Problems,
    ) -> Rendering {
        let mut manifests = Vec::new();
        for file in files {
            let mut own = Problems::default();
            manifests.extend(files::read_source(file, &mut own));
            if !config.ignores_all_of(file) {
                problems.absorb(own);
            }
        }
        let mut rendering = self.rendering(manifests, Recipe::AsWritten, config);
        // A pipe, such as `<(helm template)`, is finished output.
        let is_source = files.iter().all(|file| file.is_file());
        rendering.caveats.unknowns = Unknowns {
            variables: is_source,
            blanks: is_source,
            stand_ins: false,
        };
        rendering
    }

    pub(super) fn rendering(
        &self,
        manifests: Vec<Manifest>,
        recipe: Recipe,
        config: &Arc<Config>,
    ) -> Rendering {
        let namespace = match &recipe {
            Recipe::Helm(options, _) => Some(options.namespace.as_str()),
            _ => self.settings.namespace.as_deref(),
        };
        let now = self.settings.now.unwrap_or_else(Timestamp::now);
        let previous = self.previous.clone();
        let inputs = Inputs {
            previous: previous.map(|objects| Inventory::new(objects, namespace)),
            // Only Helm 4 follows the apply method that a release has recorded.
            operation: Operation {
                release: self.settings.release.clone(),
                is_helm4: true,
                ..Operation::default()
            },
            ..Inputs::of_manifests(&manifests, namespace, config.clone(), now)
        };
        Rendering {
            manifests,
            inputs,
            recipe,
            caveats: Caveats::default(),
        }
    }
}
