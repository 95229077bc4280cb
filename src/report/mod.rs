//! Everything that caulk prints, one file per format.

pub mod chains;
pub mod diff;
mod github;
mod gitlab;
pub mod gitops;
mod human;
mod junit;
mod point;
pub mod reference;
mod sarif;
pub mod snippet;
pub mod summary;
mod table;
pub mod text;

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

pub use point::PointSummary;

use crate::pki::sha256_hex;
use crate::rules::{Finding, Location, Severity};

/// The version of the JSON format. Fields may be added without changing it.
const JSON_VERSION: u32 = 1;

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

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub findings: Vec<Finding>,
    pub trust_points: Vec<PointSummary>,
    /// What was changed, in words.
    pub changes: Vec<String>,
    pub notices: BTreeSet<String>,
    /// What caulk could not do.
    pub errors: Vec<String>,
    #[serde(skip)]
    pub objects_checked: usize,
}

impl Report {
    pub fn absorb(&mut self, other: Self) {
        self.findings.extend(other.findings);
        self.trust_points.extend(other.trust_points);
        self.changes.extend(other.changes);
        self.notices.extend(other.notices);
        self.errors.extend(other.errors);
        self.objects_checked += other.objects_checked;
    }

    pub fn unfixed(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !finding.fixed)
    }

    pub fn has_unfixed(&self, at_least: Severity) -> bool {
        self.unfixed().any(|finding| finding.severity >= at_least)
    }

    pub fn format(&self, format: Format, style: Style) -> String {
        #[derive(Serialize)]
        struct Versioned<'a> {
            version: u32,
            #[serde(flatten)]
            report: &'a Report,
        }
        match format {
            Format::Human => human::format(self, style),
            Format::Json => text::json(&Versioned { version: JSON_VERSION, report: self }),
            Format::Sarif => text::json(&sarif::log(self)),
            Format::Github => github::format(self),
            Format::Gitlab => text::json(&gitlab::issues(self)),
            Format::Junit => junit::format(self),
        }
    }

    /// The unfixed findings, each with a unique fingerprint that survives moved lines.
    fn fingerprinted(&self) -> impl Iterator<Item = (&Finding, String)> {
        let mut seen = HashMap::<String, usize>::new();
        self.unfixed().map(move |finding| {
            let file = finding.location.as_ref().map_or("", |location| &location.file);
            let namespace = finding.object.as_ref().and_then(|object| object.namespace.as_deref()).unwrap_or_default();
            let identity = format!(
                "{}\n{file}\n{namespace}\n{}\n{}",
                finding.rule,
                subject(finding),
                finding.path.without_indices()
            );
            let count = seen.entry(identity.clone()).or_default();
            *count += 1;
            (finding, sha256_hex(format!("{identity}\n{count}").as_bytes()))
        })
    }
}

/// The object of a finding, and the webhook within it.
fn subject(finding: &Finding) -> String {
    match (&finding.object, &finding.webhook) {
        (Some(object), Some(webhook)) => format!("{object} ({webhook})"),
        (Some(object), None) => object.to_string(),
        (None, _) => finding.location.as_ref().map(|location| location.file.clone()).unwrap_or_default(),
    }
}

/// `FILE:LINE`, or the file alone.
fn place(location: &Location) -> String {
    location.line.map_or(location.file.clone(), |line| format!("{}:{line}", location.file))
}

/// A finding as one paragraph, for formats that have room for no more.
fn paragraph(finding: &Finding) -> String {
    let values = finding.location.as_ref().and_then(|location| location.values.as_ref());
    let values =
        values.map(|values| format!(" The value comes from {} in {}.", values.key, values.file)).unwrap_or_default();
    text::printable(&format!("{}: {}.{values} {}", subject(finding), finding.message, finding.help))
}

/// Findings that have one cause: the gravest first, and then in the order of their first appearance.
fn grouped<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<Vec<&'a Finding>> {
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    let mut by_cause = HashMap::new();
    for finding in findings {
        let index = *by_cause
            .entry((finding.rule, finding.severity, finding.fixed, &finding.message, &finding.help))
            .or_insert(groups.len());
        if index == groups.len() {
            groups.push(Vec::new());
        }
        groups[index].push(finding);
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group[0].severity));
    groups
}
