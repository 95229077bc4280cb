//! Pods that are ready, and that calls cannot get through to.

use super::{RULE, ports};
use crate::manifest::{Fields, shell_word};
use crate::rules::common::called_points;
use crate::rules::{Finding, Severity};
use crate::trust::{Graph, TrustPoint, Workload};

/// Reports the live backends whose pods lack the named port, refuse connections or speak no TLS.
pub fn connections(graph: &Graph) -> Vec<Finding> {
    let mut findings = Vec::new();
    for point in called_points(graph) {
        findings.extend(unknown_port_name(point).or_else(|| turned_away(point)));
    }
    findings
}

fn report(point: &TrustPoint, message: String) -> Finding {
    let finding = RULE.on_point(point, point.site.config.key("service"), message);
    finding.severity(Severity::Error)
}

/// A pod that lacks the named port is no endpoint, which matters only if every pod does.
fn unknown_port_name(point: &TrustPoint) -> Option<Finding> {
    let backend = &point.backend;
    let (service, port) = (backend.service.found()?, backend.service_port()?);
    let name = port["targetPort"].non_empty()?;
    let pod = backend.ready_pods().next()?;
    if backend.ready_pods().any(|it| backend.port_in(it).is_some()) {
        return None;
    }
    let message = format!("{service} sends calls to the port named {name}, which {pod} lacks");
    let refusal = format!("no endpoints available for service {:?}", service.name());
    let help = "Give the pod's port that name, or target its number.";
    Some(report(point, message).server_says(refusal).help(help))
}

fn turned_away(point: &TrustPoint) -> Option<Finding> {
    let backend = &point.backend;
    let mut replicas = backend.replicas().into_iter();
    let replica = replicas.find(|replica| backend.turns_calls_away(replica))?;
    let (name, port) = (&replica.name, replica.port);
    let (mut message, server_says) = if replica.is_refused() {
        let message = match replica.pod {
            Some(_) => format!("{name} is ready, but refuses connections on port {port}"),
            None => format!("{name} has a ready pod, but refuses connections on port {port}"),
        };
        (message, "connect: connection refused")
    } else {
        let message = format!("{name} answers on port {port}, but not with TLS");
        (message, "http: server gave HTTP response to HTTPS client")
    };
    let pod = replica.pod.or_else(|| backend.ready_pods().next());
    let mut help = format!(
        "See why it does not serve there: `kubectl -n {} logs {}`.",
        shell_word(backend.namespace()?),
        shell_word(&name.to_lowercase())
    );
    if let Some(pod) = pod.and_then(Workload::of)
        && let Some(target) = backend.port_in(pod.object)
        && !ports::mentions(&pod, target.into())
        && let Some(meant) = ports::serving_candidates(&pod).first()
    {
        message += &format!("; targetPort {target} is not a port of {}", pod.object);
        help = format!("Set the Service's targetPort to {meant}.");
    }
    Some(report(point, message).server_says(server_says).help(help))
}
