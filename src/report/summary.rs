//! The few lines that a render prints beside Helm's own output.

use super::text::printable;
use super::{Report, grouped, subject};
use crate::rules::Severity;

const MOST_LINES_OF_A_KIND: usize = 12;

/// Leaves out findings below `least`.
pub fn format(report: &Report, least: Severity) -> String {
    let groups = grouped(report.unfixed().filter(|finding| finding.severity >= least));
    let findings = groups.iter().map(|group| {
        let finding = group[0];
        let others = if group.len() > 1 {
            format!(" and {} more", group.len() - 1)
        } else {
            String::new()
        };
        let line = finding
            .location
            .as_ref()
            .filter(|_| finding.object.is_none())
            .and_then(|location| location.line);
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        let help = if finding.severity == Severity::Error {
            format!(". {}", finding.help)
        } else {
            String::new()
        };
        format!(
            "{}[{}] {}{line}{others}: {}{help}",
            finding.severity,
            finding.rule,
            subject(finding),
            finding.message
        )
    });
    let notices = report
        .notices
        .iter()
        .map(|notice| format!("note: {notice}"));
    let lines = [
        report.changes.clone(),
        findings.collect(),
        notices.collect(),
    ]
    .into_iter()
    .flat_map(shortened);
    lines
        .map(|line| format!("caulk: {}\n", printable(&line)))
        .collect()
}

fn shortened(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MOST_LINES_OF_A_KIND {
        let more = lines.split_off(MOST_LINES_OF_A_KIND).len();
        lines.push(format!("and {more} more; --report FILE lists everything"));
    }
    lines
}
