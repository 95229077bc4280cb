//! Live values that someone else has set, and that Helm resets although the chart is unchanged.

use super::RULE;
use crate::apply::{Effect, Field, FieldChange, apply};
use crate::context::Context;
use crate::history::accounts::{AccountFields, NAME, foreign_account};
use crate::manifest::{FieldPath, Object, Step};
use crate::rules::common::{is_kept, is_worth_a_request, last_version};
use crate::rules::{Consequence, Finding};
use crate::trust::{Site, Workload, looks_like_tls};

/// The findings on the fields of `object` that this upgrade resets.
pub fn check<'a>(context: Context<'a>, object: &'a Object) -> Vec<Finding> {
    let mut findings = Vec::new();
    // Objects with a CA bundle have rules of their own.
    if is_worth_a_request(context, object)
        && !Site::can_be_in(object)
        && let Some(last) = last_version(context, object)
        && context.live(object).found().is_some()
    {
        if let Some(workload) = Workload::of(object) {
            findings.extend(on_replicas(context, object, last));
            findings.extend(on_account(context, &workload));
        }
        for change in &apply(context, object).changes {
            findings.extend(on_change(context, object, change));
        }
    }
    findings
}

fn on_change(context: Context, object: &Object, change: &FieldChange) -> Option<Finding> {
    let (path, writer) = (&change.path, change.live.writer()?.name);
    // Of the fields that the chart does not render, a controller puts all back but data.
    let is_data = matches!(path.steps(), [Step::Key(section), ..] if section == "data");
    let is_reset =
        change.effect == Effect::Overwritten || change.effect == Effect::Deleted && is_data;
    // A certificate's keys are contested fields.
    let is_contested = object.kind() == "Secret" && path.last_key().is_some_and(looks_like_tls);
    if !is_reset || change.is_new || is_contested || is_kept(context, object, path) {
        return None;
    }
    let message = format!("this upgrade resets {path}, which {writer:?} has set");
    let finding = RULE
        .on(object, path.clone(), message)
        .causes(Consequence::Gap);
    Some(finding.help("Name the field under `keep`, and upgrade through caulk."))
}

fn on_account<'a>(context: Context<'a>, workload: &Workload<'a>) -> Option<Finding> {
    if workload.account().is_some() || !workload.mirrors_its_account() {
        return None;
    }
    let theirs = foreign_account(context, workload)?;
    if AccountFields::of(context, workload).after_render()? == theirs {
        return None;
    }
    let message = format!("it loses the account {theirs}, which someone else gave it");
    let finding = RULE.on(workload.object, workload.spec_path().key(NAME), message);
    Some(
        finding
            .causes(Consequence::Outage)
            .help("Name the account in the chart, or upgrade through caulk."),
    )
}

fn on_replicas<'a>(context: Context<'a>, object: &'a Object, last: &Object) -> Option<Finding> {
    let path = FieldPath::of("spec.replicas");
    let rendered = path.get(&object.value);
    // A new count in the chart is deliberate.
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
    let finding = RULE.on(object, path, message).causes(Consequence::Gap);
    Some(finding.help("Name spec.replicas under `keep`, and upgrade through caulk."))
}
