//! The trust points of a cluster, as a table.

use std::fmt::Write;

use anstyle::AnsiColor;

use super::text::{paint, printable, wrap};
use super::{PointSummary, Style};
use crate::analysis::{LiveSummary, Verdict};

const HEADINGS: [&str; 7] = [
    "TRUST POINT",
    "BACKEND",
    "SOURCE",
    "RELEASE",
    "LAST WRITTEN",
    "EXPIRES",
    "VERDICT",
];

/// Empty unless the points are live.
pub fn format(points: &[PointSummary], style: Style) -> String {
    let alike = points.chunk_by(|a, b| {
        (&a.object, &a.backend, a.source, &a.live) == (&b.object, &b.backend, b.source, &b.live)
    });
    let rows: Vec<_> = alike
        .filter_map(|points| {
            points[0]
                .live
                .as_ref()
                .map(|live| (cells(points, live), live.verdict))
        })
        .collect();
    if rows.is_empty() {
        return String::new();
    }
    let widths: [usize; 7] = std::array::from_fn(|column| {
        rows.iter()
            .map(|(cells, _)| cells[column].chars().count())
            .fold(HEADINGS[column].len(), usize::max)
    });
    let too_narrow = style
        .width
        .filter(|&width| widths.iter().map(|width| width + 2).sum::<usize>() > width);
    let padded = |cells: &[&str]| {
        cells
            .iter()
            .zip(widths)
            .fold(String::new(), |line, (cell, width)| {
                line + &format!("{cell:width$}  ")
            })
    };

    let mut text = if too_narrow.is_some() {
        String::new()
    } else {
        padded(&HEADINGS).trim_end().to_owned() + "\n"
    };
    for (cells, verdict) in &rows {
        let [point, backend, source, release, written, expires, word] =
            cells.each_ref().map(String::as_str);
        let color = match verdict {
            Verdict::Healthy => AnsiColor::Green,
            Verdict::Broken => AnsiColor::Red,
            Verdict::AtRisk | Verdict::Insecure | Verdict::Unknown => AnsiColor::Yellow,
        };
        let _ = match too_narrow {
            None => writeln!(
                text,
                "{}{}",
                padded(&[point, backend, source, release, written, expires]),
                paint(word, color, style.color)
            ),
            Some(width) => {
                let indent = " ".repeat(10);
                let facts = format!(
                    "{point}\nbackend {backend}, source {source}, release {release}\nlast written \
                         {written}, expires {expires}"
                );
                writeln!(
                    text,
                    "{}{}",
                    paint(&format!("{word:10}"), color, style.color),
                    wrap(&facts, width, &indent, &indent).trim_start()
                )
            }
        };
    }
    text + "\n"
}

fn cells(points: &[PointSummary], live: &LiveSummary) -> [String; 7] {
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
    let when = live
        .last_written
        .as_ref()
        .map(|time| format!("{time:.16} ").replace('T', " "))
        .unwrap_or_default();
    let or_dash = |cell: Option<String>| cell.unwrap_or("-".into());
    [
        format!("{kind}/{}{webhooks}", first.object.name),
        first.backend.clone(),
        first.source.to_string(),
        or_dash(live.release.clone()),
        or_dash(
            live.last_writer
                .as_ref()
                .map(|writer| format!("{when}by {writer}")),
        ),
        or_dash(live.expires.as_ref().map(|time| format!("{time:.10}"))),
        live.verdict.to_string(),
    ]
    .map(|cell| printable(&cell))
}
