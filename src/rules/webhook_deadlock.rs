use serde_json::{Value, json};

use super::admission::{Catch, Request, Webhook};
use super::common::listed;
use super::finding::delete_command;
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::context::Context;
use crate::trust::{Graph, TrustPoint};

pub static RULE: Rule = Rule {
    name: "webhook-deadlock",
    level: Severity::Error,
    summary: "A webhook blocks what is needed to bring it back",
    explanation: "\
`failurePolicy` defaults to Fail, and no namespace is exempt. While the backend is down, every \
request that the webhook matches is refused.

It is an error when that includes what a new pod of the backend needs (its creation, its binding \
to a node, its status, its token and its endpoints), or the Secrets in which Helm records \
releases: then neither a restart nor `helm rollback` can help. It is a warning for the backend's \
rollouts, leases and certificate, for what kube-system and nodes need, and when a namespace label \
that caulk cannot see may exempt the backend. `matchConditions` are not evaluated, and lower the \
finding to a note.

Even with Ignore, a backend that hangs holds each request for `timeoutSeconds`. Leader election \
gives up on a request after 5 seconds, so a longer timeout on leases is a warning.

Exclude the backend's namespace and kube-system with a `namespaceSelector` on \
`kubernetes.io/metadata.name`. Cluster-scoped objects ignore that selector, so narrow `rules` too.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    component: Component::TrustPoint,
    impact: Impact::Later,
    quotes_value: true,
    check,
};

const CREATE: &[&str] = &["CREATE"];
const UPDATE: &[&str] = &["UPDATE"];
const WRITE: &[&str] = &["CREATE", "UPDATE"];
const LEASES: &str = "leases";
/// Half of the usual renew deadline, which is how long client-go waits for one request.
const LEASE_REQUEST_SECONDS: u64 = 5;

/// A kind of request: its API version, resource and operations.
#[derive(Clone, Copy)]
struct Call(&'static str, &'static str, &'static [&'static str]);

const NEW_POD: Call = Call("v1", "pods", CREATE);
const SECRET: Call = Call("v1", "secrets", WRITE);
const LEASE: Call = Call("coordination.k8s.io/v1", "leases", WRITE);

/// Requests that must pass, in the order in which a message lists them.
#[derive(Default)]
struct Requirements<'a>(Vec<Requirement<'a>>);

struct Requirement<'a> {
    what: &'static str,
    severity: Severity,
    request: Request<'a>,
}

fn check(graph: &Graph) -> Vec<Finding> {
    let context = graph.context;
    let release = context.operation.release.as_deref().unwrap_or("release");
    let record_labels = json!({"owner": "helm", "name": release, "status": "deployed"});
    let mut findings = Vec::new();
    for point in &graph.points {
        let Some(webhook) = Webhook::at(&point.site) else {
            continue;
        };
        let mut requirements = Requirements::default();
        requirements.add_backend(graph, point);
        if webhook.fails_closed() {
            requirements.add_helm(context, point, &record_labels);
        }
        requirements.add_cluster();
        let finding = if webhook.fails_closed() {
            blocking(context, point, webhook, &requirements)
        } else {
            delaying(context, point, webhook, &requirements)
        };
        let Some(mut finding) = finding else { continue };
        if webhook.is_conditional() {
            finding.message += ", unless its matchConditions exempt them";
            finding.severity = Severity::Note;
        }
        findings.push(finding);
    }
    findings
}

fn blocking(
    context: Context,
    point: &TrustPoint,
    webhook: Webhook,
    requirements: &Requirements,
) -> Option<Finding> {
    let (mut blocked, mut severity, mut is_certain) = (Vec::new(), Severity::Warning, false);
    for requirement in &requirements.0 {
        let Some(catch) = webhook.catches(&requirement.request, context) else {
            continue;
        };
        if catch == Catch::Certain {
            (severity, is_certain) = (severity.max(requirement.severity), true);
        }
        if !blocked.contains(&requirement.what) {
            blocked.push(requirement.what);
        }
    }
    if blocked.is_empty() {
        return None;
    }
    let mut message = format!(
        "while its backend is down, this fail-closed webhook blocks {}",
        listed(&blocked)
    );
    if !is_certain && !webhook.is_conditional() {
        message += ", unless their namespace has a label that exempts it";
    }
    let exempt = match point.backend.namespace() {
        Some(own) if own != "kube-system" && !point.backend.is_url() => format!("{own} and "),
        _ => String::new(),
    };
    let mut help = format!(
        "Exclude {exempt}kube-system with a namespaceSelector on kubernetes.io/metadata.name, \
         narrow the rules, or set failurePolicy to Ignore."
    );
    if context.checks_live_objects() {
        help += &format!(
            " To get out of a deadlock, save the configuration and run `{}`.",
            delete_command(point.site.object)
        );
    }
    let (_, path) = point.site.webhook.as_ref()?;
    let finding = RULE
        .on_point(point, path.key("rules"), message)
        .server_says("Internal error occurred: failed calling webhook");
    Some(finding.help(help).severity(severity))
}

