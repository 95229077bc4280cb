//! The links from a trust point to its CA, and which of them are broken.

use std::collections::BTreeSet;

use super::PointSummary;
use super::health::FindingsByPoint;
use crate::rules::{Component, Finding, Severity};
use crate::trust::{Address, TrustPoint};

/// What `caulk graph` draws for one webhook, conversion webhook or APIService.
#[derive(Clone, PartialEq, Eq)]
pub struct Chain {
    pub links: Vec<Link>,
}

/// One step of a chain, such as the Service or the certificate.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Link {
    part: Component,
    pub label: String,
    /// The rules that report an error here.
    pub faults: BTreeSet<&'static str>,
}

impl Chain {
    /// The links that are known, none of them marked as broken yet.
    pub(super) fn of(point: &TrustPoint) -> Self {
        let workload = point.backend.workloads.first();
        let labels = [
            (Component::TrustPoint, Some(point.site.object.to_string())),
            (Component::Service, Some(service_label(point))),
            (
                Component::Workload,
                workload.map(|it| it.object.to_string()),
            ),
            (Component::Secret, secret_label(point)),
            (Component::Certificate, certificate_label(point)),
            (Component::Authority, Some(authority_label(point))),
        ];
        let known = labels
            .into_iter()
            .filter_map(|(part, label)| Some(Link::new(part, label?)));
        Self {
            links: known.collect(),
        }
    }

    /// Marks a link as broken, adding it first if it was not known.
    fn mark(&mut self, part: Component, rule: &'static str) {
        let position = self.links.partition_point(|link| link.part < part);
        if self.links.get(position).is_none_or(|it| it.part != part) {
            let label = match part {
                Component::Workload => "workload (not found)",
                Component::Secret => "Secret (not found)",
                _ => "certificate",
            };
            self.links.insert(position, Link::new(part, label.into()));
        }
        self.links[position].faults.insert(rule);
    }
}

impl Link {
    fn new(part: Component, label: String) -> Self {
        Self {
            part,
            label,
            faults: BTreeSet::new(),
        }
    }
}

/// Marks each link on which a finding reports an error.
pub(super) fn mark_faults(points: &mut [PointSummary], findings: &[Finding]) {
    let findings = FindingsByPoint::new(findings);
    for point in points {
        let Some(chain) = &mut point.chain else {
            continue;
        };
        for finding in findings.of(&point.object, point.webhook.as_deref()) {
            if finding.severity == Severity::Error {
                chain.mark(finding.rule.component, finding.rule.name);
            }
        }
    }
}

fn service_label(point: &TrustPoint) -> String {
    let backend = &point.backend;
    match backend.address {
        Address::Service { .. } if backend.service.found().is_none() => {
            format!("Service {} (not found)", backend.address)
        }
        Address::Service { .. } => format!("Service {}", backend.address),
        other => other.to_string(),
    }
}

fn secret_label(point: &TrustPoint) -> Option<String> {
    match point.serving() {
        Some(serving) => Some(serving.place()),
        None => Some(format!("{} (not seen)", point.backend.outside_source()?)),
    }
}

fn certificate_label(point: &TrustPoint) -> Option<String> {
    let leaf = &point.observations().first()?.chain[0];
    Some(format!(
        "certificate {}, until {}",
        leaf.subject,
        leaf.not_after.strftime("%F")
    ))
}

fn authority_label(point: &TrustPoint) -> String {
    let authority = match point.bundle.intended.first() {
        Some(first) => format!(
            "CA {} in the bundle, until {}",
            first.subject,
            first.not_after.strftime("%F")
        ),
        None => format!("bundle {}", point.bundle.state.name()),
    };
    format!("{authority} (source: {})", point.source)
}
