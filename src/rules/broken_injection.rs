use super::{Finding, Rule, Severity};
use crate::cluster::Seen;
use crate::manifest::{Fields, Object, Path};
use crate::trust::injection::{self, API_SERVER_CA, FROM_CERTIFICATE, FROM_SECRET};
use crate::trust::{Graph, Source, TrustPoint, World};

const ALLOW_INJECTION: &str = "cert-manager.io/allow-direct-injection";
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
    applies_live: true,
    check,
};

struct Fault {
    annotation: &'static str,
    problem: String,
    help: String,
    is_certain: bool,
}

fn check(graph: &Graph) -> Vec<Finding> {
    let by_object = graph.points.chunk_by(|a, b| std::ptr::eq(a.site.object, b.site.object));
    let report = |points: &[TrustPoint]| {
        let object = points[0].site.object;
        let fault = fault(graph.world, object)?;
        let works_anyway = points.iter().all(|point| {
            matches!(point.source, Source::Secret | Source::External | Source::Controller | Source::Job)
                || point.verifies_serving()
        });
        let suffix = if works_anyway { "; the bundle does not depend on it" } else { "" };
        let path = Path::of("metadata.annotations").key(fault.annotation);
        let finding = RULE.on(object, path, format!("{} {}{suffix}", fault.annotation, fault.problem)).help(fault.help);
        Some(if works_anyway || !fault.is_certain { finding.at_most(Severity::Warning) } else { finding })
    };
    by_object.filter_map(report).collect()
}

fn fault(world: World, object: &Object) -> Option<Fault> {
    let certain = |annotation, problem: String, help: &str| {
        Some(Fault { annotation, problem, help: help.into(), is_certain: true })
    };
    if let Some(requested) = injection::requested(object) {
        let (namespace, name) = injection::reference(requested.value)?;
        return if requested.annotation == FROM_SECRET {
            secret_fault(world, namespace, name)
        } else {
            certificate_fault(world, namespace, name)
        };
    }
    let (annotation, value) = [FROM_SECRET, FROM_CERTIFICATE, API_SERVER_CA, LEGACY]
        .into_iter()
        .find_map(|key| Some((key, object.annotation(key)?)))?;
    match annotation {
        API_SERVER_CA if value == "false" => None,
        API_SERVER_CA => certain(annotation, format!("is {value:?}"), "Only the exact value \"true\" has an effect."),
        LEGACY => certain(
            annotation,
            "is no longer read by cert-manager".into(),
            "Rename it to cert-manager.io/inject-ca-from.",
        ),
        _ => certain(
            annotation,
            format!("is {value:?}, not NAMESPACE/NAME"),
            "Give the namespace and the name, or drop the annotation.",
        ),
    }
}

fn certificate_fault(world: World, namespace: &str, name: &str) -> Option<Fault> {
    let seen = world.find("Certificate", Some(namespace), name);
    if seen.found().is_some() || seen.is_pending() {
        return None;
    }
    let input = world.input;
    let neighbours = || {
        input.of_kind("Certificate").filter(|other| input.namespace_of(other).is_none_or(|theirs| theirs == namespace))
    };
    let producer = neighbours().find(|other| other.value["spec"]["secretName"] == name);
    let (problem, help, is_certain) = if let Some(producer) = producer {
        (
            "names a Secret, not a Certificate".to_owned(),
            format!("Name the Certificate: {namespace}/{}.", producer.name()),
            true,
        )
    } else if let Some(elsewhere) = input.find("Certificate", None, name) {
        let theirs = input.namespace_of(elsewhere).unwrap_or_default();
        (
            format!("names the namespace {namespace}, but {elsewhere} is in {theirs}"),
            "Use the release's namespace in both places.".into(),
            true,
        )
    } else if input.find("Secret", Some(namespace), name).is_some() {
        ("names a Secret, not a Certificate".to_owned(), format!("Use {FROM_SECRET} for a Secret."), true)
    } else if let Some(other) = neighbours().next() {
        (
            format!("names the Certificate {namespace}/{name}, which is not in the input"),
            format!("Did you mean {namespace}/{}?", other.name()),
            true,
        )
    } else if seen.is_absent() && !world.deployment.hides_hooks {
        (
            format!("names the Certificate {namespace}/{name}, which does not exist"),
            "Create it, or correct the annotation.".into(),
            true,
        )
    } else if world.is_cluster() {
        return None;
    } else {
        (
            format!("names the Certificate {namespace}/{name}, which caulk cannot see"),
            "Make sure that something else creates it.".into(),
            false,
        )
    };
    Some(Fault { annotation: FROM_CERTIFICATE, problem, help, is_certain })
}

fn secret_fault(world: World, namespace: &str, name: &str) -> Option<Fault> {
    let fault =
        |problem: String, help: String| Some(Fault { annotation: FROM_SECRET, problem, help, is_certain: true });
    let not_allowed = || {
        fault(
            format!("names the Secret {name}, which does not allow injection"),
            format!("Annotate the Secret with {ALLOW_INJECTION}: \"true\"."),
        )
    };
    let requests = || {
        world
            .input
            .of_kind("Certificate")
            .filter(|request| world.input.namespace_of(request).is_none_or(|theirs| theirs == namespace))
    };
    match world.find("Secret", Some(namespace), name) {
        Seen::Found(secret) if secret.annotation(ALLOW_INJECTION) == Some("true") => None,
        Seen::Found(_) => not_allowed(),
        Seen::Absent if world.is_cluster() => fault(
            format!("names the Secret {namespace}/{name}, which does not exist"),
            "Create it, or correct the annotation.".into(),
        ),
        _ => match requests().find(|request| request.value["spec"]["secretName"].text() == name) {
            Some(request) if request.value["spec"]["secretTemplate"]["annotations"][ALLOW_INJECTION] == "true" => None,
            Some(_) => not_allowed(),
            None if requests().any(|request| request.name() == name) => {
                fault("names a Certificate, not a Secret".into(), format!("Use {FROM_CERTIFICATE} for a Certificate."))
            }
            // Backends commonly create this Secret when they start.
            None => None,
        },
    }
}
