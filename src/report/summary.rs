//! The few lines that a render prints beside Helm's own output.

use super::groups::{self, FindingGroup};
use super::text::printable;
use super::wording::{and_others, subject};
use crate::judge::Report;
use crate::rules::Severity;

const MOST_LINES_OF_A_KIND: usize = 12;

/// A line for each change, finding and notice. It leaves out findings below `least`.
pub fn format(report: &Report, least: Severity) -> String {
    let groups = groups::by_cause(report.unfixed().filter(|finding| finding.severity >= least));
    let findings: Vec<_> = groups.iter().map(line).collect();
    let notices = report.notices.iter();
    let notices: Vec<_> = notices.map(|notice| format!("note: {notice}")).collect();
    [&report.changes, &findings, &notices]
        .map(|lines| shortened(lines))
        .concat()
}

fn line(group: &FindingGroup) -> String {
    let finding = group.first;
    let mut line = format!(
        "{}[{}] {}",
        finding.severity,
        finding.rule,
        subject(finding)
    );
    if finding.object.is_none()
        && let Some(location) = &finding.location
        && let Some(number) = location.line
    {
        line += &format!(":{number}");
    }
    line += &format!("{}: {}", and_others(group), finding.message);
    if finding.severity == Severity::Error {
        line += &format!(". {}", finding.help);
    }
    line
}

fn shortened(lines: &[String]) -> String {
    let mut text = String::new();
    for line in lines.iter().take(MOST_LINES_OF_A_KIND) {
        text += &format!("caulk: {}\n", printable(line));
    }
    if lines.len() > MOST_LINES_OF_A_KIND {
        let more = lines.len() - MOST_LINES_OF_A_KIND;
        text += &format!("caulk: and {more} more; --report FILE lists everything\n");
    }
    text
}
