//! An input once it has been read, rendered or built.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::caveats::Caveats;
use super::kustomize::Built;
use super::{ChartSource, Input, Inputs};
use crate::chart::RenderOptions;
use crate::chart::template::TemplateLine;
use crate::config::Config;
use crate::manifest::{FieldPath, Manifest, Origin};
use crate::rules::RenderedWith;

pub struct Loaded<'a> {
    pub input: &'a Input,
    pub config: Arc<Config>,
    pub chart: Option<ChartSource>,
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
}

/// One set of objects that are deployed together.
pub struct Rendering {
    pub manifests: Vec<Manifest>,
    pub inputs: Inputs,
    pub recipe: Recipe,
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
}

impl Problems {
    pub(super) fn absorb(&mut self, other: Self) {
        self.errors.extend(other.errors);
        self.notices.extend(other.notices);
    }
}
