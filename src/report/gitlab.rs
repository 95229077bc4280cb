//! GitLab Code Quality.

use serde_json::{Value, json};

use super::{Report, fingerprinted, paragraph, subject};
use crate::rules::{Finding, Severity};

pub fn issues(report: &Report) -> Value {
    fingerprinted(report).map(issue).collect()
}

fn issue((finding, fingerprint): (&Finding, String)) -> Value {
    let location = finding.location.as_ref();
    json!({
        "description": paragraph(finding).replace('<', "‹").replace('>', "›"),
        "check_name": finding.rule.name,
        "fingerprint": fingerprint,
        "severity": match finding.severity {
            Severity::Error => "major",
            Severity::Warning => "minor",
            Severity::Note => "info",
        },
        // The format requires both.
        "location": {
            "path": location.map_or_else(|| subject(finding), |location| location.file.clone()),
            "lines": {"begin": location.and_then(|location| location.line).unwrap_or(1)},
        },
    })
}
