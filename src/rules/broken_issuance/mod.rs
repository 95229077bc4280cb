pub mod live;

use std::collections::HashSet;

use jiff::SignedDuration;
use serde_json::json;

use super::common::{EXPIRED, MOST_COMPARED, called_points, without_repeats};
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::cluster::Seen;
use crate::manifest::{FieldPath, Fields, Object};
use crate::trust::{Graph, TrustPoint, Workload, injection};

pub static RULE: Rule = Rule {
    name: "broken-issuance",
    level: Severity::Warning,
    summary: "cert-manager cannot issue the certificate that a backend needs",
    explanation: "\
caulk follows each Certificate that a backend mounts, or that an injection annotation names, up to \
its root, and reports:

- a Certificate or Issuer on an API version that cert-manager 1.6 removed (an error)
- an Issuer that is not in the input: a warning beside one that was probably meant, an error when \
the cluster lacks it too or a chart surely means its own, and otherwise a note. A \
ClusterIssuer usually comes from elsewhere, and gets no note.
- an Issuer that signs with another Secret than the one that the CA of the input writes
- a Certificate whose CA is injected, while the backend mounts another Secret (or none: a note)
- a CA whose `duration`, 90 days by default, is shorter than that of a certificate it signs. \
cert-manager renews the CA, but not the copy in the certificate's Secret, which is what it \
injects.

`caulk doctor` reports, as errors, an issuer that is missing or not ready, and a Certificate whose \
last issuance failed.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    component: Component::Certificate,
    impact: Impact::Later,
    quotes_value: true,
    check,
};

const GROUP: &str = "cert-manager.io";
const REMOVED_VERSIONS: [&str; 3] = ["v1alpha2", "v1alpha3", "v1beta1"];
const DEFAULT_DURATION: SignedDuration = SignedDuration::from_hours(90 * 24);

fn check(graph: &Graph) -> Vec<Finding> {
    if graph.context.checks_live_objects() {
        return live::issuance(graph);
    }
    let (mut findings, mut pending) = (Vec::new(), Vec::new());
    let mut pairs = HashSet::new();
    for point in called_points(graph) {
        let injected = injected_certificate(graph, point);
        if !pairs.insert((point.backend.address, injected.map(std::ptr::from_ref))) {
            continue;
        }
        if let Some(certificate) = injected {
            findings.extend(unmounted(graph, point, certificate));
            pending.push(certificate);
        }
        pending.extend(mounted_certificates(graph, point));
    }

    let mut followed = HashSet::new();
    while let Some(certificate) = pending.pop() {
        if !followed.insert(std::ptr::from_ref(certificate)) {
            continue;
        }
        findings.extend(removed_version(certificate));
        let Some(reference) = IssuerReference::of(graph, certificate) else {
            continue;
        };
        let Some(issuer) = reference.find(graph) else {
            findings.extend(missing_issuer(graph, certificate, &reference));
            continue;
        };
        findings.extend(removed_version(issuer));
        let Some(secret) = issuer.value["spec"]["ca"]["secretName"].non_empty() else {
            continue;
        };
        let namespace = graph.context.input.namespace_of(certificate);
        if let Some(authority) = graph.requests.producing(namespace, secret) {
            findings.extend(outlived(authority, certificate));
            pending.push(authority);
        } else {
            findings.extend(misnamed_authority(graph, issuer, secret));
        }
    }
    without_repeats(findings)
}

fn injected_certificate<'a>(graph: &Graph<'a>, point: &TrustPoint<'a>) -> Option<&'a Object> {
    let requested = injection::requested(point.site.object)?;
    let (namespace, name) = injection::reference(requested.value)?;
    if requested.annotation == injection::FROM_SECRET {
        graph.requests.producing(Some(namespace), name)
    } else {
        let input = graph.context.input;
        input.find("Certificate", Some(namespace), name)
    }
}

/// The Certificates of the input whose Secrets the backend mounts.
pub(super) fn mounted_certificates<'a>(
    graph: &Graph<'a>,
    point: &TrustPoint<'a>,
) -> Vec<&'a Object> {
    let (backend, mut certificates) = (&point.backend, Vec::new());
    for mount in &backend.mounts {
        certificates.extend(graph.requests.producing(backend.namespace(), mount.secret));
    }
    certificates
}

fn removed_version(object: &Object) -> Option<Finding> {
    let (kind, api_version) = (object.kind(), object.api_version());
    let (_, version) = api_version.split_once('/')?;
    if !REMOVED_VERSIONS.contains(&version) {
        return None;
    }
    let message = format!("{api_version} has not been served since cert-manager 1.6");
    let finding = RULE
        .on(object, FieldPath::of("apiVersion"), message)
        .server_says(format!(
            "no matches for kind {kind:?} in version {api_version:?}"
        ))
        .help("Move to cert-manager.io/v1.");
    Some(finding.severity(Severity::Error))
}

