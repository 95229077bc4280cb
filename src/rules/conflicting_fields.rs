use serde_json::Value;

use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::manifest::{FieldPath, Fields};
use crate::trust::{Graph, Workload};

const PROBES: [&str; 3] = ["livenessProbe", "readinessProbe", "startupProbe"];
const HANDLERS: [&str; 4] = ["exec", "httpGet", "tcpSocket", "grpc"];

pub static RULE: Rule = Rule {
    name: "conflicting-fields",
    level: Severity::Error,
    summary: "A pod spec sets fields that exclude each other",
    explanation: "\
The API server refuses a variable with both `value` and `valueFrom`, a probe with two handlers, and a volume with \
two sources. The usual cause is that Helm merged the user's values into the chart's defaults.

Set the one that you do not want to `null` in your values. caulk does not guess which that is.",
    needs: Needs::Nothing,
    runs_in_doctor: false,
    part: Part::Workload,
    impact: Impact::Now,
    quotes_value: true,
    check: |graph: &Graph| graph.workloads.iter().flat_map(conflicts).collect(),
};

fn conflicts(workload: &Workload) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut exclusive =
        |path: FieldPath, what: &str, fields: Vec<&str>, refusal: &str| {
            if let [first, second, ..] = fields[..] {
                let finding = RULE.on(
                    workload.object,
                    path.key(second),
                    format!("{what} has both {first} and {second}"),
                );
                findings.push(finding.server_says(refusal).help(
                    "Keep one. If merged values brought in the other, set it to null there.",
                ));
            }
        };
    for (path, container) in workload.containers() {
        for (index, variable) in container["env"]
            .items()
            .iter()
            .enumerate()
            .filter(|(_, variable)| variable["value"] != "")
        {
            let refusal =
                "valueFrom: Invalid value: \"\": may not be specified when `value` is not empty";
            exclusive(
                path.key("env").index(index),
                "a variable",
                set_fields(variable, |key| key.starts_with("value")),
                refusal,
            );
        }
        for probe in PROBES {
            exclusive(
                path.key(probe),
                probe,
                set_fields(&container[probe], |key| HANDLERS.contains(&key)),
                "may not specify more than 1 handler type",
            );
        }
    }
    for (index, volume) in workload.volumes().iter().enumerate() {
        let sources = set_fields(volume, |key| volume[key].is_object());
        exclusive(
            workload.spec_path().key("volumes").index(index),
            "a volume",
            sources,
            "may not specify more than 1 volume type",
        );
    }
    findings
}

fn set_fields(mapping: &Value, counts: impl Fn(&str) -> bool) -> Vec<&str> {
    mapping
        .entries()
        .filter(|&(key, value)| !value.is_null() && counts(key))
        .map(|(key, _)| key)
        .collect()
}
