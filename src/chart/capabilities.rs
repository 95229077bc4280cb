//! What a real cluster serves, where `helm template` assumes otherwise.

use std::collections::BTreeSet;

use semver::Version;

use super::Chart;
use super::dependency_sources::is_in_range;
use super::files::CHART_FILE;
use crate::manifest::Fields;

/// The group versions that every cluster serves.
const SERVED: [&str; 21] = [
    "v1",
    "admissionregistration.k8s.io/v1",
    "apiextensions.k8s.io/v1",
    "apiregistration.k8s.io/v1",
    "apps/v1",
    "authentication.k8s.io/v1",
    "authorization.k8s.io/v1",
    "autoscaling/v1",
    "autoscaling/v2",
    "batch/v1",
    "certificates.k8s.io/v1",
    "coordination.k8s.io/v1",
    "discovery.k8s.io/v1",
    "events.k8s.io/v1",
    "flowcontrol.apiserver.k8s.io/v1",
    "networking.k8s.io/v1",
    "node.k8s.io/v1",
    "policy/v1",
    "rbac.authorization.k8s.io/v1",
    "scheduling.k8s.io/v1",
    "storage.k8s.io/v1",
];

/// A chart that can fall back on an old cert-manager must not be taken to need one. Any other
/// chart that asks for cert-manager has a mode without it, which is its default.
const OLD_CERT_MANAGER: [&str; 3] = [
    "cert-manager.io/v1alpha",
    "cert-manager.io/v1beta",
    "certmanager.k8s.io/v1",
];
const CERT_MANAGER: [&str; 4] = [
    "cert-manager.io/v1",
    "cert-manager.io/v1/Certificate",
    "cert-manager.io/v1/Issuer",
    "cert-manager.io/v1/ClusterIssuer",
];

/// Removed in Kubernetes 1.22. `helm template` lists them regardless, and has no flag against it.
const WITHDRAWN: [&str; 2] = [
    "admissionregistration.k8s.io/v1beta1",
    "apiextensions.k8s.io/v1beta1",
];
const WITHDRAWN_IN_MINOR: u64 = 22;

impl Chart {
    /// What a cluster would add to Helm's own list: aggregation, and the kinds that the chart
    /// asks about, as in `policy/v1/PodDisruptionBudget`.
    pub fn served_api_versions(&self) -> Vec<String> {
        let mut served = BTreeSet::from(SERVED);
        if self.templates_mention(&OLD_CERT_MANAGER) {
            served.extend(CERT_MANAGER);
        }
        for (_, text) in self.templates() {
            for quoted in text.split('"') {
                if let Some((version, kind)) = quoted.rsplit_once('/')
                    && SERVED.contains(&version)
                    && kind.starts_with(char::is_uppercase)
                    && kind.chars().all(char::is_alphanumeric)
                {
                    served.insert(quoted);
                }
            }
        }
        served.into_iter().map(str::to_owned).collect()
    }

    /// Whether a template tests for an API version that Kubernetes 1.22 removed.
    pub fn asks_for_withdrawn_apis(&self) -> bool {
        self.templates_mention(&WITHDRAWN.map(question))
    }

    /// The newest version of Kubernetes that `kubeVersion` allows, up to just past those it names.
    pub fn supported_kube_version(&self) -> Option<String> {
        let metadata = self.document(CHART_FILE);
        let range = metadata["kubeVersion"].text();
        let minors = range.split("1.").filter_map(leading_number);
        let highest = u64::from(minors.max()?) + 1;
        (0..=highest)
            .rev()
            .map(|minor| Version::new(1, minor, 0))
            .find(|version| is_in_range(version, range))
            .map(|version| version.to_string())
    }
}

/// Whether the user describes a cluster that is old enough to serve what was withdrawn.
pub fn serves_withdrawn_apis(kube_version: Option<&str>, api_versions: &[String]) -> bool {
    let minor = kube_version.and_then(|version| leading_number(version.split_once('.')?.1));
    minor.is_some_and(|minor| u64::from(minor) < WITHDRAWN_IN_MINOR)
        || api_versions
            .iter()
            .any(|given| WITHDRAWN.iter().any(|version| given.contains(version)))
}

/// Rewrites a template so that `.Has` is false for the withdrawn versions. No offset moves.
pub fn deny_withdrawn_apis(template: &[u8]) -> Vec<u8> {
    let Ok(mut text) = String::from_utf8(template.to_vec()) else {
        return template.to_vec();
    };
    for version in WITHDRAWN {
        let asked = question(version);
        text = text.replace(&asked, &asked.replace("/v1", "/v0"));
    }
    text.into_bytes()
}

fn question(version: &str) -> String {
    format!(".Has \"{version}\"")
}

fn leading_number(text: &str) -> Option<u8> {
    let mut numbers = text.split(|letter: char| !letter.is_ascii_digit());
    numbers.next()?.parse().ok()
}
