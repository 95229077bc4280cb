use serde_json::Value;

use super::common::is_worth_a_request;
use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use crate::apply::{Effect, FieldChange, HELM_MANAGER, Method, apply};
use crate::history::accounts::{DEPRECATED, NAME};
use crate::manifest::{FieldPath, Fields, Object, Step};
use crate::trust::Graph;

pub static RULE: Rule = Rule {
    name: "apply-conflict",
    level: Severity::Error,
    summary: "Server-side apply will refuse a field that another manager owns",
    explanation: "\
Helm 4 applies server-side, and the API server refuses an object that changes a field of another \
manager. The upgrade fails after the release's other objects have been updated, and \
`--dry-run=server` does not predict it.

caulk checks every field; as a post-renderer, those of workloads and of objects with a CA \
bundle. The server \
compares before it fills in defaults, so `rules` conflicts even when the chart only leaves out \
`scope`.

Leave the field to its owner, render the value that the cluster has, or take the field over with \
`--force-conflicts`. This rule needs a cluster.",
    needs: Needs::Cluster,
    runs_in_doctor: false,
    component: Component::TrustPoint,
    impact: Impact::Later,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    let (context, mut findings) = (graph.context, Vec::new());
    if !context.operation.is_helm4 {
        return findings;
    }
    for object in context.input.objects() {
        if !is_worth_a_request(context, object)
            || Method::of(context, object) != Method::ServerSide
            || !context.is_applied(object)
        {
            continue;
        }
        let mut conflicts = apply(context, object).changes;
        conflicts.retain(|change| change.effect == Effect::Conflict);
        // The server keeps the two spellings of an account alike, so they are one finding.
        if conflicts.iter().any(|it| it.path.last_key() == Some(NAME)) {
            conflicts.retain(|it| it.path.last_key() != Some(DEPRECATED));
        }
        findings.extend(conflicts.iter().filter_map(|it| on_change(object, it)));
    }
    findings
}

fn on_change(object: &Object, conflict: &FieldChange) -> Option<Finding> {
    let (path, live) = (&conflict.path, &conflict.live);
    let mut managers = live.managers.iter();
    let owner = live
        .other_owner()
        .or(managers.find(|it| it.name != HELM_MANAGER))?;
    let finding = report(object, path.clone(), owner.name);
    if path.last_key() == Some("rules") && lacks_only_scope(path.read(&object.value), live.value) {
        return Some(
            finding.help("Write `scope` in each rule, as the server has filled it in: \"*\"."),
        );
    }
    Some(finding)
}

/// The finding for a conflict with `owner`, whether the model or a dry run has shown it.
pub(super) fn report(object: &Object, path: FieldPath, owner: &str) -> Finding {
    let webhook = match path.steps() {
        [Step::Key(list), Step::Index(index), ..] if list == "webhooks" => {
            object.value[list][index]["name"].as_str()
        }
        _ => None,
    };
    let name = match path.last_key() {
        Some(key @ ("caBundle" | NAME | DEPRECATED)) => key.to_owned(),
        Some(key) if webhook.is_some() && path.steps().len() == 3 => key.to_owned(),
        _ => path.to_string(),
    };
    let message =
        format!("the upgrade will fail: {name} differs from the live value, which {owner:?} owns");
    let finding = Finding {
        webhook: webhook.map(str::to_owned),
        ..RULE.on(object, path, message)
    };
    let finding = finding
        .server_says(format!("Apply failed: conflict with {owner:?}"))
        .causes(Consequence::Refusal);
    if name == "caBundle" {
        return finding.help(format!(
            "Upgrade through caulk, or leave the field out, so that the CA of {owner:?} stays."
        ));
    }
    finding
        .help(format!(
            "Render the live value, or leave the field out so that it stays with {owner:?}. \
             To replace it, upgrade with --force-conflicts."
        ))
        .cured_by("--force-conflicts")
}

fn lacks_only_scope(rendered: &Value, live: &Value) -> bool {
    let mut rules = rendered.items().to_vec();
    for rule in rules.iter_mut().filter_map(Value::as_object_mut) {
        rule.entry("scope").or_insert_with(|| "*".into());
    }
    rules == live.items()
}
