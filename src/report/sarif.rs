//! SARIF 2.1.0.

use serde_json::{Value, json};

use super::text::printable;
use super::{Report, fingerprinted, paragraph, subject};
use crate::rules::{Finding, RULES};

pub fn log(report: &Report) -> Value {
    let rules = RULES.iter().map(|rule| {
        json!({
            "id": rule.name,
            "shortDescription": {"text": rule.summary},
            "fullDescription": {"text": rule.summary},
            "help": {"text": rule.explanation, "markdown": rule.explanation},
            "defaultConfiguration": {"level": rule.level.to_string()},
        })
    });
    let notifications: Vec<_> = report
        .errors
        .iter()
        .map(|error| json!({"level": "error", "message": message(&printable(error))}))
        .collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "caulk", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Vec<_>>()}},
            "invocations": [{
                "executionSuccessful": report.errors.is_empty(),
                "toolExecutionNotifications": notifications,
            }],
            "columnKind": "unicodeCodePoints",
            "results": fingerprinted(report).map(result).collect::<Vec<_>>(),
        }],
    })
}

fn result((finding, fingerprint): (&Finding, String)) -> Value {
    let mut location = json!({"logicalLocations": [{"fullyQualifiedName": printable(&subject(finding)), "kind": "resource"}]});
    if let Some(place) = &finding.location {
        location["physicalLocation"] = json!({"artifactLocation": {"uri": uri(&place.file)}});
        if let Some(line) = place.line {
            location["physicalLocation"]["region"] =
                json!({"startLine": line, "startColumn": place.column.unwrap_or(1)});
        }
    }
    json!({
        "ruleId": finding.rule.name,
        "ruleIndex": RULES.iter().position(|rule| rule.name == finding.rule.name),
        "level": finding.severity.to_string(),
        "message": message(&paragraph(finding)),
        "locations": [location],
        "partialFingerprints": {"caulk/v1": fingerprint},
    })
}

/// Brackets would make a link, braces a placeholder, and viewers render the rest as HTML.
fn message(text: &str) -> Value {
    let escaped = text
        .replace('\\', "\\\\")
        .replace('[', "\\[")
        .replace(']', "\\]")
        .replace('{', "{{")
        .replace('}', "}}")
        .replace('<', "‹")
        .replace('>', "›");
    json!({"text": escaped})
}

fn uri(file: &str) -> String {
    let segments = file.split(['/', std::path::MAIN_SEPARATOR]);
    let escaped: Vec<_> = segments
        .map(|segment| {
            form_urlencoded::byte_serialize(segment.as_bytes())
                .collect::<String>()
                .replace('+', "%20")
        })
        .collect();
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", escaped.join("/"))
}
