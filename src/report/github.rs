//! GitHub Actions annotations, one workflow command per line.

use std::fmt::Write;

use super::text::printable;
use super::{Report, paragraph};
use crate::rules::Severity;

pub fn format(report: &Report) -> String {
    let mut text = String::new();
    for finding in report.unfixed() {
        let level = match finding.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "notice",
        };
        let mut properties = Vec::new();
        if let Some(location) = &finding.location {
            properties.push(format!(
                "file={}",
                escape(&printable(&location.file))
                    .replace(':', "%3A")
                    .replace(',', "%2C")
            ));
            properties.extend(location.line.map(|line| format!("line={line}")));
            properties.extend(location.column.map(|column| format!("col={column}")));
        }
        properties.push(format!("title={}", finding.rule));
        let _ = writeln!(
            text,
            "::{level} {}::{}",
            properties.join(","),
            escape(&paragraph(finding))
        );
    }
    for error in &report.errors {
        let _ = writeln!(text, "::error title=caulk::{}", escape(&printable(error)));
    }
    text
}

/// Line breaks are gone already.
fn escape(text: &str) -> String {
    text.replace('%', "%25")
}
