//! GitLab Code Quality.

use serde_json::{Value, json};

use super::fingerprint::Fingerprints;
use super::groups::{self, FindingGroup};
use super::wording::{paragraph, subject};
use crate::judge::Report;
use crate::rules::Severity;

pub fn issues(report: &Report) -> Value {
    let mut fingerprints = Fingerprints::default();
    groups::by_object(report.unfixed())
        .iter()
        .map(|fault| issue(fault, &fingerprints.of(fault.first)))
        .collect()
}

fn issue(fault: &FindingGroup, fingerprint: &str) -> Value {
    let finding = fault.first;
    // The format requires a path and a line.
    let (path, line) = match &finding.location {
        Some(location) => (location.file.clone(), location.line.unwrap_or(1)),
        None => (subject(finding), 1),
    };
    json!({
        "description": paragraph(fault).replace('<', "‹").replace('>', "›"),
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
