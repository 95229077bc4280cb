//! What lint knows of a chart beyond one render of it.

use std::sync::Arc;

use crate::manifest::{Inventory, Object};

/// What is known of a chart that caulk has had rendered.
#[derive(Debug, Clone, Default)]
pub struct ChartFacts {
    /// `version` and `appVersion`, which change with each release of the chart.
    pub versions: Vec<String>,
    /// The name of the release that lint has rendered it as.
    pub release: String,
    /// Another render with the same values. In lint it is the upgrade that follows the install.
    pub second_render: Option<Arc<Inventory>>,
    /// The names of the CRDs in `crds/` folders, which an upgrade does not apply.
    pub install_only_crds: Vec<String>,
    /// Those of them that the cluster lacks, or has in another version.
    pub stale_crds: Vec<StaleCrd>,
    /// Given with one rendering of the chart only.
    pub unreached: Vec<UnreachedTemplate>,
}

/// A CRD in `crds/` that differs from the cluster.
#[derive(Debug, Clone)]
pub struct StaleCrd {
    pub object: Arc<Object>,
    /// The cluster has no CRD of this name.
    pub is_new: bool,
    /// Why `--crds` must not apply it. Continues "because".
    pub obstacle: Option<String>,
}

/// A template that no set of values rendered.
#[derive(Debug, Clone)]
pub struct UnreachedTemplate {
    /// As the user would name it.
    pub file: String,
    pub line: usize,
    /// It holds a webhook, a conversion webhook or an APIService.
    pub has_trust_point: bool,
    /// The condition that guards it, as written.
    pub guard: Option<String>,
}
