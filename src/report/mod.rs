//! Formats what the analysis found: one file per format.

pub mod chains;
pub mod diff;
mod github;
mod gitlab;
pub mod gitops;
mod human;
mod json;
mod junit;
pub mod reference;
mod sarif;
pub mod summary;
mod table;
pub mod text;

use std::collections::HashMap;

use crate::analysis::{PointSummary, Report};
use crate::pki::sha256_hex;
use crate::rules::{Finding, Location};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Human,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// GitHub Actions annotations
    Github,
    /// GitLab Code Quality
    Gitlab,
    Junit,
}

#[derive(Debug, Clone, Copy)]
pub struct Style {
    pub color: bool,
    /// `None` when the output is not a terminal.
    pub width: Option<usize>,
}

pub fn format(report: &Report, format: Format, style: Style) -> String {
    match format {
        Format::Human => human::format(report, style),
        Format::Json => text::json(&json::Report::from(report)),
        Format::Sarif => text::json(&sarif::log(report)),
        Format::Github => github::format(report),
        Format::Gitlab => text::json(&gitlab::issues(report)),
        Format::Junit => junit::format(report),
    }
}

/// The unfixed findings, each with a unique fingerprint that survives moved lines.
fn fingerprinted(report: &Report) -> impl Iterator<Item = (&Finding, String)> {
    let mut seen = HashMap::<String, usize>::new();
    report.unfixed().map(move |finding| {
        let file = finding
            .location
            .as_ref()
            .map_or("", |location| &location.file);
        let namespace = finding
            .object
            .as_ref()
            .and_then(|object| object.namespace.as_deref())
            .unwrap_or_default();
        let identity = format!(
            "{}\n{file}\n{namespace}\n{}\n{}",
            finding.rule,
            subject(finding),
            finding.path.without_indices()
        );
        let count = seen.entry(identity.clone()).or_default();
        *count += 1;
        (
            finding,
            sha256_hex(format!("{identity}\n{count}").as_bytes()),
        )
    })
}

/// The object of a finding, and the webhook within it.
fn subject(finding: &Finding) -> String {
    match (&finding.object, &finding.webhook) {
        (Some(object), Some(webhook)) => format!("{object} ({webhook})"),
        (Some(object), None) => object.to_string(),
        (None, _) => finding
            .location
            .as_ref()
            .map(|location| location.file.clone())
            .unwrap_or_default(),
    }
}

/// `FILE:LINE`, or the file alone.
fn place(location: &Location) -> String {
    location.line.map_or(location.file.clone(), |line| {
        format!("{}:{line}", location.file)
    })
}

/// A finding as one paragraph, for formats that have room for no more.
fn paragraph(finding: &Finding) -> String {
    let values = finding
        .location
        .as_ref()
        .and_then(|location| location.values.as_ref());
    let values = values
        .map(|values| format!(" The value comes from {} in {}.", values.key, values.file))
        .unwrap_or_default();
    text::printable(&format!(
        "{}: {}.{values} {}",
        subject(finding),
        finding.message,
        finding.help
    ))
}

/// Findings that have one cause: the gravest first, and then in the order of their first appearance.
fn grouped<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<Vec<&'a Finding>> {
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    let mut by_cause = HashMap::new();
    for finding in findings {
        let index = *by_cause
            .entry((
                finding.rule.name,
                finding.severity,
                finding.fixed,
                &finding.message,
                &finding.help,
            ))
            .or_insert(groups.len());
        if index == groups.len() {
            groups.push(Vec::new());
        }
        groups[index].push(finding);
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group[0].severity));
    groups
}
