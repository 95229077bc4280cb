//! What lint knows of a chart beyond one render of it.

use std::sync::Arc;

use crate::manifest::Inventory;

/// What is known of a chart that caulk has had rendered.
#[derive(Debug, Clone, Default)]
pub struct ChartFacts {
    /// `version` and `appVersion`, which change with each release of the chart.
    pub versions: Vec<String>,
    /// Another render with the same values. Only a chart that makes random values has one.
    pub second_render: Option<Arc<Inventory>>,
    /// The names of the CRDs in `crds/` folders, which an upgrade does not apply.
    pub install_only_crds: Vec<String>,
    /// Given with one rendering of the chart only.
    pub unreached: Vec<UnreachedTemplate>,
}

/// A template with a trust point that no set of values rendered.
#[derive(Debug, Clone)]
pub struct UnreachedTemplate {
    /// As the user would name it.
    pub file: String,
    pub line: usize,
    /// The condition that guards it, as written.
    pub guard: Option<String>,
}
