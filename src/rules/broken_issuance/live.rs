//! cert-manager Certificates that cannot be issued or renewed.

use serde_json::Value;

use super::{IssuerReference, RULE};
use crate::cluster::Seen;
use crate::context::Context;
use crate::manifest::{Fields, Object};
use crate::rules::common::{called_points, kubectl};
use crate::rules::{Finding, Severity};
use crate::trust::{Graph, TrustPoint, injection};

/// cert-manager marks each Secret with the Certificate that it was issued for.
pub const ISSUED_FOR: &str = "cert-manager.io/certificate-name";

/// Reports the live Certificates behind each backend and bundle that cannot be issued.
pub fn issuance(graph: &Graph) -> Vec<Finding> {
    let mut findings = Vec::new();
    for point in called_points(graph) {
        let served = served_certificate(graph.context, point).found();
        let injected = injected_certificate(graph.context, point);
        let mut certificates = served.into_iter().chain(injected);
        if let Some((message, help)) = certificates.find_map(|it| fault(graph, it)) {
            let finding = RULE.on_bundle(point, message).help(help);
            findings.push(finding.severity(Severity::Error));
        }
    }
    findings
}

/// The cert-manager Certificate for which the backend's Secret was issued.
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
fn fault<'a>(graph: &Graph<'a>, certificate: &'a Object) -> Option<(String, String)> {
    let context = graph.context;
    if let Some(reference) = IssuerReference::of(graph, certificate) {
        let IssuerReference { kind, name, .. } = reference;
        let issuer = reference.in_cluster(graph, certificate.api_version());
        if issuer.is_absent() {
            let message =
                format!("the {kind} {name} does not exist, so {certificate} cannot be issued");
            let help = format!("Create it, or correct the issuerRef of {certificate}.");
            return Some((message, help));
        }
        if let Some(issuer) = issuer.found()
            && condition(issuer, "Ready")["status"] == "False"
        {
            let message = format!("{issuer} is not ready, so {certificate} cannot be issued");
            return Some((message, how_to_see_why(context, issuer)));
        }
    }
    // cert-manager clears this once an attempt succeeds.
    if certificate.value["status"]["lastFailureTime"].is_string() {
        let message = format!("the last attempt to issue {certificate} failed");
        return Some((message, how_to_see_why(context, certificate)));
    }
    None
}

fn condition<'a>(object: &'a Object, name: &str) -> &'a Value {
    let mut conditions = object.value["status"]["conditions"].items().iter();
    let found = conditions.find(|condition| condition["type"] == name);
    found.unwrap_or(&Value::Null)
}

/// A command that shows the condition. Its message is not quoted: it may hold an issuer's URL or
/// its reply.
fn how_to_see_why(context: Context, object: &Object) -> String {
    format!("See why: `{}`.", kubectl(context, "describe", object))
}
