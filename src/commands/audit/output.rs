//! What `caulk audit` prints.

use std::collections::BTreeSet;

use serde::Serialize;

use super::auditor::{Rollback, Row};
use crate::commands::plan::output::{JsonReason, painted, sentence};
use crate::judge::Verdict;
use crate::report::Style;
use crate::report::markdown::block;
use crate::report::text::{self, count, printable};
use crate::rules::Severity;

const HEADINGS: [&str; 5] = [
    "NAMESPACE",
    "RELEASE",
    "REVISION",
    "CAULK",
    "SAFE ROLLBACKS",
];
const MOST_NOTES: usize = 12;

/// A table of the releases, and a paragraph for each one that needs attention.
pub fn human(rows: &[Row], style: Style) -> String {
    if rows.is_empty() {
        return "No releases. -A looks in every namespace.\n".to_owned();
    }
    let table: Vec<_> = rows.iter().map(cells).collect();
    let mut widths = HEADINGS.map(str::len);
    for cells in &table {
        for (width, cell) in widths.iter_mut().zip(cells) {
            *width = cell.chars().count().max(*width);
        }
    }
    let mut text = padded(&HEADINGS, widths) + "PLAIN UPGRADE\n";
    for (row, cells) in rows.iter().zip(&table) {
        let mut verdict = painted(row.plain_upgrade.verdict(), 0, style);
        verdict.extend(
            row.with_caulk
                .iter()
                .map(|it| format!("; with caulk, {}", painted(it.verdict(), 0, style))),
        );
        text += &format!("{}{verdict}\n", padded(cells, widths));
    }
    for row in rows.iter().filter(|row| !row.advice.is_empty()) {
        text += &paragraph(row);
    }
    let notes = notices(rows);
    text += "\n";
    for note in notes.iter().take(MOST_NOTES) {
        text += &format!("note: {}\n", printable(note));
    }
    if notes.len() > MOST_NOTES {
        let more = notes.len() - MOST_NOTES;
        text += &format!("note: and {more} more; --format json lists them\n");
    }
    text + &totals(rows)
}

fn cells(row: &Row) -> [String; 5] {
    let mut safe = Vec::new();
    for Rollback {
        revision, forecast, ..
    } in &row.rollbacks
    {
        if forecast.verdict() == Verdict::Safe && Some(*revision) != row.revision {
            safe.push(*revision);
        }
    }
    let used_caulk = match row.used_caulk {
        Some(true) => "yes",
        Some(false) => "no",
        None => "-",
    };
    [
        printable(&row.release.namespace),
        printable(&row.release.name),
        row.revision.map_or("-".into(), |it| it.to_string()),
        used_caulk.to_owned(),
        match row.rollbacks.len() {
            0 | 1 => "-".to_owned(),
            _ if safe.is_empty() => "none".to_owned(),
            _ => ranges(&safe),
        },
    ]
}

/// As in `1-3, 5`.
fn ranges(revisions: &[u64]) -> String {
    let runs = revisions.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(", ")
}

fn padded(cells: &[impl AsRef<str>; 5], widths: [usize; 5]) -> String {
    let mut line = String::new();
    for (cell, width) in cells.iter().zip(widths) {
        line += &format!("{:width$}  ", cell.as_ref());
    }
    line
}

/// The worst reason against an upgrade, and against the latest rollback that is not safe.
fn paragraph(row: &Row) -> String {
    let mut lines = vec![format!("{}/{}", row.release.namespace, row.release.name)];
    if let Some(reason) = row.as_deployed().reasons().first() {
        lines.push(format!("  upgrade: {}", sentence(reason)));
    }
    for Rollback {
        revision, forecast, ..
    } in row.rollbacks.iter().rev().skip(1)
    {
        if let Some(reason) = forecast.reasons().first() {
            lines.push(format!("  rollback to {revision}: {}", sentence(reason)));
            break;
        }
    }
    lines.push(format!("  {}", row.advice));
    let lines: Vec<_> = lines.iter().map(|line| printable(line)).collect();
    format!("\n{}\n", lines.join("\n"))
}

fn totals(rows: &[Row]) -> String {
    let (mut at_risk, mut unknown) = (0, 0);
    for row in rows {
        match row.as_deployed().verdict() {
            Verdict::Safe => {}
            Verdict::Unknown => unknown += 1,
            Verdict::Breaks | Verdict::Refused => at_risk += 1,
        }
    }
    let releases = count(rows.len(), "release");
    format!("{releases}: {at_risk} at risk, {unknown} unknown.\n")
}

fn notices(rows: &[Row]) -> BTreeSet<&String> {
    rows.iter().flat_map(|row| &row.blind_spots).collect()
}

/// The same text as a comment on a pull request, with the totals above it.
pub fn markdown(rows: &[Row]) -> String {
    let style = Style {
        color: false,
        width: None,
        least_shown: Severity::Warning,
    };
    format!(
        "### caulk audit\n\n{}\n{}",
        totals(rows),
        block("text", &human(rows, style))
    )
}

/// The JSON report.
pub fn json(rows: &[Row]) -> String {
    text::json(&Json {
        version: 1,
        releases: rows.iter().map(JsonRelease::of).collect(),
        notices: notices(rows),
    })
}

#[derive(Serialize)]
struct Json<'a> {
    version: u32,
    releases: Vec<JsonRelease<'a>>,
    notices: BTreeSet<&'a String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonRelease<'a> {
    name: &'a str,
    namespace: &'a str,
    revision: Option<u64>,
    plain_upgrade: String,
    as_deployed: String,
    reasons: Vec<JsonReason<'a>>,
    last_upgrade_used_caulk: Option<bool>,
    rollback: Vec<JsonRollback<'a>>,
    advice: &'a str,
}

#[derive(Serialize)]
struct JsonRollback<'a> {
    revision: u64,
    status: &'a str,
    verdict: String,
    reasons: Vec<JsonReason<'a>>,
}

impl<'a> JsonRelease<'a> {
    fn of(row: &'a Row) -> Self {
        let rollback = row.rollbacks.iter().map(|it| JsonRollback {
            revision: it.revision,
            status: &it.status,
            verdict: it.forecast.verdict().to_string(),
            reasons: JsonReason::all(&it.forecast),
        });
        Self {
            name: &row.release.name,
            namespace: &row.release.namespace,
            revision: row.revision,
            plain_upgrade: row.plain_upgrade.verdict().to_string(),
            as_deployed: row.as_deployed().verdict().to_string(),
            reasons: JsonReason::all(&row.plain_upgrade),
            last_upgrade_used_caulk: row.used_caulk,
            rollback: rollback.collect(),
            advice: &row.advice,
        }
    }
}
