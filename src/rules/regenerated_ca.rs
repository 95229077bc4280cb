use std::collections::HashSet;

use super::common::{each_point, is_kept, is_rendered_again, second_render};
use super::finding::UNKNOWN_AUTHORITY;
use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use crate::context::{CaSource, Context, Mode};
use crate::manifest::{FieldPath, Fields};
use crate::trust::{Graph, TlsSecret, TrustPoint, Workload, looks_like_tls};

pub static RULE: Rule = Rule {
    name: "regenerated-ca",
    level: Severity::Warning,
    summary: "The chart makes a new CA at every render",
    explanation: "\
`genCA` gives a new CA on each upgrade. The bundle changes at once, while running pods go on \
serving the old certificate, so calls fail until they restart. GitOps tools see permanent drift.

Reuse the live Secret with `lookup`, or upgrade through caulk, which keeps the live pair while it \
is sound. A plan also reports a regenerated certificate that no webhook uses, since its clients \
may trust the old one.

caulk recognises such a CA by its usages and by a start date after the render began, so this rule \
needs a chart or a pipe from Helm, not a saved file. It is a note when `lookup` keeps the pair, \
as lint sees by playing an upgrade.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    component: Component::Authority,
    impact: Impact::Later,
    quotes_value: true,
    check: |graph| [each_point(graph, report), on_other_certificates(graph)].concat(),
};

fn is_at_risk(point: &TrustPoint) -> bool {
    // A first install has nothing to lose, nor has a bundle that goes on trusting the running pods.
    let mut live = point.live_certificates().iter();
    let trusts_old_pods = live.any(|live| point.bundle.certificates.contains(live));
    point.source == CaSource::Secret
        && point.is_regenerated()
        && !point.live.is_absent()
        && !trusts_old_pods
}

fn report(context: Context, point: &TrustPoint) -> Option<Finding> {
    const HELP: &str =
        "Reuse the live Secret with `lookup`, or upgrade through caulk, which keeps the live pair.";
    if !is_at_risk(point) {
        return None;
    }
    let secret = point.rendered.as_ref()?.secret.object;
    let lookups = context.operation.lookups.as_ref();
    let may_look_up = || lookups.is_some_and(|lookups| lookups.may_read(secret.name()));
    if is_rendered_again(context, secret).unwrap_or_else(may_look_up) {
        let message = format!("without a cluster, every render makes a new CA for {secret}");
        let finding = RULE.on_bundle(point, message);
        return Some(finding.at_most(Severity::Note).help(
            "The chart calls `lookup`, which may keep the live pair under Helm, but not under \
             Argo CD.",
        ));
    }
    let workloads = &point.backend.workloads;
    let gap = if !workloads.is_empty() && workloads.iter().all(|it| restarts_itself(context, it)) {
        "so calls fail for as long as the rollout lasts"
    } else {
        "while running pods keep the old certificate"
    };
    let caveat = if lookups.is_none()
        && second_render(context).is_none()
        && !context.cluster.has_cluster()
    {
        "; a `lookup` in the chart, which caulk cannot see here, may keep the pair"
    } else {
        ""
    };
    let message = format!("every render makes a new CA for {secret}, {gap}{caveat}");
    let finding = RULE.on_bundle(point, message);
    Some(finding.server_says(UNKNOWN_AUTHORITY).help(HELP))
}

/// The live certificates that a forecast sees replaced by chance, in Secrets of no trust point.
fn on_other_certificates(graph: &Graph) -> Vec<Finding> {
    let (context, mut findings) = (graph.context, Vec::new());
    let backends = graph.points.iter().flat_map(|point| &point.backend.mounts);
    let mut mounted: HashSet<_> = backends.map(|mount| mount.secret).collect();
    let pairs = graph.points.iter().filter_map(|it| it.rendered.as_ref());
    mounted.extend(pairs.map(|it| it.secret.object.name()));
    for secret in context.input.of_kind("Secret") {
        if context.mode != Mode::Forecast
            || mounted.contains(secret.name())
            || !context.is_applied(secret)
        {
            continue;
        }
        let Some(live) = context.live(secret).found().map(TlsSecret::read) else {
            continue;
        };
        let replaced = TlsSecret::read(secret).entries.into_iter().find(|entry| {
            entry.certificates.iter().any(|it| context.is_fresh(it))
                && live
                    .entry(entry.key)
                    .is_some_and(|old| old.certificates != entry.certificates)
                && !is_kept(context, secret, &FieldPath::of("data").key(entry.key))
        });
        findings.extend(replaced.map(|entry| {
            let message =
                "every render makes a new certificate, which clients that trust the old one refuse";
            let finding = RULE
                .on(secret, entry.path, message)
                .causes(Consequence::Gap);
            finding
                .help("Reuse the live Secret with `lookup`, or give the certificate in the values.")
        }));
    }
    findings
}

/// Whether the pod template differs at each render, as it does with a checksum of the Secret.
fn restarts_itself(context: Context, workload: &Workload) -> bool {
    let object = workload.object;
    let Some(second) = second_render(context) else {
        let mut annotations = workload.pod_metadata()["annotations"].entries();
        return annotations.any(|(key, _)| {
            key.contains("checksum") && (looks_like_tls(key) || key.contains("secret"))
        });
    };
    let namespace = context.input.namespace_of(object);
    let again = second.find(object.kind(), namespace, object.name());
    again.is_some_and(|again| {
        workload.template.read(&again.value) != workload.template.read(&object.value)
    })
}
