//! Markdown, for a comment on a pull request. Text from a chart stands only in code spans and
//! blocks, where it is no link, mention or markup.

use super::text::{printable, printable_whole};
use super::wording::{paragraph, place, totals};
use super::{Style, groups};
use crate::judge::Report;

/// Keeps a comment within what GitHub takes.
const MOST_ITEMS: usize = 40;

/// A list of the findings, and the totals.
pub fn format(report: &Report, style: Style) -> String {
    let groups = groups::by_cause(report.unfixed());
    format!(
        "### caulk\n\n{}\n{}\n",
        items(report, style),
        totals(report, &groups, style.least_shown)
    )
}

/// A list item for each finding, error, change and notice.
pub fn items(report: &Report, style: Style) -> String {
    let mut items = Vec::new();
    let shown = report
        .unfixed()
        .filter(|it| it.severity >= style.least_shown);
    for group in groups::by_cause(shown) {
        let finding = group.first;
        let place = finding
            .location
            .iter()
            .map(|it| format!(" at {}", code(&place(it))));
        let (severity, rule) = (finding.severity, finding.rule);
        items.push(format!(
            "**{severity}** {rule}{}: {}",
            String::from_iter(place),
            span(&paragraph(&group))
        ));
    }
    items.extend(
        report
            .errors
            .iter()
            .map(|it| format!("**failure**: {}", code(it))),
    );
    items.extend(
        report
            .changes
            .iter()
            .map(|it| format!("repair: {}", code(it))),
    );
    items.extend(
        report
            .notices
            .iter()
            .map(|it| format!("note: {}", code(it))),
    );
    if items.len() > MOST_ITEMS {
        let more = items.split_off(MOST_ITEMS).len();
        items.push(format!("and {more} more; `--format json` lists them"));
    }
    items.iter().map(|item| format!("- {item}\n")).collect()
}

/// `text` as a code span, on one line.
pub fn code(text: &str) -> String {
    span(&printable(text))
}

/// `text` as a block of code in `language`.
pub fn block(language: &str, text: &str) -> String {
    let fence = fence(text, 3);
    let lines = String::from_iter(text.lines().map(|line| printable_whole(line) + "\n"));
    format!("{fence}{language}\n{lines}{fence}\n")
}

fn span(printable: &str) -> String {
    let fence = fence(printable, 1);
    // Markdown drops one space at either end, which keeps a backtick there apart from the fence.
    let space = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{space}{printable}{space}{fence}")
}

/// More backticks than `text` has in a row.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max();
    "`".repeat(least.max(longest.unwrap_or(0) + 1))
}
