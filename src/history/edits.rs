//! The annotation `caulk/edits`: what the chart rendered, where the release stores something else.
//!
//! ```json
//! {"v":1,"fields":{"webhooks[a].clientConfig.caBundle":
//!   {"said":"9f86d081884c7d65","copy":true,"old":[{"ca":"60303ae22b998861","since":"web:3"}]}}}
//! ```

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::apply::Field;
use crate::manifest::Object;
use crate::pki::{Certificate, sha256_hex};

pub const ANNOTATION: &str = "caulk/edits";
/// On a pod template, where a new value restarts the pods.
pub const CHECKSUM_ANNOTATION: &str = "caulk/certificate-checksum";
const VERSION: u32 = 1;
const DIGEST_LENGTH: usize = 16;
const REGENERATED: &str = "regenerated";
/// An object's annotations may take 256 KiB in all, and the chart's come first.
const LONGEST_ANNOTATION: usize = 64 << 10;

/// The content of the annotation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edits {
    #[serde(rename = "v")]
    version: u32,
    /// By [`Field::key`].
    pub fields: BTreeMap<String, FieldRecord>,
}

/// What the next upgrade must know about one field that caulk has edited.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldRecord {
    /// The [`digest`] of what the chart rendered. Never that of a Secret's value, but for a
    /// certificate.
    #[serde(rename = "said")]
    pub previously_rendered: String,
    /// The value holds what someone else wrote.
    #[serde(rename = "copy", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_live_value: bool,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub old: Vec<OldCa>,
}

/// A CA that stays in a bundle only because pods may still serve a certificate from it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OldCa {
    pub ca: String,
    /// The backend's rollouts at the time of the change.
    pub since: String,
    /// When the newest of the pods that ran then was created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pods: Option<String>,
    /// A writer had put it there, and plain Helm would have conflicted with that writer.
    #[serde(rename = "taken", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_taken_over: bool,
}

/// What an object's annotation says of one field.
pub enum Recorded {
    Nothing,
    /// From a newer caulk, or damaged.
    Unreadable,
    Field(FieldRecord),
}

impl Default for Edits {
    fn default() -> Self {
        Self {
            version: VERSION,
            fields: BTreeMap::new(),
        }
    }
}

impl Edits {
    /// The annotation's text. `None` when it would not fit on an object.
    pub fn encode(&self) -> Option<String> {
        serde_json::to_string(self)
            .ok()
            .filter(|text| text.len() <= LONGEST_ANNOTATION)
    }
}

impl Field<'_> {
    /// What `caulk/edits` on another version of the object says of this field.
    pub fn record_on(&self, other: Option<&Object>) -> Recorded {
        let Some(text) = other.and_then(|other| other.annotation(ANNOTATION)) else {
            return Recorded::Nothing;
        };
        match serde_json::from_str::<Edits>(text) {
            Ok(mut edits) if edits.version == VERSION => {
                let record = edits.fields.remove(&self.key());
                record.map_or(Recorded::Nothing, Recorded::Field)
            }
            _ => Recorded::Unreadable,
        }
    }
}

impl FieldRecord {
    /// The record of a value that the chart makes anew at each render, so that no digest would
    /// match.
    pub fn regenerated(is_live_value: bool) -> Self {
        Self {
            previously_rendered: REGENERATED.into(),
            is_live_value,
            old: Vec::new(),
        }
    }

    /// Whether the chart made the value anew at each render.
    pub fn is_regenerated(&self) -> bool {
        self.previously_rendered == REGENERATED
    }
}

impl OldCa {
    /// Records `certificate` by its fingerprint.
    pub fn new(certificate: &Certificate, since: String, pods: Option<String>) -> Self {
        Self {
            ca: certificate.fingerprint()[..DIGEST_LENGTH].to_owned(),
            since,
            pods,
            is_taken_over: false,
        }
    }

    /// Whether this is the record of `certificate`.
    pub fn is(&self, certificate: &Certificate) -> bool {
        certificate.fingerprint()[..DIGEST_LENGTH] == self.ca
    }
}

/// A short hash of a rendered value, or `absent`.
pub fn digest(value: Option<&Value>) -> String {
    let Some(value) = value else {
        return "absent".into();
    };
    let mut canonical = value.clone();
    canonical.sort_all_objects();
    sha256_hex(canonical.to_string().as_bytes())[..DIGEST_LENGTH].to_owned()
}
