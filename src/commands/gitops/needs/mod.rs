//! The fields that a GitOps tool must leave alone, since it cannot keep a live value by itself.

mod changes;
mod check;
mod committed;
mod groups;
mod regenerated;
mod selector;
mod settings;
mod target;
mod written;

use std::collections::HashSet;
use std::sync::Arc;

pub use check::mismatches;
pub use committed::Committed;
pub use settings::{Level, ObjectSettings, Settings};

use crate::input::Tool;
use crate::manifest::Object;
use crate::trust::Graph;
use settings::Draft;

/// Without it, Argo CD ignores a field in its diff and still overwrites it at each sync.
pub const RESPECT_IGNORED: &str = "RespectIgnoreDifferences=true";

/// What is known of a chart beyond the render in the graph.
pub struct Chart {
    /// A second render with the same values.
    pub again: Vec<Arc<Object>>,
    /// The names of the CRDs in `crds/`, which no post-renderer sees.
    pub plain_crds: HashSet<String>,
}

/// What `tool` must be told about the objects of `graph`. `chart` is `None` for plain manifests.
pub fn settings(graph: &Graph, tool: Tool, chart: Option<&Chart>) -> Settings {
    let mut draft = Draft::new(graph.context.input);
    written::add(&mut draft, graph, tool, chart);
    regenerated::add(&mut draft, graph, tool, chart);
    draft.finish()
}

/// What a sync or an upgrade does with an object that is already there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Treatment {
    Patched,
    /// A hook, which keeps nothing of its live version.
    Remade,
    Skipped,
}

impl Tool {
    fn treatment_of(self, object: &Object) -> Treatment {
        let runs_on = |suffix| object.hook_events().any(|event| event.ends_with(suffix));
        match (self, object.annotation("argocd.argoproj.io/hook")) {
            (Self::Argocd, Some(phases)) if phases.contains("Sync") => Treatment::Remade,
            (Self::Argocd, Some(_)) => Treatment::Skipped,
            (Self::Argocd, None) if object.hook_events().all(|event| event == "crd-install") => {
                Treatment::Patched
            }
            // Argo CD cannot tell an install from an upgrade.
            (Self::Argocd, None) if runs_on("-install") => Treatment::Remade,
            (Self::Flux, _) if !object.is_hook() => Treatment::Patched,
            _ if runs_on("-upgrade") => Treatment::Remade,
            _ => Treatment::Skipped,
        }
    }
}
