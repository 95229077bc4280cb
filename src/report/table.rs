//! The CA bundles of a cluster, as a table.

use anstyle::AnsiColor;

use super::Style;
use super::text::{paint, printable, wrap};
use crate::judge::{Health, LiveSummary, PointSummary};

/// The verdict follows these, and needs no padding.
const HEADINGS: [&str; 6] = [
    "CA BUNDLE",
    "BACKEND",
    "SOURCE",
    "RELEASE",
    "LAST WRITTEN",
    "EXPIRES",
];
const VERDICT_HEADING: &str = "VERDICT";
const GAP: usize = 2;
const WIDEST: usize = 100;

struct Row {
    cells: [String; 6],
    verdict: Health,
}

/// The table, or paragraphs if the terminal is too narrow. Empty unless the points are live.
pub fn format(points: &[PointSummary], style: Style) -> String {
    let mut rows = Vec::new();
    for alike in points.chunk_by(share_a_row) {
        if let Some(live) = &alike[0].live {
            rows.push(Row {
                cells: cells(alike, live),
                verdict: live.verdict,
            });
        }
    }
    if rows.is_empty() {
        return String::new();
    }
    let (mut widths, mut verdict_width) = (HEADINGS.map(str::len), VERDICT_HEADING.len());
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(&row.cells) {
            *width = cell.chars().count().max(*width);
        }
        verdict_width = verdict_width.max(row.verdict.to_string().len());
    }
    let needed = widths.iter().sum::<usize>() + verdict_width + GAP * (widths.len() + 1);

    let mut text = String::new();
    let width = style.width.unwrap_or(WIDEST).min(WIDEST);
    if width < needed {
        rows.sort_by_key(Row::backend);
        for alike in rows.chunk_by(|a, b| a.backend() == b.backend()) {
            text += &paragraph(alike, width, style.color);
        }
    } else {
        text += &format!("{}{VERDICT_HEADING}\n", padded(&HEADINGS, widths));
        for row in &rows {
            let verdict = paint(&row.verdict.to_string(), row.color(), style.color);
            text += &format!("{}{verdict}\n", padded(&row.cells, widths));
        }
    }
    text + "\n"
}

fn share_a_row(a: &PointSummary, b: &PointSummary) -> bool {
    (&a.object, &a.backend, a.source, &a.live) == (&b.object, &b.backend, b.source, &b.live)
}

fn padded(cells: &[impl AsRef<str>; 6], widths: [usize; 6]) -> String {
    let mut line = String::new();
    for (cell, width) in cells.iter().zip(widths) {
        line += &format!("{:1$}", cell.as_ref(), width + GAP);
    }
    line
}

impl Row {
    fn color(&self) -> AnsiColor {
        match self.verdict {
            Health::Healthy => AnsiColor::Green,
            Health::Broken => AnsiColor::Red,
            Health::AtRisk | Health::Insecure | Health::Unknown => AnsiColor::Yellow,
        }
    }

    /// What the rows of one paragraph share.
    fn backend(&self) -> (String, String) {
        let [_, backend, source, release, _, expires] = &self.cells;
        let facts =
            format!("backend {backend}, source {source}, release {release}, expires {expires}");
        (facts, self.verdict.to_string())
    }
}

/// One backend and a line for each of its objects, where the table would be too wide.
fn paragraph(rows: &[Row], width: usize, color: bool) -> String {
    let (mut facts, verdict) = rows[0].backend();
    for [point, _, _, _, written, _] in rows.iter().map(|it| &it.cells) {
        facts += &format!("\n{point}");
        facts.extend((written != "-").then(|| format!(", last written {written}")));
    }
    let verdict = format!("{verdict:10}");
    let indent = " ".repeat(verdict.len());
    let facts = wrap(&facts, width, &indent, &indent);
    format!(
        "{}{}\n",
        paint(&verdict, rows[0].color(), color),
        facts.trim_start()
    )
}

fn cells(points: &[PointSummary], live: &LiveSummary) -> [String; 6] {
    let first = &points[0];
    let kind = match first.object.kind.as_str() {
        "CustomResourceDefinition" => "crd".to_owned(),
        kind => kind.trim_end_matches("WebhookConfiguration").to_lowercase(),
    };
    let webhooks = match (points.len(), &first.webhook) {
        (1, Some(webhook)) => format!(" ({webhook})"),
        (1, None) => String::new(),
        (several, _) => format!(" ({several} webhooks)"),
    };
    let written = match (&live.last_writer, &live.last_written) {
        (Some(writer), Some(time)) => format!("{:.16} by {writer}", time.replace('T', " ")),
        (Some(writer), None) => format!("by {writer}"),
        (None, _) => "-".to_owned(),
    };
    [
        format!("{kind}/{}{webhooks}", first.object.name),
        first.backend.clone(),
        first.source.to_string(),
        live.release.clone().unwrap_or("-".into()) + if live.is_abandoned { " (gone)" } else { "" },
        written,
        format!("{:.10}", live.expires.as_deref().unwrap_or("-")),
    ]
    .map(|cell| printable(&cell))
}
