//! Variables that a container lists twice. Every kind of merge takes the name for a key.

use std::collections::HashMap;

use serde_json::Value;

use super::RULE;
use crate::apply::Method;
use crate::context::Context;
use crate::manifest::{FieldPath, Fields, Object};
use crate::rules::common::last_version;
use crate::rules::{Consequence, Finding, Severity};
use crate::trust::Workload;

/// Reports the variables that are listed twice, or were in the last manifest.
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
                findings.push(repeated(context, workload.object, &path, index));
            }
        }
        if !variables.is_empty() {
            findings.extend(lost(context, workload, &path, &times));
        }
    }
    findings
}

/// `index` is that of the second entry in the list at `path`.
fn repeated<'a>(
    context: Context<'a>,
    object: &'a Object,
    path: &FieldPath,
    index: usize,
) -> Finding {
    let variables = path.read(&object.value);
    let name = variables[index]["name"].text();
    let message = format!(
        "the variable {name} is given twice, which server-side apply refuses \
         and a client-side upgrade merges wrongly"
    );
    let finding = RULE
        .on(object, path.index(index).key("name"), message)
        .server_says(format!("duplicate entries for key [name={name:?}]"))
        .help("Render it once, with the value that should win: today that is the last.");
    if !context.cluster.has_cluster() {
        return finding.at_most(Severity::Warning);
    }
    match Method::of(context, object) {
        Method::ServerSide | Method::ForcedServerSide => finding.causes(Consequence::Refusal),
        Method::ThreeWayPatch if drops_override(context, object, path, name) => finding
            .at_most(Severity::Warning)
            .causes(Consequence::Outage),
        _ => finding.at_most(Severity::Warning),
    }
}

/// Whether this upgrade adds an entry with another value, which the patch folds into the first.
fn drops_override<'a>(
    context: Context<'a>,
    object: &'a Object,
    path: &FieldPath,
    name: &str,
) -> bool {
    let Some(before) = last_list(context, object, path) else {
        return false;
    };
    let (before, now) = (
        entries(before, name),
        entries(path.read(&object.value), name),
    );
    before.len() == 1 && now.first() == before.first() && now.last() != before.last()
}

fn entries<'a>(variables: &'a Value, name: &str) -> Vec<&'a Value> {
    let variables = variables.items().iter();
    variables.filter(|it| it["name"] == name).collect()
}

fn last_list<'a>(context: Context<'a>, object: &'a Object, path: &FieldPath) -> Option<&'a Value> {
    let last = last_version(context, object)?;
    path.counterpart(&object.value, &last.value)?
        .get(&last.value)
}

/// Reports a variable that loses one of two entries, since Helm's patch then deletes both by name.
fn lost<'a>(
    context: Context<'a>,
    workload: &Workload<'a>,
    path: &FieldPath,
    times: &HashMap<&str, usize>,
) -> Option<Finding> {
    let object = workload.object;
    let name = first_thinned(last_list(context, object, path)?, times)?;
    if Method::of(context, object) != Method::ThreeWayPatch || context.live(object).is_absent() {
        return None;
    }
    let message = format!(
        "the last manifest gave the variable {name} twice, so this upgrade deletes it altogether"
    );
    let finding = RULE
        .on(object, path.clone(), message)
        .causes(Consequence::Outage);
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
