mod reset;

use super::common::{is_deployed_by_helm, is_kept, without_repeats};
use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use crate::apply::{Effect, Field};
use crate::context::Context;
use crate::history::edits::Recorded;
use crate::manifest::{FieldPath, Fields, Object};
use crate::trust::Graph;

pub static RULE: Rule = Rule {
    name: "overwritten-field",
    level: Severity::Warning,
    summary: "Each upgrade resets a field that belongs to a controller",
    explanation: "\
An autoscaler owns its workload's `replicas`, and the control plane owns the `rules` of an \
aggregated ClusterRole. When the manifest has the field too, even as `rules: []`, a client-side \
upgrade resets it until the controller notices, and a server-side one fails with a conflict. With \
a cluster, this rule also reports any other rendered field that a controller has changed.

Leave the field out. The client-side upgrade that drops it deletes the live value once, which \
scales a workload to 1. An upgrade through caulk avoids that, and also keeps a field that the \
chart still renders if the configuration names it under `keep`.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    component: Component::Workload,
    impact: Impact::Later,
    quotes_value: true,
    check,
};

/// Each kind of autoscaler, with its fields for the least and the most replicas.
const AUTOSCALERS: [(&str, &str, &str); 2] = [
    ("HorizontalPodAutoscaler", "minReplicas", "maxReplicas"),
    ("ScaledObject", "minReplicaCount", "maxReplicaCount"),
];

fn check(graph: &Graph) -> Vec<Finding> {
    let (context, mut findings) = (graph.context, Vec::new());
    for (kind, least, most) in AUTOSCALERS {
        for autoscaler in context.input.of_kind(kind) {
            let spec = &autoscaler.value["spec"];
            let Some(workload) = scaled_by(context, autoscaler) else {
                continue;
            };
            let replicas = &workload.value["spec"]["replicas"];
            let is_pinned =
                replicas.is_number() && *replicas == spec[least] && *replicas == spec[most];
            if !is_pinned {
                findings.extend(on_replicas(context, workload, autoscaler));
            }
        }
    }
    for role in context.input.of_kind("ClusterRole") {
        findings.extend(on_aggregated_rules(context, role));
    }
    for object in context.input.objects() {
        findings.extend(reset::check(context, object));
    }
    without_repeats(findings)
}

fn scaled_by<'a>(context: Context<'a>, autoscaler: &'a Object) -> Option<&'a Object> {
    let target = &autoscaler.value["spec"]["scaleTargetRef"];
    let kind = target["kind"].non_empty().unwrap_or("Deployment");
    let namespace = context.input.namespace_of(autoscaler);
    context.input.find(kind, namespace, target["name"].text())
}

fn on_replicas<'a>(
    context: Context<'a>,
    workload: &'a Object,
    autoscaler: &Object,
) -> Option<Finding> {
    let path = FieldPath::of("spec.replicas");
    if is_kept(context, workload, &path) {
        return None;
    }
    let field = Field::of(context, workload, path.clone());
    if matches!(field.record_on(Some(workload)), Recorded::Field(record) if record.is_live_value) {
        return None;
    }
    let running = field.live_value().and_then(|live| live.as_u64());
    let Some(replicas) = path.read(&workload.value).as_u64() else {
        let running = running?;
        if running == 1 || field.effect(field.rendered) != Effect::Deleted {
            return None;
        }
        let message = format!(
            "replicas has left the manifest, so this upgrade scales the {running} \
             that {autoscaler} chose to 1"
        );
        let finding = on_field(&field, message);
        return Some(finding.help("Upgrade through caulk."));
    };
    let mut message = format!("each upgrade resets replicas to {replicas}, against {autoscaler}");
    if let Some(running) = running
        && running != replicas
    {
        message += &format!("; there are {running} now");
    }
    Some(on_field(&field, message).help(
        "Leave replicas out while the autoscaler is on, \
         or name it under `keep` and upgrade through caulk.",
    ))
}

fn on_aggregated_rules<'a>(context: Context<'a>, role: &'a Object) -> Option<Finding> {
    let path = FieldPath::of("rules");
    let rules = path.read(&role.value).as_array()?;
    if !role.value["aggregationRule"].is_object() || role.is_hook() || is_kept(context, role, &path)
    {
        return None;
    }
    let field = Field::of(context, role, path);
    if !rules.is_empty() {
        let message = "the control plane replaces the rules of an aggregated role, \
                       so these grant nothing";
        let finding = on_field(&field, message.into());
        return Some(finding.help("Move them to a role that the aggregationRule selects."));
    }
    let message = "each upgrade empties the rules that the control plane has gathered here, \
                   or conflicts with it under server-side apply";
    let finding = on_field(&field, message.into()).help("Leave `rules` out.");
    // It is the form in Kubernetes' own manual, and Helm 4 is the tool that fails on it.
    if is_deployed_by_helm(context, role) {
        Some(finding)
    } else {
        Some(finding.at_most(Severity::Note))
    }
}

fn on_field(field: &Field, message: String) -> Finding {
    let finding = RULE.on(field.object, field.path.clone(), message);
    if field.live_value().is_none() {
        return finding;
    }
    match field.effect(field.rendered) {
        Effect::Overwritten | Effect::Deleted => finding.causes(Consequence::Gap),
        // A conflict is for `apply-conflict` to report.
        Effect::Untouched | Effect::Conflict => finding,
    }
}
