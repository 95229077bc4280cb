mod connections;
mod network_policies;
mod other_services;
mod ports;

use std::collections::HashSet;

use serde_json::Value;

use super::common::{MOST_COMPARED, allows, called_points, without_repeats};
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::manifest::{FieldPath, Fields, Inventory, Object};
use crate::trust::{Backend, Graph, LabelIndex, Workload};
use network_policies::NetworkPolicies;
use ports::Target;

pub static RULE: Rule = Rule {
    name: "unreachable-backend",
    level: Severity::Warning,
    summary: "A backend's Service exists, but calls cannot reach a pod through it",
    explanation: "\
caulk follows the Service of each webhook, conversion webhook or APIService to the pods of the \
input, and reports:

- a selector that matches none of them, or also pods that do not serve the port, such as a Job's
- a `targetPort` that the pod lacks
- a headless Service, which the API server can call only with `--enable-aggregator-routing`
- NetworkPolicies that isolate the pod and do not admit the API server to its port. A policy names \
the pod's port, not the Service's.

A port name that no pod has is an error. The rest are warnings: a pod may listen on a port that it \
does not declare, and pods and policies may come from elsewhere.

In a chart, lint also reports any other Service that has lost its own workload, by its selector or \
by a port's name, and an Ingress that names a port which the Service lacks. Those are errors.

`caulk doctor` reports, as errors, a ready pod that refuses connections or does not speak TLS, and \
a port name that no ready pod has.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    component: Component::Service,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

/// Labels that a workload's controller gives to each pod.
const CONTROLLER_LABELS: [&str; 5] = [
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "controller-revision-hash",
    "pod-template-hash",
    "rollouts-pod-template-hash",
];

/// The input, indexed once for all its Services.
struct Surroundings<'g, 'a> {
    input: &'a Inventory,
    workloads: &'g [Workload<'a>],
    jobs: LabelIndex<'a, &'g Workload<'a>>,
    /// Objects of kinds that caulk does not know, by the labels of their pod templates.
    custom_workloads: LabelIndex<'a, ()>,
    policies: NetworkPolicies<'a>,
    may_label_pods: bool,
}

/// A Service of the input, at the port that a trust point dials.
struct Route<'g, 'a> {
    service: &'a Object,
    pods: &'g [Workload<'a>],
    port: Option<u64>,
    target: Target<'a>,
    target_path: FieldPath,
}

fn check(graph: &Graph) -> Vec<Finding> {
    if graph.context.checks_live_objects() {
        return connections::connections(graph);
    }
    let mut addresses = HashSet::new();
    let mut routes = Vec::new();
    for point in called_points(graph) {
        if addresses.insert(point.backend.address) {
            routes.extend(Route::to(&point.backend));
        }
    }
    let is_linted_chart = graph.context.linted_release().is_some();
    if routes.is_empty() && !is_linted_chart {
        return Vec::new();
    }
    let surroundings = Surroundings::of(graph);
    let mut findings = Vec::new();
    if is_linted_chart {
        findings = other_services::check(graph, &surroundings);
    }
    for route in &routes {
        findings.extend(route.headless());
        if route.pods.is_empty() {
            findings.extend(surroundings.no_pod(route));
        } else if let Some(finding) = surroundings.wrong_port(route) {
            findings.push(finding);
        } else {
            findings.extend(surroundings.stray_pod(route));
            findings.extend(surroundings.shut_port(route));
        }
    }
    without_repeats(findings)
}

impl<'g, 'a> Route<'g, 'a> {
    fn to(backend: &'g Backend<'a>) -> Option<Self> {
        let (service, port) = (backend.service.found()?, backend.service_port()?);
        let spec = &service.value["spec"];
        if service.origin.is_none() || spec["type"] == "ExternalName" {
            return None;
        }
        let position = spec["ports"].items().iter().position(|it| it == port)?;
        Some(Self {
            service,
            pods: &backend.workloads,
            port: port["port"].as_u64(),
            target: Target::of(port)?,
            target_path: FieldPath::of("spec.ports")
                .index(position)
                .key("targetPort"),
        })
    }

