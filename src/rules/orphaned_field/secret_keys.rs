//! Keys that leave `stringData`. The server has moved them to `data`, where no patch looks.

use serde_json::json;

use super::RULE;
use crate::apply::Method;
use crate::cluster::Seen;
use crate::context::Context;
use crate::manifest::{FieldPath, Fields, Object, shell_word};
use crate::rules::common::{kubectl, last_version};
use crate::rules::{Finding, Severity};

/// Reports the keys that have left `stringData` and stay in the live Secret.
pub fn check<'a>(context: Context<'a>, secret: &'a Object) -> Vec<Finding> {
    let mut findings = Vec::new();
    let Some(last) = last_version(context, secret) else {
        return findings;
    };
    for (key, _) in last.value["stringData"].entries() {
        let is_dropped = secret.value["stringData"].get(key).is_none()
            && secret.value["data"].get(key).is_none();
        if is_dropped && stays(context, secret, key) {
            findings.push(report(context, secret, key));
        }
    }
    findings
}

fn stays<'a>(context: Context<'a>, secret: &'a Object, key: &str) -> bool {
    if Method::of(context, secret) == Method::Replace {
        return false;
    }
    match context.live(secret) {
        Seen::Found(live) => live.value["data"].get(key).is_some(),
        Seen::Hidden => true,
        Seen::Absent | Seen::Pending => false,
    }
}

fn report(context: Context, secret: &Object, key: &str) -> Finding {
    let message = format!("the key {key} has left stringData, but its value stays in the Secret");
    let patch = json!({"data": {key: null}}).to_string();
    let help = format!(
        "After the upgrade, run `{} -p {}`.",
        kubectl(context, "patch", secret),
        shell_word(&patch)
    );
    let finding = RULE.on(secret, FieldPath::of("stringData").key(key), message);
    finding.at_most(Severity::Warning).help(help)
}
