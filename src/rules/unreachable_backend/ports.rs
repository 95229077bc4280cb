//! What a manifest tells of the ports on which a pod listens. `containerPort` only informs.

use std::collections::HashSet;

use serde_json::Value;

use crate::manifest::Fields;
use crate::rules::common::PROBES;
use crate::trust::Workload;

/// Parts of the names of ports that serve something other than a webhook.
const OTHER_USES: [&str; 12] = [
    "metric", "health", "probe", "ready", "live", "prof", "debug", "prom", "monitor", "grpc",
    "diag", "status",
];
/// Parts of the names of flags and variables that set a webhook's port.
const SERVING_SETTINGS: [&str; 5] = ["webhook", "admission", "secure", "https", "tls"];

/// Where a Service sends the traffic of one of its ports.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target<'a> {
    Name(&'a str),
    Number(u64),
}

impl<'a> Target<'a> {
    /// The `targetPort` of a Service's port, which defaults to its `port`.
    pub fn of(service_port: &'a Value) -> Option<Self> {
        match &service_port["targetPort"] {
            Value::Null => service_port["port"].as_u64().map(Self::Number),
            written => Self::written(written),
        }
    }

    /// A port as a manifest gives it: by name or by number.
    pub fn written(port: &'a Value) -> Option<Self> {
        match port {
            Value::String(name) if !name.is_empty() => Some(Self::Name(name)),
            _ => port.as_u64().map(Self::Number),
        }
    }

    /// The port that this means in a pod. `None` for a name that the pod lacks.
    pub fn number_in(self, pod: &Workload) -> Option<u64> {
        match self {
            Self::Number(number) => Some(number),
            Self::Name(name) => {
                declared(pod).find(|port| port["name"] == name)?["containerPort"].as_u64()
            }
        }
    }
}

fn declared<'a>(pod: &Workload<'a>) -> impl Iterator<Item = &'a Value> {
    pod.containers()
        .flat_map(|(_, container)| container["ports"].items())
}

/// Whether the pod declares or uses the port `number`.
pub fn mentions(pod: &Workload, number: u64) -> bool {
    declared(pod).any(|port| port["containerPort"] == number) || is_set(pod, number)
}

/// Whether a probe, an argument or a variable uses `number`, which a declaration alone does not.
pub fn is_set(pod: &Workload, number: u64) -> bool {
    probed(pod).any(|(port, _)| port == number)
        || pod.settings().iter().any(|text| has_number(text, number))
}

/// Whether `text` holds `number`, and not just as a part of a longer one.
pub fn has_number(text: &str, number: u64) -> bool {
    let mut numbers = text.split(|letter: char| !letter.is_ascii_digit());
    numbers.any(|digits| digits.parse() == Ok(number))
}

/// The ports on which the pod may serve a webhook, the likeliest first.
pub fn serving_candidates(pod: &Workload) -> Vec<u64> {
    let mut candidates = Vec::new();
    for setting in pod.settings() {
        candidates.extend(serving_setting(&setting));
    }
    candidates.extend(declared(pod).filter_map(|port| port["containerPort"].as_u64()));

    let mut other_uses = HashSet::new();
    for port in declared(pod).filter(|port| has_other_use(port)) {
        other_uses.extend(port["containerPort"].as_u64());
    }
    for (port, is_plain) in probed(pod) {
        if is_plain {
            other_uses.insert(port);
        }
    }
    candidates.retain(|candidate| !other_uses.contains(candidate));
    candidates
}

fn has_other_use(port: &Value) -> bool {
    let name = port["name"].text();
    name == "http" || OTHER_USES.iter().any(|word| name.contains(word)) || port["protocol"] == "UDP"
}

/// The number in a setting such as `--webhook-port=9443`.
fn serving_setting(setting: &str) -> Option<u64> {
    let (name, value) = setting.split_once('=')?;
    let name = name.to_ascii_lowercase();
    let is_serving = SERVING_SETTINGS.iter().any(|word| name.contains(word))
        && !OTHER_USES.iter().any(|word| name.contains(word))
        && !name.contains("service");
    if is_serving && name.ends_with("port") || name == "--port" {
        value.parse().ok()
    } else {
        None
    }
}

/// The port of each HTTP probe, and whether it does without TLS.
fn probed(pod: &Workload) -> impl Iterator<Item = (u64, bool)> {
    let mut ports = Vec::new();
    for (_, container) in pod.containers() {
        for probe in PROBES {
            let request = &container[probe]["httpGet"];
            if let Some(target) = Target::written(&request["port"])
                && let Some(number) = target.number_in(pod)
            {
                ports.push((number, request["scheme"] != "HTTPS"));
            }
        }
    }
    ports.into_iter()
}
