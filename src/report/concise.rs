//! One line for each finding, in the form that editors can jump to.

use super::groups::{self, FindingGroup};
use super::text::{paint_severity, printable};
use super::wording::{and_others, helm_flags, place, subject, totals};
use super::{Style, table};
use crate::judge::Report;

/// The report with one line for each finding, then the totals.
pub fn format(report: &Report, style: Style) -> String {
    let mut text = table::format(&report.trust_points, style);
    let groups = groups::by_object(report.unfixed());
    for group in &groups {
        if group.first.severity >= style.least_shown {
            text += &line(group, style.color);
        }
    }
    for change in &report.changes {
        text += &format!("fixed: {}\n", printable(change));
    }
    for notice in &report.notices {
        text += &format!("note: {}\n", printable(notice));
    }
    text + &totals(report, &groups, style.least_shown) + "\n"
}

fn line(group: &FindingGroup, color: bool) -> String {
    let finding = group.first;
    let mut start = String::new();
    if let Some(location) = &finding.location {
        start += &place(location);
        if let Some(column) = location.column {
            start += &format!(":{column}");
        }
        start += ": ";
    }
    let mut words = finding.message.clone();
    if finding.object.is_some() {
        words = format!("{}{}: {words}", subject(finding), and_others(group));
    }
    if let Some(flags) = helm_flags(finding) {
        words += &format!(" (with {flags})");
    }
    format!(
        "{}{}[{}] {}\n",
        printable(&start),
        paint_severity(finding.severity, color),
        finding.rule,
        printable(&words)
    )
}
