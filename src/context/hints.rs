//! What the configuration says about objects, beyond what caulk can see.

use globset::GlobMatcher;
use serde::{Deserialize, Serialize};

use crate::manifest::FieldPath;

/// What the user has told us about an object's trust points.
#[derive(Debug, Clone)]
pub struct Hint {
    pub object: GlobMatcher,
    pub source: Option<CaSource>,
    pub secret: Option<String>,
    pub keys: KeyNames,
}

/// A field whose live value the user wants kept.
#[derive(Debug, Clone)]
pub struct KeptField {
    pub object: GlobMatcher,
    pub field: FieldPath,
}

/// The keys of a Secret that hold the certificate, its private key and its CA.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyNames {
    pub cert: Option<String>,
    pub key: Option<String>,
    pub ca: Option<String>,
}

/// Where the CA of a bundle comes from. `docs/certificates.md` gives the evidence for each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CaSource {
    Secret,
    CertManager,
    Openshift,
    Insecure,
    Controller,
    External,
    Job,
    SystemRoots,
    ApiServer,
    None,
}

impl CaSource {
    /// Whether something sets the bundle at run time.
    pub fn is_writer(self) -> bool {
        matches!(
            self,
            Self::CertManager | Self::Openshift | Self::Controller | Self::Job
        )
    }
}

impl std::fmt::Display for CaSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
