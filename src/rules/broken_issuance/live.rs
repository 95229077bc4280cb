//! cert-manager Certificates that cannot be issued or renewed.

use serde_json::{Value, json};

use super::RULE;
use crate::cluster::Seen;
use crate::context::Context;
use crate::manifest::{Fields, Object};
use crate::rules::common::{called_points, kubectl};
use crate::rules::{Finding, Severity};
use crate::trust::{Graph, TrustPoint, injection};

const GROUP: &str = "cert-manager.io";
/// cert-manager marks each Secret with the Certificate that it was issued for.
const ISSUED_FOR: &str = "cert-manager.io/certificate-name";

pub fn issuance(graph: &Graph) -> Vec<Finding> {
    let mut findings = Vec::new();
    for point in called_points(graph) {
        let mut certificates = certificates_behind(graph.context, point).into_iter();
        if let Some((message, help)) = certificates.find_map(|it| fault(graph.context, it)) {
            let finding = RULE.on_bundle(point, message).help(help);
            findings.push(finding.severity(Severity::Error));
        }
    }
    findings
}

/// The Certificate that the backend serves, then the one that supplies the bundle.
fn certificates_behind<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Vec<&'a Object> {
    let served = served_certificate(context, point).found();
    let injected = injected_certificate(context, point);
    served.into_iter().chain(injected).collect()
}

pub fn served_certificate<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Seen<&'a Object> {
    match point.serving() {
        Some(serving) => certificate_of(context, serving.secret.object),
        None => Seen::Absent,
    }
}

fn injected_certificate<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Option<&'a Object> {
    let requested = injection::requested(point.site.object)?;
    let (namespace, name) = injection::reference(requested.value)?;
    if requested.annotation == injection::FROM_SECRET {
        let secret = context.find("Secret", Some(namespace), name).found()?;
        certificate_of(context, secret).found()
    } else {
        context.find("Certificate", Some(namespace), name).found()
    }
}

fn certificate_of<'a>(context: Context<'a>, secret: &Object) -> Seen<&'a Object> {
    match secret.annotation(ISSUED_FOR) {
        Some(name) => context.find("Certificate", secret.namespace(), name),
        None => Seen::Absent,
    }
}

/// What is wrong, and what to do.
fn fault(context: Context, certificate: &Object) -> Option<(String, String)> {
    let reference = &certificate.value["spec"]["issuerRef"];
    let kind = reference["kind"].non_empty().unwrap_or("Issuer");
    let name = reference["name"].text();
    match issuer_of(context, certificate, kind, name) {
        Seen::Absent => {
            let message =
                format!("the {kind} {name} does not exist, so {certificate} cannot be issued");
            let help = format!("Create it, or correct the issuerRef of {certificate}.");
            return Some((message, help));
        }
        Seen::Found(issuer) if condition(issuer, "Ready")["status"] == "False" => {
            let message = format!("{issuer} is not ready, so {certificate} cannot be issued");
            return Some((message, how_to_see_why(context, issuer)));
        }
        Seen::Found(_) | Seen::Hidden | Seen::Pending => {}
    }
    // cert-manager clears this once an attempt succeeds.
    if certificate.value["status"]["lastFailureTime"].is_string() {
        let message = format!("the last attempt to issue {certificate} failed");
        return Some((message, how_to_see_why(context, certificate)));
    }
    None
}

/// An external issuer is of a kind that caulk knows nothing of, and counts as hidden.
fn issuer_of<'a>(
    context: Context<'a>,
    certificate: &Object,
    kind: &str,
    name: &str,
) -> Seen<&'a Object> {
    let group = certificate.value["spec"]["issuerRef"]["group"].non_empty();
    let namespace = match (group.unwrap_or(GROUP), kind) {
        (GROUP, "Issuer") => certificate.namespace(),
        (GROUP, "ClusterIssuer") => None,
        _ => return Seen::Hidden,
    };
    let wanted = Object::live(json!({
        "apiVersion": certificate.api_version(),
        "kind": kind,
        "metadata": {"name": name},
    }));
    context.cluster.live_version(&wanted, namespace)
}

fn condition<'a>(object: &'a Object, name: &str) -> &'a Value {
    let mut conditions = object.value["status"]["conditions"].items().iter();
    let found = conditions.find(|condition| condition["type"] == name);
    found.unwrap_or(&Value::Null)
}

/// A condition's own message is not quoted: it may hold an issuer's URL or its reply.
fn how_to_see_why(context: Context, object: &Object) -> String {
    format!("See why: `{}`.", kubectl(context, "describe", object))
}
