//! Names by which a code host follows a finding from one commit to the next.

use std::collections::HashMap;

use super::groups::{self, FindingGroup};
use super::wording::subject;
use crate::judge::Report;
use crate::pki::sha256_hex;

/// The unfixed findings by object, each group with a fingerprint that is unique in the report and
/// stays the same when lines move.
pub fn fingerprinted(report: &Report) -> Vec<(FindingGroup<'_>, String)> {
    let (mut named, mut times_seen) = (Vec::new(), HashMap::new());
    for group in groups::by_object(report.unfixed()) {
        let finding = group.first;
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
        let times = times_seen.entry(identity.clone()).or_insert(0_usize);
        *times += 1;
        named.push((group, sha256_hex(format!("{identity}\n{times}").as_bytes())));
    }
    named
}
