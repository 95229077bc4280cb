mod calls;

use std::cell::OnceCell;

use super::admission::Webhook;
use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use crate::apply::apply;
use crate::cluster::Seen;
use crate::context::Context;
use crate::history::bundle::{BundlesByService, Inheritance, certificates_in};
use crate::trust::{Graph, TrustPoint};
use calls::Calls;

pub static RULE: Rule = Rule {
    name: "failing-calls",
    level: Severity::Error,
    summary: "After the upgrade, the API server cannot call a webhook or APIService",
    explanation: "\
The `caBundle` that Helm leaves in the cluster must accept the certificate that new pods will \
mount, and the one that the running pods go on serving until they are replaced. It is a `gap` when \
a rollout or an injector will end the failure, an `outage` when it takes a person, and a warning \
when the certificate cannot be seen. A backend that is scaled to zero, or whose certificate lacks \
the name of a renamed Service, fails them too. Calls that fail already are reported, and leave the verdict \
alone.

Upgrade through caulk, which keeps the CAs that pods still need. Only `caulk plan` and \
`caulk audit` run this rule.",
    needs: Needs::Forecast,
    runs_in_doctor: false,
    component: Component::Authority,
    impact: Impact::Later,
    quotes_value: false,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let (context, by_service) = (graph.context, OnceCell::new());
    let mut findings = Vec::new();
    for points in graph
        .points
        .chunk_by(|a, b| std::ptr::eq(a.site.object, b.site.object))
    {
        let object = points[0].site.object;
        if !context.is_applied(object) || matches!(points[0].live, Seen::Hidden) {
            continue;
        }
        findings.extend(points.iter().filter_map(|it| without_pods(context, it)));
        let after = apply(context, object);
        for point in points
            .iter()
            .filter(|it| it.is_verified() && !after.is_refused)
        {
            let path = point
                .site
                .bundle_path()
                .counterpart(&object.value, &after.value);
            let bundle = certificates_in(path.and_then(|path| path.get(&after.value)));
            let before = Inheritance::of(context, point, || {
                by_service.get_or_init(|| BundlesByService::of(graph))
            });
            findings.extend(Calls::new(context, point, before, bundle).report());
        }
    }
    findings
}

/// Reports a backend that the upgrade scales to zero, unless its webhook fails open.
fn without_pods<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Option<Finding> {
    let workloads = &point.backend.workloads;
    let is_needed = point.is_called() && Webhook::at(&point.site).is_none_or(Webhook::fails_closed);
    let mut objects = workloads.iter().map(|it| it.object);
    let ends_at_zero = objects.clone().all(|it| it.value["spec"]["replicas"] == 0);
    let runs = objects.any(|it| {
        context
            .live(it)
            .found()
            .is_some_and(|it| it.value["spec"]["replicas"] != 0)
    });
    (is_needed && ends_at_zero && runs).then(|| {
        let message = format!(
            "calls to {} fail: its pods are scaled to zero",
            point.backend.address
        );
        let finding = RULE.on_point(point, point.site.config.clone(), message);
        finding
            .help("Keep a replica, or turn the webhook off too.")
            .causes(Consequence::Outage)
    })
}
