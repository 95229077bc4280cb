//! A webhook's policy, rules and selectors, where a controller has a say in them.

use serde_json::{Value, json};

use super::{ContestedField, Kind};
use crate::apply::{Effect, Field};
use crate::history::{ChartChange, Comparison};
use crate::manifest::Fields;
use crate::trust::Graph;

const ATOMIC_FIELDS: [&str; 3] = ["rules", "namespaceSelector", "objectSelector"];
/// The labels by which AKS keeps webhooks out of its own namespaces.
const AKS_LABELS: [&str; 2] = ["control-plane", "kubernetes.azure.com/managedby"];

/// The policies, rules and selectors of live webhooks that are to keep their live value.
pub fn webhook_fields<'a>(graph: &Graph<'a>) -> Vec<ContestedField<'a>> {
    let mut contested = Vec::new();
    for point in graph.points.iter().filter(|it| it.live_bundle().is_some()) {
        let Some((_, entry)) = &point.site.webhook else {
            continue;
        };
        for key in ["failurePolicy"].into_iter().chain(ATOMIC_FIELDS) {
            let field = Field::of(graph.context, point.site.object, entry.key(key));
            let kind = if key == "failurePolicy" {
                policy_contest(&field)
            } else {
                atomic_contest(&field)
            };
            if let Some(kind) = kind {
                let record = Comparison::record(field.rendered, kind != Kind::Defaulted);
                contested.push(ContestedField::written(field, kind, Some(record)));
            }
        }
    }
    contested
}

/// Contests a policy that someone has raised to Fail. A weaker one must not outlast the chart's.
fn policy_contest<'a>(field: &Field) -> Option<Kind<'a>> {
    let is_raised = field.rendered? == "Ignore"
        && field.live.value == "Fail"
        && field.live.other_owner().is_some();
    if !is_raised {
        return None;
    }
    let comparison = Comparison::of(field, field.rendered);
    (comparison.is_written && comparison.chart != ChartChange::Changed)
        .then_some(Kind::FailurePolicy)
}

/// Contests rules or a selector that a controller has changed. A hand edit is not kept: undoing one
/// is a reason to run an upgrade.
fn atomic_contest<'a>(field: &Field) -> Option<Kind<'a>> {
    let (rendered, live) = (field.rendered?, field.live_value()?);
    if with_defaults(rendered) == with_defaults(live) {
        let needs_defaults = field.effect(Some(rendered)) == Effect::Conflict;
        return needs_defaults.then_some(Kind::Defaulted);
    }
    field.live.writer()?;
    let comparison = Comparison::of(field, Some(rendered));
    let is_unchanged = match comparison.chart {
        ChartChange::Unchanged => comparison.is_written,
        // The live selector includes the chart's, whatever was previously rendered.
        ChartChange::Changed | ChartChange::Unknown => is_extended_by_aks(rendered, live),
    };
    is_unchanged.then_some(Kind::Atomic)
}

/// Rules or a selector as the server stores them.
fn with_defaults(value: &Value) -> Value {
    match value {
        Value::Array(rules) => rules.iter().map(with_scope).collect(),
        _ => {
            let mut parts = value.as_object().cloned().unwrap_or_default();
            parts.retain(|_, part| part.entries().next().is_some() || !part.items().is_empty());
            Value::Object(parts)
        }
    }
}

fn with_scope(rule: &Value) -> Value {
    let mut rule = rule.clone();
    if rule.is_object() && rule["scope"].is_null() {
        rule["scope"] = json!("*");
    }
    rule
}

/// Whether `live` is the chart's selector plus AKS's exclusions, and nothing else.
fn is_extended_by_aks(rendered: &Value, live: &Value) -> bool {
    let own = rendered["matchExpressions"].items();
    let (kept, added): (Vec<_>, Vec<_>) = live["matchExpressions"]
        .items()
        .iter()
        .partition(|expression| own.contains(expression));
    kept.len() == own.len()
        && with_defaults(rendered)["matchLabels"] == with_defaults(live)["matchLabels"]
        && !added.is_empty()
        && added
            .iter()
            .all(|expression| AKS_LABELS.contains(&expression["key"].text()))
}
