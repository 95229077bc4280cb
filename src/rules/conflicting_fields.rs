use serde_json::Value;

use super::common::{PROBE_HANDLERS, PROBES};
use super::{Component, Consequence, Finding, Impact, Needs, Rule, Severity};
use crate::manifest::{FieldPath, Fields};
use crate::trust::{Graph, Workload};

pub static RULE: Rule = Rule {
    name: "conflicting-fields",
    level: Severity::Error,
    summary: "A pod spec sets fields that exclude each other",
    explanation: "\
The API server refuses a variable with both `value` and `valueFrom`, a probe with two handlers, \
and a volume with two sources. The usual cause is that Helm merged the user's values into the \
chart's defaults.

Set the one that you do not want to `null` in your values. caulk does not guess which that is.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    component: Component::Workload,
    impact: Impact::Now,
    quotes_value: true,
    check: |graph: &Graph| graph.workloads.iter().flat_map(conflicts).collect(),
};

/// A mapping of which at most one field may be set.
struct Choice<'a> {
    path: FieldPath,
    what: &'a str,
    set: Vec<&'a str>,
    refusal: &'static str,
}

fn conflicts(workload: &Workload) -> Vec<Finding> {
    let mut findings = Vec::new();
    for choice in choices(workload) {
        if let [first, second, ..] = choice.set[..] {
            let message = format!("{} has both {first} and {second}", choice.what);
            let finding = RULE
                .on(workload.object, choice.path.key(second), message)
                .server_says(choice.refusal)
                .causes(Consequence::Refusal)
                .help("Keep one. If merged values brought in the other, set it to null there.");
            findings.push(finding);
        }
    }
    findings
}

fn choices<'a>(workload: &Workload<'a>) -> Vec<Choice<'a>> {
    let mut choices = Vec::new();
    for (path, container) in workload.containers() {
        for (index, variable) in container["env"].items().iter().enumerate() {
            if variable["value"] != "" && variable.get("valueFrom").is_some() {
                choices.push(Choice {
                    path: path.key("env").index(index),
                    what: "a variable",
                    set: set_fields(variable, |key| matches!(key, "value" | "valueFrom")),
                    refusal: "valueFrom: Invalid value: \"\": \
                              may not be specified when `value` is not empty",
                });
            }
        }
        for probe in PROBES.into_iter().filter(|it| container[it].is_object()) {
            choices.push(Choice {
                path: path.key(probe),
                what: probe,
                set: set_fields(&container[probe], |key| PROBE_HANDLERS.contains(&key)),
                refusal: "may not specify more than 1 handler type",
            });
        }
    }
    for (index, volume) in workload.volumes().iter().enumerate() {
        choices.push(Choice {
            path: workload.spec_path().key("volumes").index(index),
            what: "a volume",
            set: set_fields(volume, |key| volume[key].is_object()),
            refusal: "may not specify more than 1 volume type",
        });
    }
    choices
}

fn set_fields(mapping: &Value, counts: impl Fn(&str) -> bool) -> Vec<&str> {
    mapping
        .entries()
        .filter(|&(key, value)| !value.is_null() && counts(key))
        .map(|(key, _)| key)
        .collect()
}