fn delaying(
    context: Context,
    point: &TrustPoint,
    webhook: Webhook,
    requirements: &Requirements,
) -> Option<Finding> {
    let seconds = webhook.timeout_seconds();
    let mut leases = requirements.0.iter().filter(|it| it.what == LEASES);
    if seconds <= LEASE_REQUEST_SECONDS
        || !leases.any(|lease| webhook.catches(&lease.request, context).is_some())
    {
        return None;
    }
    let message = format!(
        "while its backend hangs, this webhook holds up leases for {seconds} s, \
         which outlasts leader election"
    );
    let (_, path) = point.site.webhook.as_ref()?;
    let finding = RULE
        .on_point(point, path.key("timeoutSeconds"), message)
        .help("Leave leases out of the rules, or set timeoutSeconds to 3 or less.");
    Some(finding.severity(Severity::Warning))
}

impl<'a> Requirements<'a> {
    fn add(
        &mut self,
        what: &'static str,
        severity: Severity,
        Call(api_version, resource, operations): Call,
        namespace: Option<&'a str>,
        labels: &'a Value,
    ) {
        let request = Request {
            api_version,
            resource,
            operations,
            namespace,
            labels,
        };
        self.0.push(Requirement {
            what,
            severity,
            request,
        });
    }

    /// What the backend needs in order to start, be reached and stay up.
    fn add_backend<'g: 'a>(&mut self, graph: &Graph, point: &TrustPoint<'g>) {
        let (backend, own) = (&point.backend, point.backend.namespace());
        let Some(service) = backend.service.found() else {
            return;
        };
        let selector = &service.value["spec"]["selector"];
        if !selector.is_object() {
            return;
        }
        // Without the workload, the pods are known only by the labels that select them.
        let mut severity = Severity::Error;
        if backend.workloads.is_empty() {
            severity = Severity::Warning;
            self.add_pod(severity, own, selector);
        }
        for workload in &backend.workloads {
            self.add_pod(severity, own, workload.pod_labels());
        }
        let slices = Call("discovery.k8s.io/v1", "endpointslices", WRITE);
        self.add("its own endpoints", severity, slices, own, service.labels());

        let warning = Severity::Warning;
        for workload in &backend.workloads {
            let (what, labels) = ("its own rollouts", workload.object.labels());
            let resource = match workload.object.kind() {
                "Deployment" => "deployments",
                "StatefulSet" => "statefulsets",
                "DaemonSet" => "daemonsets",
                _ => continue,
            };
            let update = Call("apps/v1", resource, UPDATE);
            self.add(what, warning, update, own, labels);
            if resource == "deployments" {
                let replica_sets = Call("apps/v1", "replicasets", WRITE);
                self.add(what, warning, replica_sets, own, workload.pod_labels());
            }
        }
        let mut mounts = backend.mounts.iter();
        if mounts.any(|mount| graph.requests.producing(own, mount.secret).is_some()) {
            let renewal = Call("cert-manager.io/v1", "certificaterequests", CREATE);
            self.add("its own certificate", warning, renewal, own, &Value::Null);
        }
        self.add(LEASES, warning, LEASE, own, &Value::Null);
    }

    fn add_pod(&mut self, severity: Severity, namespace: Option<&'a str>, labels: &'a Value) {
        let what = "its own pods";
        for call in [NEW_POD, Call("v1", "pods/status", UPDATE)] {
            self.add(what, severity, call, namespace, labels);
        }
        // A binding and a token request are objects of their own, without labels.
        for resource in ["pods/binding", "serviceaccounts/token"] {
            let call = Call("v1", resource, CREATE);
            self.add(what, severity, call, namespace, &Value::Null);
        }
    }

    fn add_helm<'g: 'a>(
        &mut self,
        context: Context<'g>,
        point: &TrustPoint<'g>,
        labels: &'a Value,
    ) {
        let installed_in = if context.checks_live_objects() {
            let release = context.release_name(point.site.object);
            release.map(|(namespace, _)| namespace)
        } else {
            context.input.namespace()
        };
        let namespace = installed_in.or(point.backend.namespace());
        // A backend in another release can be brought back without this one.
        let severity = match point.backend.service.found() {
            Some(_) => Severity::Error,
            None if context.checks_live_objects() && point.backend.is_url() => Severity::Error,
            None => Severity::Warning,
        };
        let namespace = namespace.or(Some("default"));
        let what = "Helm's release Secrets";
        self.add(what, severity, SECRET, namespace, labels);
    }

    fn add_cluster(&mut self) {
        let system = Some("kube-system");
        for (what, call, namespace) in [
            ("pods in kube-system", NEW_POD, system),
            (
                "Services in kube-system",
                Call("v1", "services", CREATE),
                system,
            ),
            (
                "Secrets in kube-system (which nodes may need to join)",
                SECRET,
                system,
            ),
            ("nodes", Call("v1", "nodes", WRITE), None),
            ("nodes", Call("v1", "nodes/status", UPDATE), None),
            (LEASES, LEASE, system),
            (LEASES, LEASE, Some("kube-node-lease")),
        ] {
            self.add(what, Severity::Warning, call, namespace, &Value::Null);
        }
    }
}
