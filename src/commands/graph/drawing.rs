//! Trust chains as a terminal tree or a Mermaid flowchart.

use std::collections::HashMap;

use anstyle::AnsiColor;

use crate::judge::{Link, PointSummary};
use crate::report::text::{paint, printable};

fn fault_list(link: &Link) -> Option<String> {
    if link.faults.is_empty() {
        return None;
    }
    Some(link.faults.iter().copied().collect::<Vec<_>>().join(", "))
}

/// The links of each distinct chain, with a note of the webhooks that share it.
fn distinct(points: &[PointSummary]) -> Vec<(&[Link], String)> {
    let mut chains = Vec::new();
    for alike in points.chunk_by(|a, b| a.chain == b.chain) {
        let Some(chain) = &alike[0].chain else {
            continue;
        };
        let webhooks = match (alike.len(), &alike[0].webhook) {
            (1, Some(webhook)) => format!(" ({webhook})"),
            (1, None) => String::new(),
            (several, _) => format!(" ({several} webhooks)"),
        };
        chains.push((&chain.links[..], webhooks));
    }
    chains
}

/// Draws each distinct chain as an indented tree.
pub fn tree(points: &[PointSummary], color: bool) -> String {
    let mut trees = Vec::new();
    for (links, webhooks) in distinct(points) {
        trees.push(branches(links, &webhooks, color));
    }
    if trees.is_empty() {
        return "No webhooks or APIServices.\n".into();
    }
    trees.join("\n")
}

fn branches(links: &[Link], webhooks: &str, color: bool) -> String {
    let mut text = String::new();
    for (depth, link) in links.iter().enumerate() {
        if depth == 0 {
            text += &printable(&format!("{}{webhooks}", link.label));
        } else {
            text += &format!("{}└─ {}", "   ".repeat(depth - 1), printable(&link.label));
        }
        text += "\n";
        if let Some(faults) = fault_list(link) {
            let mark = paint(&format!("✗ broken: {faults}"), AnsiColor::Red, color);
            text += &format!("{}{mark}\n", "   ".repeat(depth));
        }
    }
    text
}

/// Draws the chains as one Mermaid flowchart.
pub fn mermaid(points: &[PointSummary]) -> String {
    let mut text = String::from("flowchart LR\n");
    // A link is shared only between chains that agree from there to the CA.
    let mut nodes = HashMap::<(&[Link], String), usize>::new();
    for (links, webhooks) in distinct(points) {
        let mut from = None;
        for (depth, link) in links.iter().enumerate() {
            let owner = if depth == 0 {
                &webhooks
            } else {
                &links[1].label
            };
            let next = nodes.len();
            let node = *nodes
                .entry((&links[depth..], owner.clone()))
                .or_insert(next);
            let is_new = node == next;
            if is_new {
                text += &node_line(node, link, depth, &webhooks);
            }
            if let Some(from) = from {
                text += &edge(from, node, link);
            }
            if !is_new {
                break;
            }
            from = Some(node);
        }
    }
    text + "  classDef broken stroke:#d00,stroke-width:2px\n"
}

/// A node of the flowchart. No edge leads to the first link, so its faults go in its label.
fn node_line(node: usize, link: &Link, depth: usize, webhooks: &str) -> String {
    let is_first = depth == 0;
    let suffix = if is_first { webhooks } else { "" };
    let label = escape(&format!("{}{suffix}", link.label));
    match fault_list(link) {
        Some(faults) if is_first => format!("  n{node}[\"{label}: {faults}\"]:::broken\n"),
        Some(_) => format!("  n{node}[\"{label}\"]:::broken\n"),
        None => format!("  n{node}[\"{label}\"]\n"),
    }
}

fn edge(from: usize, to: usize, link: &Link) -> String {
    match fault_list(link) {
        Some(faults) => format!("  n{from} -. \"{faults}\" .-x n{to}\n"),
        None => format!("  n{from} --> n{to}\n"),
    }
}

/// `label` with all but plain characters as entities, since Mermaid reads HTML and Markdown in it.
fn escape(label: &str) -> String {
    let mut escaped = String::new();
    for character in printable(label).chars() {
        if character.is_ascii_alphanumeric() || " -./=,:()".contains(character) {
            escaped.push(character);
        } else {
            escaped += &format!("#{};", u32::from(character));
        }
    }
    escaped
}
