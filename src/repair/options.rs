//! The flags that choose which repairs are made.

use globset::GlobMatcher;

use super::{Supplied, is_opted_out};
use crate::manifest::Object;
use crate::pki::Issuer;

/// The value of `--ca`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum CaMode {
    /// Decide for each CA bundle, by comparing the chart with the cluster
    #[default]
    Auto,
    /// Remove every bundle
    Remove,
    /// Use the cluster's bundle wherever there is one
    Live,
    /// Issue a CA and a certificate for each backend that has no writer
    Generate,
    /// Leave bundles and certificates as rendered
    Keep,
}

/// How to treat bundles and certificates, and which objects to edit.
#[derive(Default)]
pub struct Options {
    pub mode: CaMode,
    pub supplied: Option<Supplied>,
    /// Present for [`CaMode::Generate`].
    pub issuer: Option<Issuer>,
    /// Deploy or generate a new pair, although the live one is sound.
    pub rotate: bool,
    /// Empty for every object.
    pub select: Vec<GlobMatcher>,
    /// The edits go into source files, so `serviceAccount` is renamed instead of written twice.
    pub edits_source: bool,
}

impl Options {
    /// Whether neither `caulk/keep` nor `--select` excludes `object`.
    pub(super) fn may_edit(&self, object: &Object) -> bool {
        !is_opted_out(object) && (self.select.is_empty() || self.selects(object))
    }

    /// Whether a `--select` pattern names `object`.
    pub(super) fn selects(&self, object: &Object) -> bool {
        self.select
            .iter()
            .any(|glob| glob.is_match(object.to_string()))
    }

    /// Whether bundles and certificates are caulk's to decide.
    pub(super) fn decides_trust(&self) -> bool {
        matches!(self.mode, CaMode::Auto | CaMode::Generate) && self.supplied.is_none()
    }
}
