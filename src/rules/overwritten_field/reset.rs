//! Live values that a controller has set, and that Helm will reset although the chart stands still.

use super::RULE;
use crate::apply::{Effect, Field};
use crate::context::Context;
use crate::manifest::{FieldPath, Fields, Object};
use crate::rules::common::{is_kept, last_version};
use crate::rules::live::is_worth_a_request;
use crate::rules::live::owned::differences;
use crate::rules::{Consequence, Finding};
use crate::trust::{Site, Workload, looks_like_tls};

pub fn check<'a>(context: Context<'a>, object: &'a Object) -> Vec<Finding> {
    let mut findings = Vec::new();
    // Trust points have rules of their own.
    if is_worth_a_request(context, object)
        && !Site::can_be_in(object)
        && let Some(last) = last_version(context, object)
        && let Some(live) = context.live(object).found()
    {
        if Workload::of(object).is_some() {
            findings.extend(on_replicas(context, object, last));
        }
        for path in paths_at_risk(object, live) {
            findings.extend(on_field(context, object, path));
        }
    }
    findings
}

/// The rendered fields that differ, and the keys that someone has added to a Secret or ConfigMap.
fn paths_at_risk(object: &Object, live: &Object) -> Vec<FieldPath> {
    let differing = differences(object, live).into_iter();
    let mut paths: Vec<_> = differing.map(|difference| difference.path).collect();
    for (key, _) in live.value["data"].entries() {
        if object.value["data"][key].is_null() && object.value["stringData"][key].is_null() {
            paths.push(FieldPath::of("data").key(key));
        }
    }
    // A certificate's keys are contested fields.
    paths.retain(|path| object.kind() != "Secret" || !path.last_key().is_some_and(looks_like_tls));
    paths
}

fn on_field<'a>(context: Context<'a>, object: &'a Object, path: FieldPath) -> Option<Finding> {
    let field = Field::of(context, object, path.clone());
    let writer = field.live.writer()?.name;
    let is_reset = matches!(
        field.effect(field.rendered),
        Effect::Overwritten | Effect::Deleted
    );
    if !is_reset || field.stored().found() != field.rendered || is_kept(context, object, &path) {
        return None;
    }
    let message = format!("this upgrade resets {path}, which {writer:?} has set");
    let finding = RULE.on(object, path, message).harm(Consequence::Breaks);
    Some(finding.help("Name the field under `keep`, and upgrade through caulk."))
}

fn on_replicas<'a>(context: Context<'a>, object: &'a Object, last: &Object) -> Option<Finding> {
    let path = FieldPath::of("spec.replicas");
    let rendered = path.get(&object.value);
    // A chart that changes the value means it.
    if rendered.is_some_and(|value| value != path.read(&last.value))
        || is_kept(context, object, &path)
    {
        return None;
    }
    let field = Field::of(context, object, path.clone());
    let (running, writer) = (field.live_value()?.as_u64()?, field.live.writer()?);
    let after = match field.effect(rendered) {
        Effect::Overwritten => rendered?.as_u64().unwrap_or(1),
        Effect::Deleted => 1,
        Effect::Untouched | Effect::Conflict => running,
    };
    if after == running {
        return None;
    }
    let message = format!(
        "this upgrade scales the {running} replicas that {:?} chose to {after}",
        writer.name
    );
    let finding = RULE.on(object, path, message).harm(Consequence::Breaks);
    Some(finding.help("Name spec.replicas under `keep`, and upgrade through caulk."))
}
