use serde_json::Value;

use super::common::MOST_COMPARED;
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::cluster::Seen;
use crate::context::{CaSource, Context};
use crate::history::bundle::has_unexpired;
use crate::manifest::{FieldPath, Fields, Object};
use crate::trust::injection::{self, API_SERVER_CA, FROM_CERTIFICATE, FROM_SECRET, OPENSHIFT};
use crate::trust::{Graph, TrustPoint, is_named_ca, shares_a_word};

const ALLOW_INJECTION: &str = "cert-manager.io/allow-direct-injection";
const CREATE_IT: &str = "Create it, or correct the annotation.";
const LEGACY: &str = "certmanager.k8s.io/inject-ca-from";

pub static RULE: Rule = Rule {
    name: "broken-injection",
    level: Severity::Error,
    summary: "An injection annotation is malformed or points at nothing",
    explanation: "\
cert-manager only logs a bad annotation, and the bundle stays empty. \
`cert-manager.io/inject-ca-from` takes `NAMESPACE/NAME` of a Certificate. \
`cert-manager.io/inject-ca-from-secret` takes `NAMESPACE/NAME` of a Secret that is annotated with \
`cert-manager.io/allow-direct-injection: \"true\"`.

It is a warning when the target may be in another release, or when the bundle may work without the \
injector, and a note when it is seen to.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    component: Component::Authority,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

struct BadAnnotation {
    /// Continues a sentence that starts with the annotation's name.
    problem: String,
    help: String,
    severity: Severity,
}

impl BadAnnotation {
    fn certain(problem: impl Into<String>, help: impl Into<String>) -> Self {
        Self {
            problem: problem.into(),
            help: help.into(),
            severity: Severity::Error,
        }
    }
}

fn check(graph: &Graph) -> Vec<Finding> {
    graph
        .points
        .chunk_by(|a, b| std::ptr::eq(a.site.object, b.site.object))
        .filter_map(|points| report(graph, points))
        .collect()
}

/// `points` are those of one object.
fn report<'a>(graph: &Graph<'a>, points: &[TrustPoint<'a>]) -> Option<Finding> {
    let object = points[0].site.object;
    let (annotation, fault) = fault(graph, &points[0])?;
    let path = FieldPath::of("metadata.annotations").key(annotation);
    let at_stake = if matches!(path.read(&object.value), Value::String(_) | Value::Null) {
        points.iter().map(|it| at_stake(graph.context, it)).max()?
    } else {
        Severity::Error
    };
    let suffix = match at_stake {
        Severity::Error => "",
        Severity::Warning => "; the bundle may not depend on it",
        Severity::Note => "; the bundle does not depend on it",
    };
    let message = format!("{annotation} {}{suffix}", fault.problem);
    let finding = RULE.on(object, path, message).help(fault.help);
    Some(finding.severity(fault.severity.min(at_stake)))
}

/// How much it matters to a trust point that nothing is injected.
fn at_stake(context: Context, point: &TrustPoint) -> Severity {
    if !point.is_called() || point.verifies_serving() {
        Severity::Note
    } else if matches!(point.source, CaSource::Controller | CaSource::Job)
        || has_unexpired(context, &point.bundle.certificates)
            && point.observations().iter().all(|seen| seen.verdict.is_ok())
    {
        Severity::Warning
    } else {
        Severity::Error
    }
}

fn fault<'a>(graph: &Graph<'a>, point: &TrustPoint<'a>) -> Option<(&'static str, BadAnnotation)> {
    let Some(requested) = injection::requested(point.site.object) else {
        return first_malformed(point.site.object);
    };
    let (namespace, name) = injection::reference(requested.value)?;
    let fault = if requested.annotation == FROM_SECRET {
        secret_fault(graph, namespace, name)
    } else {
        certificate_fault(graph, point, namespace, name)
    };
    Some((requested.annotation, fault?))
}

/// Whether the object tries to ask for injection, and fails.
pub(super) fn is_malformed(object: &Object) -> bool {
    injection::requested(object).is_none() && first_malformed(object).is_some()
}

fn first_malformed(object: &Object) -> Option<(&'static str, BadAnnotation)> {
    let annotations = &object.value["metadata"]["annotations"];
    for annotation in [
        FROM_SECRET,
        FROM_CERTIFICATE,
        API_SERVER_CA,
        OPENSHIFT,
        LEGACY,
    ] {
        if let Some(value) = annotations.get(annotation)
            && let Some(fault) = malformed(annotation, value)
        {
            return Some((annotation, fault));
        }
    }
    None
}

fn malformed(annotation: &str, value: &Value) -> Option<BadAnnotation> {
    let value = match value {
        Value::String(text) => text,
        // The server stores null as an empty string.
        Value::Null if matches!(annotation, FROM_SECRET | FROM_CERTIFICATE) => "",
        Value::Null => return None,
        _ => {
            let problem = "is not a string, so the object cannot be applied";
            return Some(BadAnnotation::certain(problem, "Put the value in quotes."));
        }
    };
    Some(match annotation {
        API_SERVER_CA | OPENSHIFT if value == "false" => return None,
        API_SERVER_CA | OPENSHIFT => BadAnnotation::certain(
            format!("is {value:?}"),
            "Only the value \"true\" has an effect.",
        ),
        LEGACY => BadAnnotation::certain(
            "is no longer read by cert-manager",
            format!("Rename it to {FROM_CERTIFICATE}."),
        ),
        _ => BadAnnotation::certain(
            format!("is {value:?}, not NAMESPACE/NAME"),
            "Give the namespace and the name, or drop the annotation.",
        ),
    })
}

