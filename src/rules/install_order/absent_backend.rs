//! Objects that an upgrade sends to the release's own webhook while its backend has no pod.

use super::RULE;
use super::early_object::Creation;
use crate::context::Mode;
use crate::history::pods::restarts;
use crate::history::rollout::stops_all_pods_at_once;
use crate::manifest::FieldPath;
use crate::rules::admission::{Request, Webhook};
use crate::rules::{Consequence, Finding, stage};
use crate::trust::Graph;

/// Helm changes workloads before custom resources, and waits for nothing in between.
pub fn check(graph: &Graph) -> Vec<Finding> {
    let (context, mut findings, mut objects) = (graph.context, Vec::new(), None);
    for point in graph
        .points
        .iter()
        .filter(|_| context.mode == Mode::Forecast)
    {
        let workloads = &point.backend.workloads;
        let goes_down = |it| stops_all_pods_at_once(it) && restarts(context, it);
        let Some(webhook) = Webhook::at(&point.site).filter(|it| it.fails_closed()) else {
            continue;
        };
        if workloads.is_empty() || !workloads.iter().all(goes_down) {
            continue;
        }
        for Creation {
            object,
            resource,
            namespace,
        } in objects
            .get_or_insert_with(|| Creation::all_in(context.input))
            .iter()
        {
            let last = context.last(object).found();
            let request = Request {
                api_version: object.api_version(),
                resource,
                operations: if last.is_some() {
                    &["UPDATE"]
                } else {
                    &["CREATE"]
                },
                namespace: *namespace,
                labels: object.labels(),
            };
            if !stage::precedes_webhooks(object)
                && !object.is_hook()
                && last.is_none_or(|last| *last.value != *object.value)
                && webhook.catches(&request, context).is_some()
            {
                let message = format!(
                    "Helm changes it while the rollout of {} may have left the fail-closed {} without a pod",
                    workloads[0].object, point.site.object
                );
                let finding = RULE.on(object, FieldPath::of("kind"), message);
                let help = "If the upgrade fails there, run it again once the pods are ready.";
                findings.push(finding.help(help).causes(Consequence::Unknown));
            }
        }
    }
    findings
}
