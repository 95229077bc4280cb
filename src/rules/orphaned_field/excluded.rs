//! A field that someone else has put in a live pod template, and that excludes one of the chart's.

use serde_json::json;

use super::RULE;
use crate::apply::Field;
use crate::context::Context;
use crate::manifest::{FieldPath, Fields, shell_word};
use crate::rules::common::{PROBE_HANDLERS, PROBES, kubectl};
use crate::rules::{Consequence, Finding};
use crate::trust::Workload;

const SOURCES: &[&str] = &["value", "valueFrom"];

/// Reports the variables and probes in which a live field stays and excludes the chart's.
pub fn check<'a>(context: Context<'a>, workload: &Workload<'a>) -> Vec<Finding> {
    let mut findings = Vec::new();
    if !context.cluster.has_cluster() || workload.object.is_hook() {
        return findings;
    }
    for (path, container) in workload.containers() {
        for index in 0..container["env"].items().len() {
            let variable = path.key("env").index(index);
            findings.extend(in_choice(context, workload, variable, SOURCES));
        }
        for probe in PROBES {
            findings.extend(in_choice(
                context,
                workload,
                path.key(probe),
                &PROBE_HANDLERS,
            ));
        }
    }
    findings
}

/// `path` leads to a mapping that may hold only one of `options`.
fn in_choice<'a>(
    context: Context<'a>,
    workload: &Workload<'a>,
    path: FieldPath,
    options: &[&str],
) -> Option<Finding> {
    let object = workload.object;
    let rendered = path.read(&object.value);
    let chosen = options
        .iter()
        .find(|&&option| rendered[option].is_object() || rendered[option].non_empty().is_some())?;
    let live = context.live(object).found()?;
    let live_path = path.counterpart(&object.value, &live.value)?;
    let rival = options.iter().find(|&&option| {
        rendered.get(option).is_none()
            && !live_path.read(&live.value)[option].is_null()
            && Field::of(context, object, path.key(option)).keeps_live_value()
    })?;

    let what = match rendered["name"].non_empty() {
        Some(name) => format!("the variable {name}"),
        None => path.last_key()?.to_owned(),
    };
    let message = format!(
        "the upgrade will fail: {what} has a live {rival}, which stays and excludes {chosen}"
    );
    let patch = json!([{"op": "remove", "path": live_path.pointer()}]);
    let help = format!(
        "First take {what} out of the live object: `{} --type=json -p {}`.",
        kubectl(context, "patch", object),
        shell_word(&patch.to_string())
    );
    let finding = RULE.on(object, path, message).help(help);
    Some(finding.causes(Consequence::Refusal))
}
