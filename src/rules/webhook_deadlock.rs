use serde_json::{Value, json};

use super::finding::delete_command;
use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::manifest::Fields;
use crate::trust::{Context, Graph, Request, TrustPoint};

pub static RULE: Rule = Rule {
    name: "webhook-deadlock",
    level: Severity::Error,
    summary: "A fail-closed webhook blocks what is needed to bring it back",
    explanation: "\
`failurePolicy` defaults to Fail, and no namespace is exempt. While the backend is down, every request that the \
webhook matches is refused.

It is an error when that includes the backend's own pods, or the Secrets in which Helm records releases: then \
neither a restart nor `helm rollback` can help. It is a warning for what kube-system, nodes and leases need, and \
when a namespace label that caulk cannot see may exempt the backend. `matchConditions` are not evaluated, and lower \
the finding to a note.

Exclude the backend's namespace and kube-system with a `namespaceSelector` on `kubernetes.io/metadata.name`. \
Cluster-scoped objects ignore that selector, so narrow `rules` too.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    part: Part::TrustPoint,
    impact: Impact::Later,
    quotes_value: true,
    check: |graph: &Graph| graph.points.iter().filter_map(|point| report(graph.context, point)).collect(),
};

const CREATE: &[&str] = &["CREATE"];
const WRITE: &[&str] = &["CREATE", "UPDATE"];

/// A description, then the request's group, resource, operations and namespace.
type ClusterNeed = (
    &'static str,
    &'static str,
    &'static str,
    &'static [&'static str],
    Option<&'static str>,
);

const CLUSTER_NEEDS: [ClusterNeed; 6] = [
    (
        "pods in kube-system",
        "",
        "pods",
        CREATE,
        Some("kube-system"),
    ),
    (
        "Services in kube-system",
        "",
        "services",
        CREATE,
        Some("kube-system"),
    ),
    (
        "Secrets in kube-system (which nodes may need to join)",
        "",
        "secrets",
        WRITE,
        Some("kube-system"),
    ),
    ("nodes", "", "nodes", WRITE, None),
    (
        "leases",
        "coordination.k8s.io",
        "leases",
        WRITE,
        Some("kube-system"),
    ),
    (
        "leases",
        "coordination.k8s.io",
        "leases",
        WRITE,
        Some("kube-node-lease"),
    ),
];

struct Need<'a> {
    what: &'static str,
    severity: Severity,
    request: Request<'a>,
}

fn report<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Option<Finding> {
    let (webhook, path) = point.site.webhook.as_ref()?;
    let default_policy = if point.site.object.api_version().ends_with("/v1beta1") {
        "Ignore"
    } else {
        "Fail"
    };
    if webhook["failurePolicy"]
        .non_empty()
        .unwrap_or(default_policy)
        != "Fail"
    {
        return None;
    }
    let mut blocked: Vec<_> = needs(context, point)
        .into_iter()
        .filter_map(|need| {
            Some((
                need.what,
                if need.request.is_caught_by(webhook, context)?.is_certain() {
                    need.severity
                } else {
                    Severity::Warning
                },
            ))
        })
        .collect();
    blocked.dedup();
    let severity = blocked.iter().map(|&(_, severity)| severity).max()?;
    let mut message = format!(
        "while its backend is down, this fail-closed webhook blocks {}",
        list(&blocked.iter().map(|&(what, _)| what).collect::<Vec<_>>())
    );
    let is_conditional = !webhook["matchConditions"].items().is_empty();
    if is_conditional {
        message += ", unless its matchConditions exempt them";
    }
    let exempt = point
        .backend
        .namespace()
        .filter(|&own| own != "kube-system" && !point.backend.is_url())
        .map(|own| format!("{own} and "))
        .unwrap_or_default();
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
    let finding = RULE
        .on_point(point, path.key("rules"), message)
        .server_says("Internal error occurred: failed calling webhook")
        .help(help);
    Some(finding.severity(if is_conditional {
        Severity::Note
    } else {
        severity
    }))
}

fn needs<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Vec<Need<'a>> {
    let (backend, own) = (&point.backend, point.backend.namespace());
    let own_pods = |severity, labels: &Value| Need {
        what: "its own pods",
        severity,
        request: Request {
            group: "",
            resource: "pods",
            operations: CREATE,
            namespace: own,
            labels: labels.clone(),
        },
    };
    let mut needs: Vec<_> = backend
        .workloads
        .iter()
        .map(|workload| own_pods(Severity::Error, workload.pod_labels()))
        .collect();
    // Without the workload, the pods are known only by the labels that select them.
    if let (true, Some(service)) = (needs.is_empty(), backend.service.found()) {
        let selector = &service.value["spec"]["selector"];
        needs.extend(
            selector
                .is_object()
                .then(|| own_pods(Severity::Warning, selector)),
        );
    }

    let installed_in = if context.checks_live_objects() {
        context
            .release_name(point.site.object)
            .map(|(namespace, _)| namespace)
    } else {
        context.input.namespace()
    };
    let labels = json!({
        "owner": "helm",
        "name": context.operation.release.as_deref().unwrap_or("release"),
        "status": "deployed",
    });
    let request = Request {
        group: "",
        resource: "secrets",
        operations: WRITE,
        namespace: installed_in.or(own).or(Some("default")),
        labels,
    };
    needs.push(Need {
        what: "Helm's release Secrets",
        severity: Severity::Error,
        request,
    });

    needs.extend(
        CLUSTER_NEEDS.map(|(what, group, resource, operations, namespace)| Need {
            what,
            severity: Severity::Warning,
            request: Request {
                group,
                resource,
                operations,
                namespace,
                labels: Value::Null,
            },
        }),
    );
    needs
}

fn list(items: &[&str]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => items.concat(),
    }
}
