//! GitLab Code Quality.

use serde_json::{Value, json};

use super::fingerprint::fingerprinted;
use super::groups::FindingGroup;
use super::wording::{paragraph, subject};
use crate::judge::Report;
use crate::rules::Severity;

/// The Code Quality report: an array with an issue for each finding.
pub fn issues(report: &Report) -> Value {
    fingerprinted(report).iter().map(issue).collect()
}

fn issue((group, fingerprint): &(FindingGroup, String)) -> Value {
    let finding = group.first;
    // The format requires a path and a line.
    let (path, line) = match &finding.location {
        Some(location) => (location.file.clone(), location.line.unwrap_or(1)),
        None => (subject(finding), 1),
    };
    json!({
        "description": paragraph(group).replace('<', "‹").replace('>', "›"),
        "check_name": finding.rule.name,
        "fingerprint": fingerprint,
        "severity": match finding.severity {
            Severity::Error => "major",
            Severity::Warning => "minor",
            Severity::Note => "info",
        },
        "location": {"path": path, "lines": {"begin": line}},
    })
}
