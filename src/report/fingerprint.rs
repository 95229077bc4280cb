//! Names by which a code host follows a finding from one commit to the next.

use std::collections::HashMap;

use super::wording::subject;
use crate::pki::sha256_hex;
use crate::rules::Finding;

#[derive(Default)]
pub struct Fingerprints {
    times_seen: HashMap<String, usize>,
}

impl Fingerprints {
    /// Unique in a report, and the same after lines have moved.
    pub fn of(&mut self, finding: &Finding) -> String {
        let file = finding.location.as_ref().map(|place| place.file.as_str());
        let object = finding.object.as_ref();
        let namespace = object.and_then(|object| object.namespace.as_deref());
        let identity = format!(
            "{}\n{}\n{}\n{}\n{}",
            finding.rule,
            file.unwrap_or_default(),
            namespace.unwrap_or_default(),
            subject(finding),
            finding.path.without_indices()
        );
        let times = self.times_seen.entry(identity.clone()).or_default();
        *times += 1;
        sha256_hex(format!("{identity}\n{times}").as_bytes())
    }
}
