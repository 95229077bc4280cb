//! What a report says about a trust point.

use std::collections::HashMap;
use std::fmt;

use jiff::Timestamp;

use super::Chain;
use crate::context::{CaSource, Mode, Probe};
use crate::helm;
use crate::manifest::ObjectName;
use crate::pki::BundleState;
use crate::rules::{Finding, Impact, Severity};
use crate::trust::{Graph, TrustPoint};

/// A webhook, conversion webhook or APIService, as a report lists it.
#[derive(Clone)]
pub struct PointSummary {
    pub object: ObjectName,
    pub webhook: Option<String>,
    pub bundle: BundleState,
    pub source: CaSource,
    pub evidence: String,
    pub backend: String,
    pub live: Option<LiveSummary>,
    pub chain: Option<Chain>,
}

/// What `doctor` adds to a summary from the cluster.
#[derive(Clone, PartialEq, Eq)]
pub struct LiveSummary {
    pub release: Option<String>,
    /// That release is gone.
    pub is_abandoned: bool,
    pub last_writer: Option<String>,
    pub last_written: Option<String>,
    pub expires: Option<String>,
    pub verdict: Health,
    /// Why a handshake showed nothing.
    pub unseen: Option<String>,
}

/// Doctor's verdict on the calls to a backend.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Healthy,
    /// Calls succeed today, and an error says what will stop them.
    AtRisk,
    Broken,
    Insecure,
    Unknown,
}

impl Health {
    pub const ALL: [Self; 5] = [
        Self::Healthy,
        Self::AtRisk,
        Self::Broken,
        Self::Insecure,
        Self::Unknown,
    ];
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Healthy => "healthy",
            Self::AtRisk => "at-risk",
            Self::Broken => "broken",
            Self::Insecure => "insecure",
            Self::Unknown => "unknown",
        })
    }
}

/// Findings, indexed by their object and webhook.
pub(super) struct FindingsByPoint<'a>(HashMap<(&'a ObjectName, Option<&'a str>), Vec<&'a Finding>>);

impl<'a> FindingsByPoint<'a> {
    /// Indexes those of `findings` that are about an object.
    pub fn new(findings: &'a [Finding]) -> Self {
        let mut index = HashMap::<_, Vec<_>>::new();
        for finding in findings {
            if let Some(object) = &finding.object {
                let key = (object, finding.webhook.as_deref());
                index.entry(key).or_default().push(finding);
            }
        }
        Self(index)
    }

    /// The findings about one webhook, and those about its whole object.
    pub fn of(&self, object: &'a ObjectName, webhook: Option<&'a str>) -> Vec<&'a Finding> {
        let mut findings = self.0.get(&(object, None)).cloned().unwrap_or_default();
        if webhook.is_some() {
            findings.extend(self.0.get(&(object, webhook)).into_iter().flatten());
        }
        findings
    }
}

impl PointSummary {
    /// Summarises each trust point. `findings` include those that the configuration silences, which
    /// must not make a failing chain look healthy.
    pub(super) fn all(graph: &Graph, findings: &[Finding], with_chains: bool) -> Vec<Self> {
        let findings = FindingsByPoint::new(findings);
        let mut summaries = Vec::new();
        for point in &graph.points {
            let (object, webhook) = (point.site.object.full_name(), point.site.webhook_name());
            let live = match graph.context.mode {
                Mode::Cluster(probe) => {
                    let findings = findings.of(&object, webhook);
                    Some(LiveSummary::of(point, probe, &findings, graph.context.now))
                }
                Mode::Manifests | Mode::Forecast => None,
            };
            summaries.push(Self {
                object,
                webhook: webhook.map(str::to_owned),
                bundle: point.bundle.state,
                source: point.source,
                evidence: point.evidence.clone(),
                backend: point.backend.address.to_string(),
                live,
                chain: with_chains.then(|| Chain::of(point)),
            });
        }
        summaries
    }
}

impl LiveSummary {
    fn of(point: &TrustPoint, probe: Probe, findings: &[&Finding], now: Timestamp) -> Self {
        let manager = point
            .live_bundle()
            .and_then(|live| live.field.last_manager());
        let unseen = why_unseen(point, probe);
        Self {
            release: helm::release_of(point.site.object)
                .map(|(namespace, name)| format!("{namespace}/{name}")),
            is_abandoned: point.abandoned_by().is_some(),
            last_writer: manager.map(|manager| manager.name.to_owned()),
            last_written: manager.and_then(|manager| manager.time).map(str::to_owned),
            expires: first_expiry(point, now).map(|time| time.to_string()),
            verdict: verdict(point, findings, unseen.is_some()),
            unseen,
        }
    }
}

/// When the first certificate in use ends; with none seen, when the bundle does.
fn first_expiry(point: &TrustPoint, now: Timestamp) -> Option<Timestamp> {
    let mut ends = Vec::new();
    for observation in point.decisive_observations() {
        let first = point.first_to_end(observation, now);
        ends.push(first.as_ref().unwrap_or(&observation.chain[0]).not_after);
    }
    let of_bundle = point.bundle.certificates.iter().map(|it| it.not_after);
    ends.into_iter().min().or(of_bundle.max())
}

fn why_unseen(point: &TrustPoint, probe: Probe) -> Option<String> {
    let backend = &point.backend;
    if probe == Probe::None || !point.is_called() || backend.service.found().is_none() {
        return None;
    }
    let replicas = backend.replicas();
    let has_answer = replicas.iter().any(|replica| replica.chain().is_some());
    for replica in &replicas {
        // A pod that is still starting gets no calls.
        let is_idle = has_answer && replica.pod.is_some_and(|pod| !backend.takes_calls(pod));
        if let Some(reason) = replica.failure()
            && !is_idle
            && !backend.turns_calls_away(replica)
        {
            return Some(format!("{}: {reason}", replica.name));
        }
    }
    if replicas.is_empty() {
        return Some("there was no pod or address to try".into());
    }
    None
}

fn verdict(point: &TrustPoint, findings: &[&Finding], is_partly_unseen: bool) -> Health {
    let errors = findings.iter().filter(|it| it.severity == Severity::Error);
    let impacts: Vec<_> = errors.map(|error| error.rule.impact).collect();
    let is_called = point.is_called();
    if is_called && (impacts.contains(&Impact::Now) || is_seen_to_fail(point)) {
        Health::Broken
    } else if point.site.is_insecure() {
        Health::Insecure
    } else if is_called && (is_partly_unseen || point.decisive_observations().is_empty()) {
        Health::Unknown
    } else if impacts.is_empty() {
        Health::Healthy
    } else {
        Health::AtRisk
    }
}

/// Whether a handshake or Secret shows a failure, even if an annotation silences the findings.
fn is_seen_to_fail(point: &TrustPoint) -> bool {
    let backend = &point.backend;
    let mut observations = point.decisive_observations().iter();
    let mut replicas = backend.replicas().into_iter();
    observations.any(|it| it.verdict.is_err() || !it.chain[0].covers(&backend.host))
        || replicas.any(|replica| backend.turns_calls_away(&replica))
}
