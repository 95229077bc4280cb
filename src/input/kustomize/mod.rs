//! Builds kustomizations, so that the rules see what is deployed and not its fragments.

mod families;
mod kustomization;
mod locate;
mod program;

use std::collections::BTreeSet;
use std::path::Path;

use rayon::prelude::*;

use families::Build;
pub use families::{Family, sort};
pub use kustomization::{FILE_NAMES, file_in, is_kustomization_file};
pub use program::post_rendered;

use super::{Loaded, Problems, Recipe, Rendering};
use crate::chart::shortest_spelling;
use crate::manifest::{Manifest, Origin};

/// A build that succeeded, with the source file of each object.
pub struct Built {
    pub build: Build,
    sources: program::Sources,
}

impl Built {
    /// The file that the built object at `origin` was read from.
    pub fn source_of(&self, origin: &Origin) -> Option<&Path> {
        Some(self.sources.get(origin)?)
    }
}

impl Loaded<'_> {
    /// Runs each build. One that fails gives its resource files instead, unpatched.
    pub(super) fn load_builds(&self, builds: &[Build], problems: &mut Problems) -> Vec<Rendering> {
        let outcomes: Vec<_> = builds.par_iter().map(Build::run).collect();
        let mut renderings = Vec::new();
        for (build, outcome) in builds.iter().zip(outcomes) {
            match outcome {
                Ok((manifest, sources)) => {
                    let recipe = Recipe::Kustomize(Built {
                        build: build.clone(),
                        sources,
                    });
                    let is_fragment =
                        build.is_fragment && !build.is_unpatched || is_template(&manifest);
                    let mut rendering = self.rendering(vec![manifest], recipe);
                    rendering.caveats.is_fragment = is_fragment;
                    rendering.caveats.is_incomplete = build.is_unpatched;
                    // Flux and clusterctl substitute variables after the build.
                    rendering.caveats.unknowns.variables = true;
                    rendering.caveats.unknowns.blanks = is_fragment;
                    renderings.push(rendering);
                }
                Err(reason) => {
                    if !build.is_fragment {
                        problems.notices.insert(format!(
                            "the kustomization {} {reason}, so only its own files were checked, \
                             unpatched",
                            build.shown.display()
                        ));
                    }
                    let files = build.resources.iter().map(|own| shortest_spelling(own));
                    let files = Vec::from_iter(BTreeSet::from_iter(files));
                    let mut rendering = self.load_files(&files, problems);
                    rendering.recipe = Recipe::Unbuilt;
                    rendering.caveats.is_fragment = true;
                    renderings.push(rendering);
                }
            }
        }
        renderings
    }
}

/// Whether the build's output is still a Helm template, as some projects make theirs.
fn is_template(built: &Manifest) -> bool {
    built.objects.iter().any(|object| {
        object.name().contains("{{") || object.namespace().is_some_and(|own| own.contains("{{"))
    })
}
