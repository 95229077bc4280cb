use serde_json::Value;

use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::cluster::Seen;
use crate::manifest::{FieldPath, Object};
use crate::trust::injection::{self, API_SERVER_CA, FROM_CERTIFICATE, FROM_SECRET, OPENSHIFT};
use crate::trust::{CaSource, Graph, TrustPoint, is_named_ca, shares_a_word};

const ALLOW_INJECTION: &str = "cert-manager.io/allow-direct-injection";
const CREATE_IT: &str = "Create it, or correct the annotation.";
const LEGACY: &str = "certmanager.k8s.io/inject-ca-from";

pub static RULE: Rule = Rule {
    name: "broken-injection",
    level: Severity::Error,
    summary: "An injection annotation is malformed or points at nothing",
    explanation: "\
cert-manager only logs a bad annotation, and the bundle stays empty. `cert-manager.io/inject-ca-from` takes \
`NAMESPACE/NAME` of a Certificate. `cert-manager.io/inject-ca-from-secret` takes `NAMESPACE/NAME` of a Secret that \
is annotated with `cert-manager.io/allow-direct-injection: \"true\"`.

It is a warning when the target may be in another release, or when the bundle works without the injector.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    part: Part::Authority,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

struct Fault {
    /// Continues a sentence that starts with the annotation's name.
    problem: String,
    help: String,
    severity: Severity,
}

fn certain(problem: impl Into<String>, help: impl Into<String>) -> Option<Fault> {
    Some(Fault {
        problem: problem.into(),
        help: help.into(),
        severity: Severity::Error,
    })
}

fn doubtful(problem: String, help: impl Into<String>) -> Option<Fault> {
    Some(Fault {
        problem,
        help: help.into(),
        severity: Severity::Warning,
    })
}

fn check(graph: &Graph) -> Vec<Finding> {
    let report = |points: &[TrustPoint]| {
        let object = points[0].site.object;
        let (annotation, fault) = fault(graph, object)?;
        let works_anyway = points.iter().all(|point| {
            matches!(
                point.source,
                CaSource::Secret | CaSource::External | CaSource::Controller | CaSource::Job
            ) || point.verifies_serving()
        });
        let suffix = if works_anyway {
            "; the bundle does not depend on it"
        } else {
            ""
        };
        let path = FieldPath::of("metadata.annotations").key(annotation);
        let finding = RULE
            .on(
                object,
                path,
                format!("{annotation} {}{suffix}", fault.problem),
            )
            .help(fault.help);
        Some(finding.at_most(if works_anyway {
            Severity::Warning
        } else {
            fault.severity
        }))
    };
    graph
        .points
        .chunk_by(|a, b| std::ptr::eq(a.site.object, b.site.object))
        .filter_map(report)
        .collect()
}

fn fault(graph: &Graph, object: &Object) -> Option<(&'static str, Fault)> {
    if let Some(requested) = injection::requested(object) {
        let (namespace, name) = injection::reference(requested.value)?;
        let check = if requested.annotation == FROM_SECRET {
            secret_fault
        } else {
            certificate_fault
        };
        return Some((requested.annotation, check(graph, namespace, name)?));
    }
    first_malformed(object)
}

/// Whether the object tries to ask for injection, and fails.
pub(super) fn is_malformed(object: &Object) -> bool {
    injection::requested(object).is_none() && first_malformed(object).is_some()
}

fn first_malformed(object: &Object) -> Option<(&'static str, Fault)> {
    [
        FROM_SECRET,
        FROM_CERTIFICATE,
        API_SERVER_CA,
        OPENSHIFT,
        LEGACY,
    ]
    .into_iter()
    .find_map(|annotation| {
        Some((
            annotation,
            malformed(
                annotation,
                &object.value["metadata"]["annotations"][annotation],
            )?,
        ))
    })
}

fn malformed(annotation: &str, value: &Value) -> Option<Fault> {
    let value = match value {
        Value::Null => return None,
        Value::String(text) => text,
        _ => {
            return certain(
                "is not a string, so the object cannot be applied",
                "Put the value in quotes.",
            );
        }
    };
    match annotation {
        API_SERVER_CA | OPENSHIFT if value == "false" => None,
        API_SERVER_CA | OPENSHIFT => certain(
            format!("is {value:?}"),
            "Only the value \"true\" has an effect.",
        ),
        LEGACY => certain(
            "is no longer read by cert-manager",
            format!("Rename it to {FROM_CERTIFICATE}."),
        ),
        _ => certain(
            format!("is {value:?}, not NAMESPACE/NAME"),
            "Give the namespace and the name, or drop the annotation.",
        ),
    }
}

fn certificate_fault(graph: &Graph, namespace: &str, name: &str) -> Option<Fault> {
    let context = graph.context;
    let seen = context.find("Certificate", Some(namespace), name);
    if seen.found().is_some() || seen.is_pending() {
        return None;
    }
    if let Some(producer) = graph.requests.producing(Some(namespace), name) {
        return certain(
            "names a Secret, not a Certificate",
            format!("Name the Certificate: {namespace}/{}.", producer.name()),
        );
    }
    if let Some(fault) = wrong_namespace(graph, "Certificate", namespace, name) {
        return Some(fault);
    }
    if context
        .input
        .find("Secret", Some(namespace), name)
        .is_some()
    {
        return certain(
            "names a Secret, not a Certificate",
            format!("Use {FROM_SECRET} for a Secret."),
        );
    }
    let names = format!("names the Certificate {namespace}/{name}");
    // A CA that shares nothing with the chart's names is likely to be the platform's.
    match graph
        .requests
        .any_in(namespace)
        .filter(|other| !is_named_ca(name) || shares_a_word(other.name(), name))
    {
        Some(other) => certain(
            format!("{names}, which is not in the input"),
            format!("Did you mean {namespace}/{}?", other.name()),
        ),
        None if seen.is_absent() && !context.operation.hides_hooks => {
            certain(format!("{names}, which does not exist"), CREATE_IT)
        }
        None if context.checks_live_objects() => None,
        None => doubtful(
            format!("{names}, which caulk cannot see"),
            "Make sure that something else creates it.",
        ),
    }
}

fn secret_fault(graph: &Graph, namespace: &str, name: &str) -> Option<Fault> {
    let context = graph.context;
    let annotations = match (
        context.find("Secret", Some(namespace), name),
        graph.requests.producing(Some(namespace), name),
    ) {
        (Seen::Found(secret), _) => &secret.value["metadata"]["annotations"],
        (_, Some(producer)) => &producer.value["spec"]["secretTemplate"]["annotations"],
        (Seen::Absent, _) if context.checks_live_objects() => {
            return certain(
                format!("names the Secret {namespace}/{name}, which does not exist"),
                CREATE_IT,
            );
        }
        _ if context
            .input
            .find("Certificate", Some(namespace), name)
            .is_some() =>
        {
            return certain(
                "names a Certificate, not a Secret",
                format!("Use {FROM_CERTIFICATE} for a Certificate."),
            );
        }
        // Backends commonly create this Secret when they start, so its absence alone is no fault.
        _ => {
            return wrong_namespace(graph, "Secret", namespace, name)
                .or_else(|| overlooked_secret(graph, namespace, name));
        }
    };
    let help = format!("Annotate the Secret with {ALLOW_INJECTION}: \"true\".");
    certain(
        format!("names the Secret {name}, which does not allow injection"),
        help,
    )
    .filter(|_| annotations[ALLOW_INJECTION] != "true")
}

fn wrong_namespace(graph: &Graph, kind: &str, namespace: &str, name: &str) -> Option<Fault> {
    let elsewhere = graph.context.input.find(kind, None, name)?;
    let theirs = graph.context.input.namespace_of(elsewhere)?;
    certain(
        format!("names the namespace {namespace}, but {elsewhere} is in {theirs}"),
        "Use the release's namespace in both places.",
    )
}

fn overlooked_secret(graph: &Graph, namespace: &str, name: &str) -> Option<Fault> {
    /// An input with more Secrets than this is many releases, where a neighbour proves nothing.
    const MOST_COMPARED: usize = 200;
    let input = graph.context.input;
    let is_offered = |secret: &&Object| {
        secret.annotation(ALLOW_INJECTION).is_some()
            && input
                .namespace_of(secret)
                .is_none_or(|theirs| theirs == namespace)
    };
    let offered = input
        .of_kind("Secret")
        .take(MOST_COMPARED)
        .find(is_offered)?;
    certain(
        format!("names the Secret {namespace}/{name}, which is not in the input"),
        format!("Did you mean {namespace}/{}?", offered.name()),
    )
}
