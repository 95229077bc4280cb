//! The replicas of a workload that a chart leaves to its autoscaler.

use super::{ContestedField, Kind};
use crate::apply::Field;
use crate::context::Context;
use crate::history::Comparison;
use crate::manifest::{FieldPath, Fields, Object};

const AUTOSCALERS: [&str; 2] = ["HorizontalPodAutoscaler", "ScaledObject"];
/// What the server puts in place of a count that Helm deletes.
const DEFAULT_REPLICAS: u64 = 1;

/// The live `replicas` of each workload that renders none and has an autoscaler in the input.
pub fn autoscaled_replicas(context: Context<'_>) -> Vec<ContestedField<'_>> {
    let mut contested = Vec::new();
    for kind in AUTOSCALERS {
        for autoscaler in context.input.of_kind(kind) {
            contested.extend(unrendered_replicas(context, autoscaler));
        }
    }
    contested
}

fn unrendered_replicas<'a>(
    context: Context<'a>,
    autoscaler: &'a Object,
) -> Option<ContestedField<'a>> {
    let target = &autoscaler.value["spec"]["scaleTargetRef"];
    let kind = target["kind"].non_empty().unwrap_or("Deployment");
    let namespace = context.input.namespace_of(autoscaler);
    let workload = context.input.find(kind, namespace, target["name"].text())?;
    let path = FieldPath::of("spec.replicas");
    if !path.read(&workload.value).is_null() || workload.is_hook() {
        return None;
    }
    let field = Field::of(context, workload, path);
    // An autoscaler leaves a workload at zero alone, so keeping that would keep it down.
    if field.live_value()?.as_u64()? <= DEFAULT_REPLICAS {
        return None;
    }
    let record = Comparison::record(field.rendered, true);
    Some(ContestedField::written(field, Kind::Replicas, Some(record)))
}
