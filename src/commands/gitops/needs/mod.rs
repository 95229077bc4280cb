//! The fields that a GitOps tool must leave alone, since it cannot keep a live value by itself.

mod changes;
mod check;
mod committed;
mod groups;
mod regenerated;
mod selector;
mod settings;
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
        let runs = match self {
            Self::Argocd => match object.annotation("argocd.argoproj.io/hook") {
                Some(phases) => phases.contains("Sync"),
                None if object.hook_events().all(|event| event == "crd-install") => {
                    return Treatment::Patched;
                }
                // Argo CD cannot tell an install from an upgrade.
                None => object
                    .hook_events()
                    .any(|event| event.ends_with("-install") || event.ends_with("-upgrade")),
            },
            Self::Flux if !object.is_hook() => return Treatment::Patched,
            Self::Flux => object
                .hook_events()
                .any(|event| event.ends_with("-upgrade")),
        };
        if runs {
            Treatment::Remade
        } else {
            Treatment::Skipped
        }
    }
}
