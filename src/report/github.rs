//! GitHub Actions annotations, one workflow command per line.

use super::Style;
use super::groups::{self, FindingGroup};
use super::text::printable;
use super::wording::paragraph;
use crate::judge::Report;
use crate::rules::Severity;

pub fn format(report: &Report, style: Style) -> String {
    let mut text = String::new();
    for fault in groups::by_object(report.unfixed()) {
        if fault.first.severity >= style.least_shown {
            text += &annotation(&fault);
        }
    }
    for error in &report.errors {
        text += &format!("::error title=caulk::{}\n", escape(&printable(error)));
    }
    text
}

fn annotation(fault: &FindingGroup) -> String {
    let finding = fault.first;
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
    let text = escape(&paragraph(fault));
    format!("::{level} {properties}title={}::{text}\n", finding.rule)
}

/// Line breaks are gone already.
fn escape(text: &str) -> String {
    text.replace('%', "%25")
}
