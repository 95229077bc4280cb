//! The Services of a chart that no longer lead to the workload which they are for.

use serde_json::Value;

use super::ports::Target;
use super::{RULE, Surroundings, unmatched};
use crate::context::Context;
use crate::history::references::{Reference, references};
use crate::manifest::{FieldPath, Fields, Object};
use crate::rules::common::MOST_COMPARED;
use crate::rules::{Finding, Severity};
use crate::trust::{Graph, Workload};

/// Reports the Services that select none of their pods, reach none at any port, or lack an Ingress's port.
pub(super) fn check<'a>(graph: &Graph<'a>, surroundings: &Surroundings<'_, 'a>) -> Vec<Finding> {
    let (context, input) = (graph.context, graph.context.input);
    let mut findings = Vec::new();
    for service in input.of_kind("Service").take(MOST_COMPARED) {
        let (selector, namespace) = (
            &service.value["spec"]["selector"],
            input.namespace_of(service),
        );
        let mut custom = surroundings.custom_workloads.matching(namespace, selector);
        if selector.entries().next().is_none()
            || service.value["spec"]["type"] == "ExternalName"
            || custom.next().is_some()
        {
            continue;
        }
        let near = graph
            .workloads
            .iter()
            .filter(|it| input.namespace_of(it.object) == namespace);
        let (pods, others): (Vec<_>, Vec<_>) = near.partition(|it| is_selected(selector, it));
        if !pods.is_empty() {
            findings.extend(unknown_port(context, service, &pods));
        } else if !surroundings.may_label_pods {
            let own = others.into_iter().find(|it| is_meant(context, service, it));
            findings.extend(own.and_then(|own| lost_workload(service, own)));
        }
    }
    for ingress in input.of_kind("Ingress") {
        findings.extend(
            references(ingress)
                .iter()
                .find_map(|it| unknown_route(context, ingress, it)),
        );
    }
    findings
        .into_iter()
        .map(|it| it.severity(Severity::Error))
        .collect()
}

/// Reports a route to a port that the chart's own Service lacks.
fn unknown_route(context: Context, ingress: &Object, route: &Reference) -> Option<Finding> {
    let namespace = context.input.namespace_of(ingress);
    let service = context
        .input
        .find("Service", namespace, route.name)
        .filter(|_| route.kind == "Service")?;
    let (path, ports) = (
        route.path.parent()?.key("port"),
        service.value["spec"]["ports"].items(),
    );
    let (key, wanted) = path
        .read(&ingress.value)
        .entries()
        .find(|(_, it)| !it.is_null())?;
    let own_key = if key == "number" { "port" } else { key };
    // A load balancer's controller may read the route from an annotation instead.
    if ports.is_empty()
        || *wanted == "use-annotation"
        || ports.iter().any(|it| it[own_key] == *wanted)
    {
        return None;
    }
    let finding = RULE.on(
        ingress,
        path.key(key),
        format!("{service} has no port {wanted}"),
    );
    Some(finding.help("An Ingress names the Service's port, not the pod's."))
}

fn is_selected(selector: &Value, workload: &Workload) -> bool {
    unmatched(selector, workload).next().is_none()
}

/// Whether `service` shares the workload's name, governs it, or selected it before the upgrade.
fn is_meant<'a>(context: Context<'a>, service: &'a Object, workload: &Workload<'a>) -> bool {
    let (object, selector) = (workload.object, &service.value["spec"]["selector"]);
    let before = context
        .last(service)
        .found()
        .zip(context.last(object).found().and_then(Workload::of));
    let has_a_common_label = unmatched(selector, workload).count() < selector.entries().count();
    !workload.is_job()
        && (object.name() == service.name() && has_a_common_label
            || object.value["spec"]["serviceName"] == service.name()
            || before
                .is_some_and(|(service, it)| is_selected(&service.value["spec"]["selector"], &it)))
}

fn lost_workload(service: &Object, own: &Workload) -> Option<Finding> {
    let (key, wanted) = unmatched(&service.value["spec"]["selector"], own).next()?;
    let message = format!("{service} selects no pod, and not those of {}", own.object);
    let finding = RULE.on(service, FieldPath::of("spec.selector"), message);
    Some(finding.help(format!("They lack the label {key}={wanted}.")))
}

/// A Service often has a port for a feature that is off, or for a sidecar that is injected. So this
/// takes a port that used to work, or the lack of all of them beside a pod's own names.
fn unknown_port<'a>(
    context: Context<'a>,
    service: &'a Object,
    pods: &[&Workload<'a>],
) -> Option<Finding> {
    let is_unknown = |port: &Value, pods: &[&Workload]| {
        Target::of(port).is_some_and(|target| pods.iter().all(|it| target.number_in(it).is_none()))
    };
    let last_pods = pods
        .iter()
        .filter_map(|it| Workload::of(context.last(it.object).found()?));
    let last_pods: Vec<_> = last_pods.collect();
    let has_worked = |port: &Value| {
        let last = context.last(service).found().into_iter();
        last.flat_map(|it| it.value["spec"]["ports"].items())
            .any(|it| it["port"] == port["port"] && !is_unknown(it, &Vec::from_iter(&last_pods)))
    };
    let ports = service.value["spec"]["ports"].items();
    let mut containers = pods.iter().flat_map(|it| it.containers());
    let is_dead = ports.iter().all(|it| is_unknown(it, pods))
        && containers.any(|(_, it)| {
            it["ports"]
                .items()
                .iter()
                .any(|port| port["name"].is_string())
        })
        && pods.iter().any(|it| it.object.name() == service.name());
    let index = ports
        .iter()
        .position(|it| is_unknown(it, pods) && (is_dead || has_worked(it)))?;
    let message = format!(
        "{} has no port named {}",
        pods[0].object,
        ports[index]["targetPort"].text()
    );
    let finding = RULE.on(
        service,
        FieldPath::of("spec.ports").index(index).key("targetPort"),
        message,
    );
    Some(finding.help("Give the pod's port that name, or target its number."))
}
