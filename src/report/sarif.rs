//! SARIF 2.1.0.

use serde_json::{Value, json};

use super::fingerprint::fingerprinted;
use super::groups::FindingGroup;
use super::text::printable;
use super::wording::{paragraph, subject};
use crate::judge::Report;
use crate::rules::{Finding, RULES, Rule};

/// The SARIF log: one run, with every rule and a result for each finding.
pub fn log(report: &Report) -> Value {
    let rules: Vec<_> = RULES.iter().copied().map(descriptor).collect();
    let mut notifications = Vec::new();
    for error in &report.errors {
        notifications.push(json!({"level": "error", "message": message(&printable(error))}));
    }
    let results: Vec<_> = fingerprinted(report).iter().map(result).collect();
    let driver = json!({"name": "caulk", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": driver},
            "invocations": [{
                "executionSuccessful": report.errors.is_empty(),
                "toolExecutionNotifications": notifications,
            }],
            "columnKind": "unicodeCodePoints",
            "results": results,
        }],
    })
}

fn descriptor(rule: &Rule) -> Value {
    json!({
        "id": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.summary},
        "help": {"text": rule.explanation, "markdown": rule.explanation},
        "defaultConfiguration": {"level": rule.level.to_string()},
    })
}

fn result((group, fingerprint): &(FindingGroup, String)) -> Value {
    let finding = group.first;
    let mut result = json!({
        "ruleId": finding.rule.name,
        "ruleIndex": RULES.iter().position(|rule| rule.name == finding.rule.name),
        "level": finding.severity.to_string(),
        "message": message(&paragraph(group)),
        "locations": [location(finding)],
        "partialFingerprints": {"caulk/v1": fingerprint},
    });
    let mut related = Vec::new();
    for (id, other) in group.others.iter().enumerate() {
        let mut location = location(other);
        location["id"] = id.into();
        related.push(location);
    }
    if !related.is_empty() {
        result["relatedLocations"] = related.into();
    }
    result
}

fn location(finding: &Finding) -> Value {
    let name = printable(&subject(finding));
    let mut location =
        json!({"logicalLocations": [{"fullyQualifiedName": name, "kind": "resource"}]});
    if let Some(place) = &finding.location {
        location["physicalLocation"] = json!({"artifactLocation": {"uri": uri(&place.file)}});
        if let Some(line) = place.line {
            location["physicalLocation"]["region"] =
                json!({"startLine": line, "startColumn": place.column.unwrap_or(1)});
        }
    }
    location
}

/// An escaped message: brackets would make a link, braces a placeholder, and `<` an HTML tag.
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
    let mut escaped = Vec::new();
    for segment in file.split(['/', std::path::MAIN_SEPARATOR]) {
        let encoded: String = form_urlencoded::byte_serialize(segment.as_bytes()).collect();
        escaped.push(encoded.replace('+', "%20"));
    }
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", escaped.join("/"))
}
