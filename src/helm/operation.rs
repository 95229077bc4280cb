//! The install, upgrade or rollback that is about to apply a manifest.

use jiff::Timestamp;

use super::{Applier, ChartFacts, HelmCommand, RenderedRelease, SecretLookups, Verb};

/// How the input is about to be applied. The default is the most cautious guess.
#[derive(Debug, Clone, Default)]
pub struct Operation {
    pub release: Option<String>,
    pub applier: Applier,
    pub is_install: bool,
    pub is_helm4: bool,
    /// The rest is read from Helm's own command line.
    pub is_run_by_helm: bool,
    pub replaces: bool,
    /// `None` follows the release.
    pub server_side: Option<bool>,
    pub forces_conflicts: bool,
    pub takes_ownership: bool,
    /// caulk is the post-renderer, so Helm will judge the output next.
    pub is_render: bool,
    /// Helm 3 does not show hooks to a post-renderer.
    pub hides_hooks: bool,
    /// They could not be seen in another render either.
    pub has_unseen_hooks: bool,
    pub skips_hooks: bool,
    /// `caulk upgrade` or `caulk rollback` runs Helm, and may write before and after it.
    pub is_prepared: bool,
    /// `--crds` applies `crds/` first.
    pub applies_crds: bool,
    /// The output will be printed, so it must gain no private data.
    pub is_preview: bool,
    /// When the render began, if it has just happened.
    pub rendered_since: Option<Timestamp>,
    /// What the chart reads with `lookup`; `None` when its templates are not at hand.
    pub lookups: Option<SecretLookups>,
    /// Present when caulk rendered the chart itself.
    pub chart: Option<ChartFacts>,
}

impl Operation {
    /// The run of Helm with this command line, as its post-renderer sees it.
    pub fn of_command(command: &HelmCommand, is_helm4: bool, started: Timestamp) -> Self {
        Self {
            release: command.release.clone(),
            is_install: command.verb == Verb::Install,
            is_helm4,
            is_run_by_helm: true,
            replaces: command.replaces,
            server_side: command.server_side,
            forces_conflicts: command.forces_conflicts,
            takes_ownership: command.takes_ownership,
            is_render: true,
            hides_hooks: !is_helm4,
            skips_hooks: !command.runs_hooks,
            is_preview: command.dry_run,
            rendered_since: Some(started),
            ..Self::default()
        }
    }

    /// This operation, for a verdict on all that a dry run since `started` has `rendered`.
    pub fn having_rendered(self, rendered: &RenderedRelease, started: Timestamp) -> Self {
        Self {
            hides_hooks: false,
            is_preview: false,
            rendered_since: Some(started),
            // The render has seen the cluster, so no lookup can hide anything.
            lookups: Some(SecretLookups::default()),
            chart: Some(ChartFacts {
                versions: rendered.chart_versions(),
                ..ChartFacts::default()
            }),
            ..self
        }
    }

    /// An upgrade with no flags, which applies as the latest revision was applied.
    pub fn next_upgrade(release: Option<String>) -> Self {
        Self {
            release,
            // Only Helm 4 follows the apply method that a release has recorded.
            is_helm4: true,
            ..Self::default()
        }
    }

    /// This operation, as `applier` makes it. The controllers all force conflicts.
    pub fn by(self, applier: Applier, server_side: bool) -> Self {
        Self {
            applier,
            is_helm4: true,
            server_side: Some(server_side),
            forces_conflicts: server_side && !matches!(applier, Applier::Helm | Applier::Kubectl),
            takes_ownership: applier != Applier::Helm,
            ..self
        }
    }

    /// A rollback with no flags, to a revision that was or was not applied `server_side`.
    pub fn rollback(release: Option<String>, server_side: bool) -> Self {
        Self {
            release,
            is_helm4: server_side,
            server_side: Some(server_side),
            is_render: true,
            ..Self::default()
        }
    }
}
