//! Trust chains as a terminal tree or a Mermaid flowchart.

use std::collections::HashMap;
use std::fmt::Write;

use anstyle::AnsiColor;

use super::PointSummary;
use super::text::{paint, printable};
use crate::analysis::Link;

fn fault_list(link: &Link) -> Option<String> {
    if link.faults.is_empty() {
        return None;
    }
    Some(link.faults.iter().copied().collect::<Vec<_>>().join(", "))
}

/// Each distinct chain, with a note of the webhooks that share it.
fn distinct(points: &[PointSummary]) -> impl Iterator<Item = (&[Link], String)> {
    points
        .chunk_by(|a, b| a.chain == b.chain)
        .filter_map(|alike| {
            let webhooks = match alike {
                [only] => only
                    .webhook
                    .as_ref()
                    .map(|webhook| format!(" ({webhook})"))
                    .unwrap_or_default(),
                several => format!(" ({} webhooks)", several.len()),
            };
            Some((&alike[0].chain.as_ref()?.links[..], webhooks))
        })
}

pub fn tree(points: &[PointSummary], color: bool) -> String {
    let draw = |(links, webhooks): (&[Link], String)| {
        let mut text = String::new();
        for (depth, link) in links.iter().enumerate() {
            let (branch, suffix) = if depth == 0 {
                (String::new(), webhooks.as_str())
            } else {
                (format!("{}└─ ", "   ".repeat(depth - 1)), "")
            };
            let _ = writeln!(
                text,
                "{branch}{}",
                printable(&format!("{}{suffix}", link.label))
            );
            if let Some(faults) = fault_list(link) {
                let _ = writeln!(
                    text,
                    "{}{}",
                    "   ".repeat(depth),
                    paint(&format!("✗ broken: {faults}"), AnsiColor::Red, color)
                );
            }
        }
        text
    };
    let trees: Vec<_> = distinct(points).map(draw).collect();
    if trees.is_empty() {
        "No trust points.\n".into()
    } else {
        trees.join("\n")
    }
}

pub fn mermaid(points: &[PointSummary]) -> String {
    let mut text = String::from("flowchart LR\n");
    // A link is shared only between chains that agree from there to the CA.
    let mut nodes = HashMap::<(&[Link], String), usize>::new();
    for (links, webhooks) in distinct(points) {
        let mut from = None;
        for (depth, link) in links.iter().enumerate() {
            let backend = if depth == 0 {
                webhooks.clone()
            } else {
                links[1].label.clone()
            };
            let next = nodes.len();
            let node = *nodes.entry((&links[depth..], backend)).or_insert(next);
            let faults = fault_list(link);
            if node == next {
                let label = format!("{}{}", link.label, if depth == 0 { &webhooks } else { "" });
                let root_faults = faults
                    .as_ref()
                    .filter(|_| depth == 0)
                    .map(|faults| format!(": {faults}"))
                    .unwrap_or_default();
                let _ = writeln!(
                    text,
                    "  n{node}[\"{}{root_faults}\"]{}",
                    escape(&label),
                    if faults.is_some() { ":::broken" } else { "" }
                );
            }
            let _ = match (from, faults) {
                (Some(from), Some(faults)) => {
                    writeln!(text, "  n{from} -. \"{faults}\" .-x n{node}")
                }
                (Some(from), None) => writeln!(text, "  n{from} --> n{node}"),
                (None, _) => Ok(()),
            };
            if node != next {
                break;
            }
            from = Some(node);
        }
    }
    text + "  classDef broken stroke:#d00,stroke-width:2px\n"
}

/// Mermaid reads HTML and Markdown inside a label, so all but plain characters become entities.
fn escape(label: &str) -> String {
    let character = |character: char| match character {
        _ if character.is_ascii_alphanumeric() || " -./=,:()".contains(character) => {
            character.to_string()
        }
        _ => format!("#{};", u32::from(character)),
    };
    printable(label).chars().map(character).collect()
}