#[derive(PartialEq, Eq)]
struct IssuerReference<'a> {
    kind: &'a str,
    namespace: Option<&'a str>,
    name: &'a str,
}

impl<'a> IssuerReference<'a> {
    /// `None` for an external issuer, of which caulk knows nothing.
    fn of(graph: &Graph<'a>, certificate: &'a Object) -> Option<Self> {
        let reference = &certificate.value["spec"]["issuerRef"];
        let kind = reference["kind"].non_empty().unwrap_or("Issuer");
        let namespace = match (reference["group"].non_empty().unwrap_or(GROUP), kind) {
            (GROUP, "Issuer") => graph.context.input.namespace_of(certificate),
            (GROUP, "ClusterIssuer") => None,
            _ => return None,
        };
        Some(Self {
            kind,
            namespace,
            name: reference["name"].text(),
        })
    }

    fn find(&self, graph: &Graph<'a>) -> Option<&'a Object> {
        let input = graph.context.input;
        input.find(self.kind, self.namespace, self.name)
    }

    fn in_cluster(&self, graph: &Graph<'a>, api_version: &str) -> Seen<&'a Object> {
        if self.kind == "Issuer" && self.namespace.is_none() {
            return Seen::Hidden;
        }
        let issuer = Object::live(json!({
            "apiVersion": api_version,
            "kind": self.kind,
            "metadata": {"name": self.name},
        }));
        graph.context.cluster.live_version(&issuer, self.namespace)
    }

    /// An issuer of the input that has this name, or that no Certificate uses.
    fn lookalike(&self, graph: &Graph<'a>) -> Option<&'a Object> {
        let input = graph.context.input;
        let kinds = ["Issuer", "ClusterIssuer"].into_iter();
        let mut namesakes = kinds.filter_map(|kind| input.find(kind, None, self.name));
        if let Some(namesake) = namesakes.next() {
            return Some(namesake);
        }
        let mut used = HashSet::new();
        for certificate in input.of_kind("Certificate").take(MOST_COMPARED) {
            used.insert(certificate.value["spec"]["issuerRef"]["name"].text());
        }
        let mut issuers = input.of_kind(self.kind).take(MOST_COMPARED);
        issuers.find(|issuer| {
            let is_in_reach =
                self.namespace.is_none() || input.namespace_of(issuer) == self.namespace;
            is_in_reach && !used.contains(issuer.name())
        })
    }
}

fn missing_issuer<'a>(
    graph: &Graph<'a>,
    certificate: &Object,
    reference: &IssuerReference<'a>,
) -> Option<Finding> {
    let IssuerReference { kind, name, .. } = reference;
    let (operation, path) = (graph.context.operation, FieldPath::of("spec.issuerRef"));
    if name.is_empty() {
        let finding = RULE.on(certificate, path, format!("{certificate} names no issuer"));
        return Some(finding.severity(Severity::Error).help("Name one."));
    }
    let lookalike = reference.lookalike(graph);
    // Nobody else makes an issuer that is named after this release, or after the chart's own.
    let is_surely_meant = |own: &Object| {
        let release = graph.context.linted_release();
        release.is_some_and(|it| name.contains(it) || own.kind() != *kind)
    };
    let (state, severity) = match reference.in_cluster(graph, "cert-manager.io/v1") {
        Seen::Found(_) | Seen::Pending => return None,
        Seen::Absent if operation.hides_hooks => ("does not exist yet", Severity::Warning),
        Seen::Absent => ("does not exist", Severity::Error),
        Seen::Hidden if lookalike.is_some_and(is_surely_meant) => {
            ("is not in the chart", Severity::Error)
        }
        Seen::Hidden if lookalike.is_some() => ("is not in the input", Severity::Warning),
        Seen::Hidden if *kind == "ClusterIssuer" => return None,
        // Users often bring their own.
        Seen::Hidden => ("is not in the input", Severity::Note),
    };
    let help = match lookalike {
        Some(meant) if meant.name() == *name && meant.kind() == *kind => {
            format!("{meant} is in another namespace. Move it to the Certificate's.")
        }
        Some(meant) => format!("Did you mean {meant}?"),
        None => "Add it, or make sure that something else creates it.".to_owned(),
    };
    let message = format!("the {kind} {name} {state}, so {certificate} may never be issued");
    let finding = RULE.on(certificate, path, message);
    Some(finding.severity(severity).help(help))
}

/// Reports an Issuer whose Secret nothing makes, beside a CA whose Secret no Issuer reads.
fn misnamed_authority(graph: &Graph, issuer: &Object, secret: &str) -> Option<Finding> {
    let input = graph.context.input;
    let namespace = input.namespace_of(issuer);
    if issuer.kind() != "Issuer" || input.find("Secret", namespace, secret).is_some() {
        return None;
    }
    let mut used = HashSet::new();
    for kind in ["Issuer", "ClusterIssuer"] {
        let issuers = input.of_kind(kind).take(MOST_COMPARED);
        used.extend(issuers.map(|it| it.value["spec"]["ca"]["secretName"].text()));
    }
    let meant = input
        .of_kind("Certificate")
        .take(MOST_COMPARED)
        .find(|it| {
            let spec = &it.value["spec"];
            spec["isCA"] == true
                && input.namespace_of(it) == namespace
                && !used.contains(spec["secretName"].text())
        })?;
    let message = format!("{issuer} signs with the Secret {secret}, which is not in the input");
    let finding = RULE.on(issuer, FieldPath::of("spec.ca.secretName"), message);
    let theirs = meant.value["spec"]["secretName"].text();
    Some(finding.help(format!("Did you mean {theirs}, which {meant} writes?")))
}

/// Reports an injected Certificate whose CA signs nothing that the backend could serve.
fn unmounted<'a>(
    graph: &Graph<'a>,
    point: &TrustPoint<'a>,
    certificate: &'a Object,
) -> Option<Finding> {
    let (backend, spec) = (&point.backend, &certificate.value["spec"]);
    let pod = backend.workloads.first()?;
    let secret = spec["secretName"].non_empty()?;
    // Annotations on the Secret may ask for copies in other namespaces.
    let producer = graph.requests.producing(backend.namespace(), secret);
    let is_in_reach = producer.is_some() || spec["secretTemplate"]["annotations"].is_object();
    let is_read = is_in_reach && backend.workloads.iter().any(|pod| may_read(pod, secret));
    if spec["isCA"] == true || is_read {
        return None;
    }
    let mut mounted = mounted_certificates(graph, point).into_iter();
    if mounted.any(|other| has_same_authority(graph, certificate, other)) {
        return None;
    }
    let instead = match backend.mounts.iter().find(|mount| mount.looks_like_tls()) {
        _ if !is_in_reach => "is in another namespace".to_owned(),
        Some(mount) => format!("mounts {}", mount.secret),
        None => "does not mount it".to_owned(),
    };
    let message = format!(
        "{certificate} supplies the bundle and writes the Secret {secret}, but {} {instead}",
        pod.object
    );
    let finding = RULE.on(certificate, FieldPath::of("spec.secretName"), message);
    let finding = finding.help("Mount that Secret, unless the backend reads it through the API.");
    if is_in_reach && backend.mounts.is_empty() {
        return Some(finding.at_most(Severity::Note));
    }
    Some(finding)
}

fn may_read(pod: &Workload, secret: &str) -> bool {
    pod.mounts().iter().any(|mount| mount.secret == secret)
        || pod.has_opaque_volume()
        || pod.settings().iter().any(|text| text.ends_with(secret))
}

/// A self-signing issuer makes each certificate its own CA.
fn has_same_authority<'a>(graph: &Graph<'a>, one: &'a Object, other: &'a Object) -> bool {
    let reference = IssuerReference::of(graph, one);
    let issuer = reference.as_ref().and_then(|it| it.find(graph));
    let is_self_signed = issuer.is_some_and(|it| it.value["spec"]["selfSigned"].is_object());
    std::ptr::eq(one, other) || !is_self_signed && reference == IssuerReference::of(graph, other)
}

fn outlived(authority: &Object, certificate: &Object) -> Option<Finding> {
    let (ours, theirs) = (duration(authority)?, duration(certificate)?);
    if ours >= theirs {
        return None;
    }
    let message = format!(
        "the CA {authority} ends after {}, before {certificate}, which it signs for {}",
        spelled(ours),
        spelled(theirs)
    );
    let finding = RULE
        .on(authority, FieldPath::of("spec.duration"), message)
        .server_says(EXPIRED);
    Some(finding.help("Give the CA a duration several times that of the certificates it signs."))
}

fn duration(certificate: &Object) -> Option<SignedDuration> {
    match certificate.value["spec"]["duration"].non_empty() {
        Some(written) => written.parse().ok(),
        None => Some(DEFAULT_DURATION),
    }
}

fn spelled(duration: SignedDuration) -> String {
    match duration.as_hours() {
        hours @ 48.. => format!("{} days", hours / 24),
        _ => format!("{duration:#}"),
    }
}