    fn selector(&self) -> &'a Value {
        &self.service.value["spec"]["selector"]
    }

    fn on_selector(&self, message: String) -> Finding {
        RULE.on(self.service, FieldPath::of("spec.selector"), message)
    }

    fn headless(&self) -> Option<Finding> {
        let path = FieldPath::of("spec.clusterIP");
        if path.read(&self.service.value) != "None" {
            return None;
        }
        let message = format!(
            "{} is headless, so only an API server with aggregator routing can call it",
            self.service
        );
        let finding = RULE
            .on(self.service, path, message)
            .server_says("cannot route to service with ClusterIP \"None\"");
        Some(finding.help("Give the backend a Service with a cluster IP."))
    }
}

impl<'g, 'a> Surroundings<'g, 'a> {
    fn of(graph: &'g Graph<'a>) -> Self {
        let input = graph.context.input;
        let mut jobs = Vec::new();
        for job in graph.workloads.iter().filter(|it| runs_beside_backend(it)) {
            jobs.push((input.namespace_of(job.object), job.pod_labels(), job));
        }
        let mut custom = Vec::new();
        for object in input.objects() {
            let labels = object
                .value
                .peek(&["spec", "template", "metadata", "labels"]);
            if labels.is_object() && Workload::of(object).is_none() {
                custom.push((input.namespace_of(object), labels, ()));
            }
        }
        let mut roles = input.roles();
        Self {
            input,
            workloads: &graph.workloads,
            jobs: LabelIndex::new(jobs),
            custom_workloads: LabelIndex::new(custom),
            policies: NetworkPolicies::of(input),
            may_label_pods: roles.any(may_change_pods),
        }
    }

    /// An input without any server is a fragment, and says nothing about the selector.
    fn no_pod(&self, route: &Route<'_, 'a>) -> Option<Finding> {
        let (service, selector) = (route.service, route.selector());
        let namespace = self.input.namespace_of(service);
        let mut custom = self.custom_workloads.matching(namespace, selector);
        if selector.entries().next().is_none() || custom.next().is_some() {
            return None;
        }
        let servers = self.workloads.iter().filter(|it| !it.is_job());
        let nearest = servers
            .take(MOST_COMPARED)
            .min_by_key(|server| unmatched(selector, server).count())?;
        let mut finding = route
            .on_selector(format!("{service} selects no pod of the input"))
            .server_says(format!(
                "no endpoints available for service {:?}",
                service.name()
            ));
        let Some((key, wanted)) = unmatched(selector, nearest).next() else {
            let theirs = self.input.namespace_of(nearest.object)?;
            let help = format!("{} matches, but is in {theirs}.", nearest.object);
            return (theirs != namespace?).then(|| finding.help(help));
        };
        // An elected leader marks its own pod.
        let mut missing = unmatched(selector, nearest);
        if self.may_label_pods && missing.all(|(key, _)| nearest.pod_labels()[key].is_null()) {
            finding = finding.at_most(Severity::Note);
        }
        Some(finding.help(format!(
            "The nearest is {}, whose pods lack the label {key}={wanted}. \
             Correct that, unless something else makes or labels the pods.",
            nearest.object
        )))
    }

    fn wrong_port(&self, route: &Route<'_, 'a>) -> Option<Finding> {
        if route.pods.iter().any(|pod| self.serves(pod, route.target)) {
            return None;
        }
        let (service, pod) = (route.service, &route.pods[0]);
        let path = route.target_path.clone();
        let number = match route.target {
            Target::Number(number) => number,
            Target::Name(name) => {
                let message = format!("{} has no port named {name}", pod.object);
                let finding = RULE.on(service, path, message).severity(Severity::Error);
                return Some(finding.help("Give the pod's port that name, or target its number."));
            }
        };
        // Many pods listen on a default that they do not declare, so it takes a likelier port.
        let taken = self.ports_of_services(pod);
        let mut candidates = ports::serving_candidates(pod).into_iter();
        let meant = candidates.find(|candidate| !taken.contains(candidate))?;
        let message = format!(
            "{service} sends calls to port {number}, which is none of the ports of {}",
            pod.object
        );
        let finding = RULE.on(service, path, message).help(format!(
            "Set targetPort to {meant} or, if the pod does listen on {number}, declare that port."
        ));
        // Charts often declare the Service's own port on the pod, where it means nothing.
        if route.port == Some(meant) && !ports::is_set(pod, meant) {
            return Some(finding.at_most(Severity::Note));
        }
        Some(finding)
    }

