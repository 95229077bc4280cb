//! One line for each fault, in the form that editors can jump to.

use super::groups::{self, FindingGroup};
use super::text::{paint_severity, printable};
use super::wording::{and_others, helm_flags, place, subject, totals};
use super::{Style, table};
use crate::judge::Report;

pub fn format(report: &Report, style: Style) -> String {
    let mut text = table::format(&report.trust_points, style);
    let faults = groups::by_object(report.unfixed());
    for fault in &faults {
        if fault.first.severity >= style.least_shown {
            text += &line(fault, style.color);
        }
    }
    for change in &report.changes {
        text += &format!("fixed: {}\n", printable(change));
    }
    for notice in &report.notices {
        text += &format!("note: {}\n", printable(notice));
    }
    text + &totals(report, &faults, style.least_shown) + "\n"
}

fn line(fault: &FindingGroup, color: bool) -> String {
    let finding = fault.first;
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
        words = format!("{}{}: {words}", subject(finding), and_others(fault));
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
