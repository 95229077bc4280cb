//! Trust chains as a terminal tree or a Mermaid flowchart.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use anstyle::AnsiColor;

use super::PointSummary;
use super::text::{paint, printable};
use crate::rules::{self, Finding, Severity};
use crate::trust::{Address, TrustPoint};

/// From the trust point to the CA, leaving out what is not known.
#[derive(Clone, PartialEq, Eq)]
pub struct Chain(Vec<Link>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Link {
    label: String,
    /// The rules that report an error here.
    faults: BTreeSet<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Point,
    Service,
    Workload,
    Secret,
    Certificate,
    Authority,
}

fn part_at_fault(rule: &str) -> Part {
    let is_any = |rules: &[&rules::Rule]| rules.iter().any(|listed| listed.name == rule);
    if is_any(&[&rules::webhook_deadlock::RULE, &rules::removed_api_version::RULE]) {
        Part::Point
    } else if is_any(&[&rules::missing_service::RULE]) {
        Part::Service
    } else if is_any(&[&rules::missing_tls_secret::RULE]) {
        Part::Secret
    } else if is_any(&[&rules::cert_name_mismatch::RULE, &rules::cert_expired::RULE, &rules::cert_unusable::RULE]) {
        Part::Certificate
    } else {
        Part::Authority
    }
}

impl Chain {
    pub(super) fn of(point: &TrustPoint, findings: &[&Finding]) -> Self {
        let backend = &point.backend;
        let address = match backend.address {
            Address::Service { .. } if backend.service.found().is_none() => {
                format!("Service {} (not found)", backend.address)
            }
            Address::Service { .. } => format!("Service {}", backend.address),
            other => other.to_string(),
        };
        let secret = point
            .serving()
            .map(|serving| serving.place())
            .or_else(|| backend.outside_source().map(|source| format!("{source} (not seen)")));
        let served = point.observations().first().map(|observation| &observation.chain[0]);
        let authority = match point.bundle.intended.first() {
            Some(first) => format!("CA {} in the bundle, until {}", first.subject, first.not_after.strftime("%F")),
            None => format!("bundle {}", point.bundle.state.name()),
        };
        let parts = [
            (Part::Point, Some(point.site.object.to_string()), ""),
            (Part::Service, Some(address), ""),
            (Part::Workload, backend.workloads.first().map(|workload| workload.object.to_string()), ""),
            (Part::Secret, secret, "Secret (not found)"),
            (
                Part::Certificate,
                served.map(|leaf| format!("certificate {}, until {}", leaf.subject, leaf.not_after.strftime("%F"))),
                "certificate",
            ),
            (Part::Authority, Some(format!("{authority} (source: {})", point.source)), ""),
        ];
        let link = |(part, label, fallback): (Part, Option<String>, &str)| {
            let errors =
                findings.iter().filter(|finding| finding.severity == Severity::Error).map(|finding| finding.rule);
            let faults: BTreeSet<_> = errors.filter(|rule| part_at_fault(rule) == part).collect();
            Some(Link { label: label.or_else(|| (!faults.is_empty()).then(|| fallback.to_owned()))?, faults })
        };
        Self(parts.into_iter().filter_map(link).collect())
    }
}

impl Link {
    fn fault_list(&self) -> Option<String> {
        (!self.faults.is_empty()).then(|| self.faults.iter().copied().collect::<Vec<_>>().join(", "))
    }
}

/// Each distinct chain, with a note of the webhooks that share it.
fn distinct(points: &[PointSummary]) -> impl Iterator<Item = (&[Link], String)> {
    points.chunk_by(|a, b| a.chain == b.chain).filter_map(|alike| {
        let webhooks = match alike {
            [only] => only.webhook.as_ref().map(|webhook| format!(" ({webhook})")).unwrap_or_default(),
            several => format!(" ({} webhooks)", several.len()),
        };
        Some((&alike[0].chain.as_ref()?.0[..], webhooks))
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
            let _ = writeln!(text, "{branch}{}", printable(&format!("{}{suffix}", link.label)));
            if let Some(faults) = link.fault_list() {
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
    if trees.is_empty() { "No trust points.\n".into() } else { trees.join("\n") }
}

pub fn mermaid(points: &[PointSummary]) -> String {
    let mut text = String::from("flowchart LR\n");
    // A link is shared only between chains that agree from there to the CA.
    let mut nodes = HashMap::<(&[Link], String), usize>::new();
    for (links, webhooks) in distinct(points) {
        let mut from = None;
        for (depth, link) in links.iter().enumerate() {
            let backend = if depth == 0 { webhooks.clone() } else { links[1].label.clone() };
            let next = nodes.len();
            let node = *nodes.entry((&links[depth..], backend)).or_insert(next);
            let faults = link.fault_list();
            if node == next {
                let label = format!("{}{}", link.label, if depth == 0 { &webhooks } else { "" });
                let root_faults =
                    faults.as_ref().filter(|_| depth == 0).map(|faults| format!(": {faults}")).unwrap_or_default();
                let _ = writeln!(
                    text,
                    "  n{node}[\"{}{root_faults}\"]{}",
                    escape(&label),
                    if faults.is_some() { ":::broken" } else { "" }
                );
            }
            let _ = match (from, faults) {
                (Some(from), Some(faults)) => writeln!(text, "  n{from} -. \"{faults}\" .-x n{node}"),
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
        _ if character.is_ascii_alphanumeric() || " -./=,:()".contains(character) => character.to_string(),
        _ => format!("#{};", u32::from(character)),
    };
    printable(label).chars().map(character).collect()
}
