//! The install, upgrade or rollback that is about to apply a manifest.

use jiff::Timestamp;

use super::{ChartFacts, SecretLookups};

/// How the input is about to be applied. The default is the most cautious guess.
#[derive(Debug, Clone, Default)]
pub struct Operation {
    pub release: Option<String>,
    pub is_install: bool,
    pub is_helm4: bool,
    pub replaces: bool,
    /// `None` follows the release.
    pub server_side: Option<bool>,
    pub forces_conflicts: bool,
    /// caulk is the post-renderer, so Helm will judge the output next.
    pub is_render: bool,
    /// Helm 3 does not show hooks to a post-renderer.
    pub hides_hooks: bool,
    pub skips_hooks: bool,
    /// The output will be printed, so it must gain no private data.
    pub is_preview: bool,
    /// When the render began, if it has just happened.
    pub rendered_since: Option<Timestamp>,
    /// What the chart reads with `lookup`; `None` when its templates are out of sight.
    pub lookups: Option<SecretLookups>,
    /// Present when caulk rendered the chart itself.
    pub chart: Option<ChartFacts>,
}
