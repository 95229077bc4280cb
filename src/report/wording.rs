//! The phrases that several formats share.

use super::groups::FindingGroup;
use super::text::{count, printable};
use crate::judge::Report;
use crate::manifest::shell_word;
use crate::rules::{Finding, Location, Severity, ValuesLocation};

/// The object of a finding, and the webhook within it.
pub fn subject(finding: &Finding) -> String {
    match (&finding.object, &finding.webhook, &finding.location) {
        (Some(object), Some(webhook), _) => format!("{object} ({webhook})"),
        (Some(object), None, _) => object.to_string(),
        (None, _, Some(location)) => location.file.clone(),
        (None, _, None) => String::new(),
    }
}

/// ` and 2 more`, or nothing for a group with one place.
pub fn and_others(group: &FindingGroup) -> String {
    match group.others.len() {
        0 => String::new(),
        others => format!(" and {others} more"),
    }
}

/// `FILE:LINE`, or the file alone.
pub fn place(location: &Location) -> String {
    match location.line {
        Some(line) => format!("{}:{line}", location.file),
        None => location.file.clone(),
    }
}

/// The key in a values file that the faulty value comes from, if it is known.
pub fn values_key(finding: &Finding) -> Option<&ValuesLocation> {
    finding.location.as_ref()?.values.as_ref()
}

/// The flags and the installation that render the finding. `None` when the defaults do.
pub fn helm_flags(finding: &Finding) -> Option<String> {
    let rendered_with = finding.rendered_with.as_ref()?;
    let mut flags = Vec::new();
    for file in &rendered_with.values {
        flags.push(format!("-f {}", shell_word(file)));
    }
    for setting in &rendered_with.set {
        flags.push(format!("--set {}", shell_word(setting)));
    }
    if let Some(file) = &rendered_with.installed_by {
        let joiner = if flags.is_empty() { "" } else { "and " };
        flags.push(format!("{joiner}the values in {}", shell_word(file)));
    }
    (!flags.is_empty()).then(|| flags.join(" "))
}

/// A group as one paragraph, for formats that have room for no more.
pub fn paragraph(group: &FindingGroup) -> String {
    let finding = group.first;
    let mut text = format!(
        "{}{}: {}.",
        subject(finding),
        and_others(group),
        finding.message
    );
    if let Some(values) = values_key(finding) {
        text += &format!(" The value comes from {} in {}.", values.key, values.file);
    }
    if let Some(flags) = helm_flags(finding) {
        text += &format!(" Rendered with {flags}.");
    }
    printable(&format!("{text} {}", finding.help))
}

/// The last line of a report for people. It counts the `groups` that are hidden, too.
pub fn totals(report: &Report, groups: &[FindingGroup], least_shown: Severity) -> String {
    let (mut shown, mut hidden) = (Vec::new(), String::new());
    for severity in [Severity::Error, Severity::Warning, Severity::Note] {
        let at_level = groups.iter().filter(|at| at.first.severity == severity);
        let number = at_level.count();
        if number == 0 {
            continue;
        }
        let counted = count(number, &severity.to_string());
        if severity >= least_shown {
            shown.push(counted);
        } else {
            hidden += &format!(" --verbose shows {counted}.");
        }
    }
    let found = if !shown.is_empty() {
        shown.join(", ")
    } else if hidden.is_empty() {
        "No findings".to_owned()
    } else {
        "No errors or warnings".to_owned()
    };
    let mut totals = format!(
        "{found} in {} with {}.{hidden}",
        count(report.objects_checked, "object"),
        count(report.trust_points.len(), "CA bundle")
    );
    match report.charts {
        (0, _) | (1, 1) => {}
        (all, whole) => totals += &format!(" Checked whole: {whole} of {}.", count(all, "chart")),
    }
    let fixable = groups.iter().filter(|group| is_fixable(group)).count();
    if fixable > 0 {
        totals += &format!(" --fix can repair {fixable}.");
    }
    if !report.errors.is_empty() {
        let failures = count(report.errors.len(), "failure");
        totals += &format!(" The check is incomplete: {failures}.");
    }
    totals
}

fn is_fixable(group: &FindingGroup) -> bool {
    group.first.fixable || group.others.iter().any(|finding| finding.fixable)
}
