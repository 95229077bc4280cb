mod calls;

use std::cell::OnceCell;

use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::apply::apply;
use crate::cluster::Seen;
use crate::history::bundle::{BundlesByService, Inheritance, certificates_in};
use crate::trust::Graph;
use calls::Calls;

pub static RULE: Rule = Rule {
    name: "failing-calls",
    level: Severity::Error,
    summary: "After the upgrade, the API server cannot call a webhook or APIService",
    explanation: "\
The `caBundle` that Helm leaves in the cluster must accept the certificate that new pods will \
mount, and the one that the running pods go on serving until they are replaced. It is a `gap` when \
a rollout or an injector will end the failure, an `outage` when it takes a person, and a warning \
when the certificate cannot be seen. Calls that fail already are reported, and leave the verdict \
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
