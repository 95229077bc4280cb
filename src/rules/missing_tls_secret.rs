use std::rc::Rc;

use super::common::called_points;
use super::finding::restart_command;
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::manifest::Fields;
use crate::trust::{Backend, Graph, Mount, Serving, TlsSecret, TrustPoint, Workload};

pub static RULE: Rule = Rule {
    name: "missing-tls-secret",
    level: Severity::Error,
    summary: "The Secret that holds the backend's certificate is absent from the cluster",
    explanation: "\
A pod cannot start while a Secret that it mounts is missing. A backend that keeps its CA and its \
serving pair in two Secrets may not notice when only the pair is gone. `caulk doctor` also reports \
any other Secret, or key of one, that the backend must mount: its pods work until they restart.

Restore the Secret, or make whatever issued it run again. This rule needs a cluster.",
    needs: Needs::Cluster,
    runs_in_doctor: true,
    component: Component::Secret,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

const RESTORE_IT: &str = "Create or restore the Secret, or make whatever issues it run again.";

fn check(graph: &Graph) -> Vec<Finding> {
    let mut findings = Vec::new();
    for point in called_points(graph) {
        if graph.context.checks_live_objects() {
            findings.extend(unmountable(point).or_else(|| lost_pair(point)));
        } else if !point.source.is_writer() {
            findings.extend(gone_after_deployment(graph, point));
        }
    }
    findings
}

/// A Secret, or a key of one, without which the kubelet will not start the live backend's pods.
fn unmountable(point: &TrustPoint) -> Option<Finding> {
    let backend = &point.backend;
    for mount in backend.mounts.iter().filter(|mount| !mount.optional) {
        let (secret, seen) = (mount.secret, backend.live_secret(mount));
        if seen.is_absent() {
            return Some(absent(point, secret).help(RESTORE_IT));
        }
        let mut keys = mount.items.iter().map(|item| item["key"].text());
        if let Some(live) = seen.found()
            && let Some(key) = keys.find(|&key| live.value["data"].get(key).is_none())
        {
            let message = format!(
                "the backend mounts the key {key} of the Secret {secret}, which lacks it, \
                 so its pods cannot start"
            );
            let finding = RULE.on_bundle(point, message);
            return Some(finding.help("Restore the key, or mount one that the Secret has."));
        }
    }
    None
}

fn absent(point: &TrustPoint, secret: &str) -> Finding {
    let message = format!(
        "the backend mounts the Secret {secret}, which does not exist, so its pods cannot start"
    );
    RULE.on_bundle(point, message)
}

fn gone_after_deployment<'a>(graph: &Graph<'a>, point: &TrustPoint<'a>) -> Option<Finding> {
    let mut mounts = point.backend.mounts.iter();
    let secret = mounts
        .find(|mount| will_be_missed(graph, point, mount))?
        .secret;
    if point.serving().is_some() {
        let message =
            format!("this upgrade deletes the Secret {secret}, which the backend still mounts");
        let finding = RULE.on_bundle(point, message);
        return Some(finding.help("Keep it in the chart, or mount another."));
    }
    if graph.context.operation.hides_hooks || graph.workloads.iter().any(Workload::is_job) {
        let finding = absent(point, secret).at_most(Severity::Warning);
        return Some(finding.help("Create it, unless a hook of this chart does."));
    }
    let mut live_mounts = point.backend.live_mounts().into_iter();
    Some(Finding {
        is_preexisting: live_mounts.any(|it| it.secret == secret),
        ..absent(point, secret).help(RESTORE_IT)
    })
}

fn will_be_missed<'a>(graph: &Graph<'a>, point: &TrustPoint<'a>, mount: &Mount) -> bool {
    let (context, namespace) = (graph.context, point.backend.namespace());
    let served = point.serving().map(|serving| serving.secret.object.name());
    !mount.optional
        && served.is_none_or(|served| served == mount.secret)
        && graph.requests.producing(namespace, mount.secret).is_none()
        && context.is_gone(point.site.object, "Secret", namespace, mount.secret)
}

/// A backend that reads its Secrets through the API, and has only its CA left.
fn lost_pair(point: &TrustPoint) -> Option<Finding> {
    let backend = &point.backend;
    if !point.observations().is_empty() || !point.searches_nearby() {
        return None;
    }
    let mut nearby = backend.nearby_secrets().iter();
    let stored = nearby.find(|secret| holds_only_an_authority(secret))?;
    let (authority, bundle) = (stored.object, &point.bundle.certificates);
    let (missing, severity) = match backend.missing_named_secret() {
        Some(name) => (
            format!("the Secret {name} for its serving pair is gone"),
            Severity::Error,
        ),
        None if expects_pair(backend, authority.name()) => (
            "the Secret for its serving pair is gone".to_owned(),
            Severity::Error,
        ),
        None if stored.certificates().any(|it| bundle.contains(it)) && backend.is_down() => (
            "no Secret holds a serving pair, which is fine only if it keeps one in memory".into(),
            Severity::Warning,
        ),
        None => return None,
    };
    let message = format!("the backend's CA is in {authority}, but {missing}");
    let help = format!(
        "Make the backend issue a new pair: `{}`. If it does not, delete {authority} and restart \
         it again.",
        restart_command(point)
    );
    Some(RULE.on_bundle(point, message).at_most(severity).help(help))
}

fn holds_only_an_authority(secret: &Rc<TlsSecret>) -> bool {
    secret.certificates().any(|it| it.is_ca) && Serving::candidates(secret).is_empty()
}

/// Many backends store only a CA and keep the pair in memory. One whose CA is named for the
/// Service's certificate stores both.
fn expects_pair(backend: &Backend, authority: &str) -> bool {
    authority.starts_with(&backend.host) || authority.ends_with("tls-ca")
}
