//! Formats what the analysis found: one file per format.

mod concise;
mod fingerprint;
mod github;
mod gitlab;
mod groups;
mod human;
pub mod json;
pub mod junit;
pub mod markdown;
mod prometheus;
pub mod reference;
mod sarif;
pub mod summary;
mod table;
pub mod text;
mod wording;

use crate::judge::Report;
use crate::rules::Severity;

/// The output formats of a report.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Human,
    /// One line for each finding
    Concise,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// GitHub Actions annotations
    Github,
    /// GitLab Code Quality
    Gitlab,
    Junit,
    /// For a comment on a pull request
    Markdown,
    /// Metrics, in Prometheus's text format
    Prometheus,
}

/// How a report looks, and how much of it is shown.
#[derive(Debug, Clone, Copy)]
pub struct Style {
    pub color: bool,
    /// `None` when the output is not a terminal.
    pub width: Option<usize>,
    /// For the formats that people read. Those for tools hold every finding.
    pub least_shown: Severity,
}

/// The text of `report` in `format`.
pub fn format(report: &Report, format: Format, style: Style) -> String {
    match format {
        Format::Human => human::format(report, style),
        Format::Concise => concise::format(report, style),
        Format::Json => text::json(&json::Report::from(report)),
        Format::Sarif => text::json(&sarif::log(report)),
        Format::Github => github::format(report, style),
        Format::Gitlab => text::json(&gitlab::issues(report)),
        Format::Junit => junit::with_verdicts(report, &[]),
        Format::Markdown => markdown::format(report, style),
        Format::Prometheus => prometheus::format(report),
    }
}