fn certificate_fault<'a>(
    graph: &Graph<'a>,
    point: &TrustPoint<'a>,
    namespace: &str,
    name: &str,
) -> Option<BadAnnotation> {
    const NAMES_SECRET: &str = "names a Secret, not a Certificate";
    let context = graph.context;
    let seen = context.find("Certificate", Some(namespace), name);
    if seen.found().is_some() || seen.is_pending() {
        return None;
    }
    if let Some(producer) = graph.requests.producing(Some(namespace), name) {
        let help = format!("Name the Certificate: {namespace}/{}.", producer.name());
        return Some(BadAnnotation::certain(NAMES_SECRET, help));
    }
    if let Some(fault) = wrong_namespace(graph, "Certificate", namespace, name) {
        return Some(fault);
    }
    let secret = context.input.find("Secret", Some(namespace), name);
    if secret.is_some() {
        let help = format!("Use {FROM_SECRET} for a Secret.");
        return Some(BadAnnotation::certain(NAMES_SECRET, help));
    }

    let names = format!("names the Certificate {namespace}/{name}");
    // A CA that shares nothing with the chart's names is likely to be the platform's.
    if let Some(meant) = backends_certificate(graph, point, namespace)
        && (!is_named_ca(name) || shares_a_word(meant.name(), name))
    {
        let help = format!("Did you mean {namespace}/{}?", meant.name());
        let problem = format!("{names}, which is not in the input");
        return Some(BadAnnotation::certain(problem, help));
    }
    if seen.is_absent() && !context.operation.hides_hooks {
        let problem = format!("{names}, which does not exist");
        return Some(BadAnnotation::certain(problem, CREATE_IT));
    }
    if context.checks_live_objects() {
        return None;
    }
    Some(BadAnnotation {
        problem: format!("{names}, which caulk cannot see"),
        help: "Make sure that something else creates it.".into(),
        severity: Severity::Warning,
    })
}

/// The Certificate of the input that the backend mounts or, failing that, one with its name.
fn backends_certificate<'a>(
    graph: &Graph<'a>,
    point: &TrustPoint<'a>,
    namespace: &str,
) -> Option<&'a Object> {
    for mount in &point.backend.mounts {
        if let Some(mounted) = graph.requests.producing(Some(namespace), mount.secret) {
            return Some(mounted);
        }
    }
    let neighbour = graph.requests.any_in(namespace)?;
    let mut names = neighbour.value["spec"]["dnsNames"].strings();
    names
        .any(|name| name == point.backend.host)
        .then_some(neighbour)
}

fn secret_fault(graph: &Graph, namespace: &str, name: &str) -> Option<BadAnnotation> {
    let context = graph.context;
    let secret = context.find("Secret", Some(namespace), name);
    let annotations = match (secret, graph.requests.producing(Some(namespace), name)) {
        (Seen::Found(secret), _) => &secret.value["metadata"]["annotations"],
        (_, Some(producer)) => &producer.value["spec"]["secretTemplate"]["annotations"],
        (Seen::Absent, None) if context.checks_live_objects() => {
            let problem = format!("names the Secret {namespace}/{name}, which does not exist");
            return Some(BadAnnotation::certain(problem, CREATE_IT));
        }
        (_, None) => return unseen_secret(graph, namespace, name),
    };
    if annotations[ALLOW_INJECTION] == "true" {
        return None;
    }
    Some(BadAnnotation::certain(
        format!("names the Secret {name}, which does not allow injection"),
        format!("Annotate the Secret with {ALLOW_INJECTION}: \"true\"."),
    ))
}

/// Backends commonly create this Secret when they start, so its absence alone is no fault.
fn unseen_secret(graph: &Graph, namespace: &str, name: &str) -> Option<BadAnnotation> {
    let input = graph.context.input;
    if input.find("Certificate", Some(namespace), name).is_some() {
        return Some(BadAnnotation::certain(
            "names a Certificate, not a Secret",
            format!("Use {FROM_CERTIFICATE} for a Certificate."),
        ));
    }
    if let Some(fault) = wrong_namespace(graph, "Secret", namespace, name) {
        return Some(fault);
    }
    let offered = input.of_kind("Secret").take(MOST_COMPARED).find(|secret| {
        secret.annotation(ALLOW_INJECTION).is_some()
            && input.namespace_of(secret).unwrap_or(namespace) == namespace
    })?;
    Some(BadAnnotation::certain(
        format!("names the Secret {namespace}/{name}, which is not in the input"),
        format!("Did you mean {namespace}/{}?", offered.name()),
    ))
}

fn wrong_namespace(
    graph: &Graph,
    kind: &str,
    namespace: &str,
    name: &str,
) -> Option<BadAnnotation> {
    let elsewhere = graph.context.input.find(kind, None, name)?;
    let theirs = graph.context.input.namespace_of(elsewhere)?;
    Some(BadAnnotation::certain(
        format!("names the namespace {namespace}, but {elsewhere} is in {theirs}"),
        "Use the release's namespace in both places.",
    ))
}
