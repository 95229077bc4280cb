//! GitHub Actions annotations, one workflow command per line.

use super::Style;
use super::groups::{self, FindingGroup};
use super::text::printable;
use super::wording::paragraph;
use crate::judge::Report;
use crate::rules::Severity;

/// An annotation for each finding and each error.
pub fn format(report: &Report, style: Style) -> String {
    let mut text = String::new();
    for group in groups::by_object(report.unfixed()) {
        if group.first.severity >= style.least_shown {
            text += &annotation(&group);
        }
    }
    for error in &report.errors {
        text += &format!("::error title=caulk::{}\n", escape(&printable(error)));
    }
    text
}

fn annotation(group: &FindingGroup) -> String {
    let finding = group.first;
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let mut properties = String::new();
    if let Some(location) = &finding.location {
        let file = escape(&printable(&location.file));
        properties += &format!("file={},", file.replace(':', "%3A").replace(',', "%2C"));
        if let Some(line) = location.line {
            properties += &format!("line={line},");
        }
        if let Some(column) = location.column {
            properties += &format!("col={column},");
        }
    }
    let text = escape(&paragraph(group));
    format!("::{level} {properties}title={}::{text}\n", finding.rule)
}

/// Escapes a workflow command's text, from which `printable` has removed line breaks.
fn escape(text: &str) -> String {
    text.replace('%', "%25")
}
