//! Variables that a container lists twice. Every kind of merge takes the name for a key.

use std::collections::HashMap;

use serde_json::Value;

use super::RULE;
use crate::manifest::{FieldPath, Fields};
use crate::rules::common::last_version;
use crate::rules::{Finding, Severity};
use crate::trust::{Context, Workload};
use crate::upgrade::Method;

pub fn check<'a>(context: Context<'a>, workload: &Workload<'a>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (path, container) in workload.containers() {
        let variables = container["env"].items();
        let (mut times, path) = (HashMap::<&str, usize>::new(), path.key("env"));
        for (index, variable) in variables.iter().enumerate() {
            let name = variable["name"].text();
            let seen = times.entry(name).or_default();
            *seen += 1;
            if *seen == 2 {
                findings.push(repeated(context, workload, path.index(index), name));
            }
        }
        if !variables.is_empty() {
            findings.extend(lost(context, workload, &path, &times));
        }
    }
    findings
}

fn repeated<'a>(
    context: Context<'a>,
    workload: &Workload<'a>,
    path: FieldPath,
    name: &str,
) -> Finding {
    let object = workload.object;
    let is_refused = context.cluster.has_cluster() && Method::of(context, object).is_server_side();
    let message = format!(
        "the variable {name} is given twice, which server-side apply refuses \
         and a client-side upgrade merges wrongly"
    );
    let finding = RULE
        .on(object, path.key("name"), message)
        .server_says(format!("duplicate entries for key [name={name:?}]"))
        .help("Render it once, with the value that should win: today that is the last.");
    if is_refused {
        finding
    } else {
        finding.at_most(Severity::Warning)
    }
}

/// Helm's patch deletes by name, and so takes the entry that should stay too.
fn lost<'a>(
    context: Context<'a>,
    workload: &Workload<'a>,
    path: &FieldPath,
    times: &HashMap<&str, usize>,
) -> Option<Finding> {
    let object = workload.object;
    let last = last_version(context, object)?;
    let before = path
        .counterpart(&object.value, &last.value)?
        .read(&last.value);
    let name = first_thinned(before, times)?;
    if Method::of(context, object) != Method::ThreeWayPatch || context.live(object).is_absent() {
        return None;
    }
    let message = format!(
        "the last manifest gave the variable {name} twice, so this upgrade deletes it altogether"
    );
    let finding = RULE.on(object, path.clone(), message);
    Some(finding.help("Run the same upgrade a second time, which puts it back."))
}

/// A variable that is still listed, but fewer times than `before`.
fn first_thinned<'a>(before: &'a Value, times: &HashMap<&str, usize>) -> Option<&'a str> {
    let mut times_before = HashMap::<&str, usize>::new();
    for variable in before.items() {
        let name = variable["name"].text();
        let seen = times_before.entry(name).or_default();
        *seen += 1;
        if times.get(name).is_some_and(|now| now < seen) {
            return Some(name);
        }
    }
    None
}