    fn serves(&self, pod: &Workload<'a>, target: Target) -> bool {
        let Target::Number(number) = target else {
            return target.number_in(pod).is_some();
        };
        let namespace = self.input.namespace_of(pod.object);
        let mut files = Vec::new();
        for volume in pod.volumes() {
            let name = volume["configMap"]["name"].text();
            if let Some(settings) = self.input.find("ConfigMap", namespace, name) {
                files.extend(settings.value["data"].entries());
            }
        }
        ports::mentions(pod, number)
            || files
                .iter()
                .any(|(_, file)| ports::has_number(file.text(), number))
    }

    /// The ports of `pod` that Services lead to, and whose use is therefore known.
    fn ports_of_services(&self, pod: &Workload<'a>) -> HashSet<u64> {
        let mut taken = HashSet::new();
        for service in self.input.of_kind("Service").take(MOST_COMPARED) {
            let spec = &service.value["spec"];
            if spec["selector"].is_object() && unmatched(&spec["selector"], pod).next().is_none() {
                let targets = spec["ports"].items().iter().filter_map(Target::of);
                taken.extend(targets.filter_map(|target| target.number_in(pod)));
            }
        }
        taken
    }

    /// A pod that lacks a named port is no endpoint, so only a number sends calls astray.
    fn stray_pod(&self, route: &Route<'_, 'a>) -> Option<Finding> {
        let Target::Number(number) = route.target else {
            return None;
        };
        let namespace = self.input.namespace_of(route.service);
        let mut jobs = self.jobs.matching(namespace, route.selector()).copied();
        let mut pods = route.pods.iter();
        let mut stray = None;
        if route.pods.iter().any(|pod| self.serves(pod, route.target)) {
            stray = pods.find(|pod| !self.serves(pod, route.target));
        }
        let stray = stray.or_else(|| jobs.next())?;
        let finding = route.on_selector(format!(
            "{} also selects the pods of {}, which do not serve port {number}",
            route.service, stray.object
        ));
        Some(finding.help(
            "Calls that reach them fail. Add a label that only the backend has to the selector, \
             or target the port by name.",
        ))
    }

    fn shut_port(&self, route: &Route<'_, 'a>) -> Option<Finding> {
        let pod = route
            .pods
            .iter()
            .find(|pod| self.serves(pod, route.target))
            .unwrap_or(&route.pods[0]);
        let port = route.target.number_in(pod)?;
        let barrier = self.policies.barrier(pod, port)?;
        let (policy, pod) = (barrier.policy, pod.object);
        let message = if barrier.admits_pods {
            format!("{policy} admits only pods to port {port} of {pod}, and not the API server")
        } else {
            format!("{policy} does not admit port {port}, on which {pod} takes calls")
        };
        let finding = RULE.on(policy, FieldPath::of("spec.ingress"), message);
        Some(finding.help(format!(
            "Admit TCP port {port} from anywhere, or from the API server's addresses, \
             unless a policy outside the input does."
        )))
    }
}

/// The labels that the selector wants and the workload's pods will not have.
fn unmatched<'a>(
    selector: &'a Value,
    workload: &Workload<'a>,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let labels = workload.pod_labels();
    selector
        .entries()
        .filter(move |&(key, wanted)| labels[key] != *wanted && !CONTROLLER_LABELS.contains(&key))
        .map(|(key, wanted)| (key, wanted.text()))
}

fn may_change_pods(role: &Object) -> bool {
    let mut rules = role.value["rules"].items().iter();
    rules.any(|it| allows(it, &["patch", "update"], &["pods"]))
}

/// Whether a Job's pods run while the release is in use.
fn runs_beside_backend(job: &Workload) -> bool {
    let mut events = job.object.hook_events();
    job.is_job()
        && (!job.object.is_hook()
            || events.any(|event| matches!(event, "post-install" | "pre-upgrade" | "post-upgrade")))
}
