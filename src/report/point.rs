//! What a report says about a trust point.

use std::collections::HashMap;

use serde::Serialize;

use super::chains::Chain;
use crate::helm;
use crate::manifest::ObjectName;
use crate::rules::{Finding, Severity, hardcoded_ca_bundle, webhook_deadlock};
use crate::trust::{Graph, Probe, Source, Subject, TrustPoint};

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PointSummary {
    pub object: ObjectName,
    pub webhook: Option<String>,
    pub bundle: &'static str,
    pub source: Source,
    pub evidence: String,
    pub backend: String,
    #[serde(flatten)]
    pub live: Option<LiveSummary>,
    #[serde(skip)]
    pub chain: Option<Chain>,
}

#[derive(Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LiveSummary {
    pub release: Option<String>,
    pub last_writer: Option<String>,
    pub last_written: Option<String>,
    pub expires: Option<String>,
    pub verdict: Verdict,
    /// Why a handshake showed nothing.
    pub unseen: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Healthy,
    /// Calls succeed today, and an error says what will stop them.
    AtRisk,
    Broken,
    Insecure,
    Unknown,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl PointSummary {
    /// Following each chain to its end may read more of the cluster, so it is done only `with_chains`.
    pub fn all(graph: &Graph, findings: &[Finding], with_chains: bool) -> Vec<Self> {
        let mut by_point = HashMap::<_, Vec<&Finding>>::new();
        for finding in findings {
            by_point.entry((finding.object.as_ref(), finding.webhook.as_deref())).or_default().push(finding);
        }
        let summarise = |point: &TrustPoint| {
            let (object, webhook) = (point.site.object.full_name(), point.site.webhook_name());
            let scopes = [None].into_iter().chain(webhook.map(Some));
            let own: Vec<&Finding> =
                scopes.filter_map(|scope| by_point.get(&(Some(&object), scope))).flatten().copied().collect();
            Self {
                webhook: webhook.map(str::to_owned),
                bundle: point.bundle.state.name(),
                source: point.source,
                evidence: point.evidence.clone(),
                backend: point.backend.address.to_string(),
                live: if let Subject::Cluster(probe) = graph.world.subject {
                    Some(LiveSummary::of(point, probe, &own))
                } else {
                    None
                },
                chain: with_chains.then(|| Chain::of(point, &own)),
                object: object.clone(),
            }
        };
        graph.points.iter().map(summarise).collect()
    }
}

impl LiveSummary {
    fn of(point: &TrustPoint, probe: Probe, findings: &[&Finding]) -> Self {
        let manager = point.live_bundle().and_then(|live| live.field.last_manager());
        let observations = point.decisive_observations();
        let used = observations
            .iter()
            .flat_map(|observation| observation.verdict.as_deref().unwrap_or(&observation.chain[..1]));
        let expires = used.map(|certificate| certificate.not_after).min().or(point
            .bundle
            .certificates
            .iter()
            .map(|certificate| certificate.not_after)
            .max());

        let replicas = point.backend.replicas();
        let failed = replicas
            .iter()
            .find_map(|replica| Some(format!("{}: {}", replica.name, replica.served.found()?.as_ref().err()?)));
        let is_unreached = probe != Probe::None && replicas.is_empty() && point.backend.service.found().is_some();
        let unseen = failed.or_else(|| is_unreached.then(|| "there was no pod or address to try".to_owned()));

        let mut errors = findings.iter().filter(|finding| finding.severity == Severity::Error);
        let is_latent =
            |finding: &&Finding| [webhook_deadlock::RULE.name, hardcoded_ca_bundle::RULE.name].contains(&finding.rule);
        // A silenced finding must not make a failing chain look healthy.
        let is_refused = observations
            .iter()
            .any(|observation| observation.verdict.is_err() || !observation.chain[0].covers(&point.backend.host));
        let verdict = if is_refused || !errors.clone().all(is_latent) {
            Verdict::Broken
        } else if point.site.is_insecure() {
            Verdict::Insecure
        } else if observations.is_empty() || unseen.is_some() {
            Verdict::Unknown
        } else if errors.next().is_some() {
            Verdict::AtRisk
        } else {
            Verdict::Healthy
        };
        Self {
            release: helm::release_of(point.site.object).map(|(namespace, name)| format!("{namespace}/{name}")),
            last_writer: manager.map(|manager| manager.name.to_owned()),
            last_written: manager.and_then(|manager| manager.time).map(str::to_owned),
            expires: expires.map(|time| time.to_string()),
            verdict,
            unseen,
        }
    }
}
