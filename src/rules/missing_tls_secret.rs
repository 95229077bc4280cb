use super::finding::restart_command;
use super::{Finding, Impact, Needs, Part, Rule, Severity};

use crate::trust::{Backend, Graph, Mount, Serving, TrustPoint, Workload};

pub static RULE: Rule = Rule {
    name: "missing-tls-secret",
    level: Severity::Error,
    summary: "The Secret that holds the backend's certificate is absent from the cluster",
    explanation: "\
A pod cannot start while a Secret that it mounts is missing. A backend that keeps its CA and its serving pair in two \
Secrets may not notice when only the pair is gone.

Restore the Secret, or make whatever issued it run again. This rule needs a cluster.",
    needs: Needs::Cluster,
    runs_in_doctor: true,
    part: Part::Secret,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let context = graph.context;
    let relevant = graph
        .points
        .iter()
        .filter(|point| context.checks_live_objects() || !point.source.is_writer());
    relevant
        .filter_map(|point| mounted(graph, point).or_else(|| pair(point)))
        .collect()
}

fn mounted<'a>(graph: &Graph<'a>, point: &TrustPoint<'a>) -> Option<Finding> {
    let (context, backend) = (graph.context, &point.backend);
    let served = point.serving().map(|serving| serving.secret.object.name());
    let is_needed =
        |mount: &&Mount| !mount.optional && served.is_none_or(|served| served == mount.secret);
    let mut required = backend.mounts.iter().filter(is_needed).filter(|mount| {
        graph
            .requests
            .producing(backend.namespace(), mount.secret)
            .is_none()
    });
    let secret = required
        .find(|mount| {
            context.is_gone(
                point.site.object,
                "Secret",
                backend.namespace(),
                mount.secret,
            )
        })?
        .secret;
    if served.is_some() {
        let finding = RULE.on_bundle(
            point,
            format!("this upgrade deletes the Secret {secret}, which the backend still mounts"),
        );
        return Some(finding.help("Keep it in the chart, or mount another."));
    }
    let finding = RULE.on_bundle(
        point,
        format!(
            "the backend mounts the Secret {secret}, which does not exist, so its pods cannot start"
        ),
    );
    let may_be_made = !context.checks_live_objects()
        && (context.operation.hides_hooks || graph.workloads.iter().any(Workload::is_job));
    Some(if may_be_made {
        finding
            .at_most(Severity::Warning)
            .help("Create it, unless a hook of this chart does.")
    } else {
        finding.help("Create or restore the Secret, or make whatever issues it run again.")
    })
}

fn pair(point: &TrustPoint) -> Option<Finding> {
    let backend = &point.backend;
    if !point.observations().is_empty() || !point.searches_nearby() {
        return None;
    }
    let nearby = backend.nearby_secrets();
    let authority = nearby.iter().find(|secret| {
        secret.certificates().any(|certificate| certificate.is_ca)
            && Serving::candidates(secret).is_empty()
    })?;
    let is_trusted = authority
        .certificates()
        .any(|certificate| point.bundle.certificates.contains(certificate));
    let authority = authority.object;
    let (missing, severity) = match backend.missing_named_secret() {
        Some(name) => (
            format!("the Secret {name} for its serving pair is gone"),
            Severity::Error,
        ),
        None if expects_pair(backend, authority.name()) => (
            "the Secret for its serving pair is gone".to_owned(),
            Severity::Error,
        ),
        None if is_trusted && backend.is_down() => (
            "no Secret holds a serving pair, which is fine only if it keeps one in memory"
                .to_owned(),
            Severity::Warning,
        ),
        None => return None,
    };
    let help = format!(
        "Make the backend issue a new pair: `{}`. If it does not, delete {authority} and restart it again.",
        restart_command(point)
    );
    Some(
        RULE.on_bundle(
            point,
            format!("the backend's CA is in {authority}, but {missing}"),
        )
        .at_most(severity)
        .help(help),
    )
}

/// Many backends store only a CA and keep the pair in memory. One whose CA is named for the Service's
/// certificate stores both.
fn expects_pair(backend: &Backend, authority: &str) -> bool {
    let is_qualified = authority
        .strip_suffix("-ca")
        .is_some_and(|stem| stem.ends_with("tls"));
    authority.starts_with(&backend.host) || is_qualified
}
