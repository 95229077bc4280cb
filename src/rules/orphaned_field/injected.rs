//! Webhooks and conversions that the chart drops, and that stay as a stub around a writer's bundle.

use serde_json::json;

use super::RULE;
use crate::context::Context;
use crate::history::leftovers::{self, Leftover};
use crate::manifest::{FieldPath, Object, shell_word};
use crate::rules::common::{kubectl, last_version};
use crate::rules::{Consequence, Finding};

/// Reports what the chart drops from `object`, and server-side apply cannot remove.
pub fn check<'a>(context: Context<'a>, object: &'a Object) -> Vec<Finding> {
    let mut findings = Vec::new();
    if leftovers::may_be_in(context, object)
        && let Some(last) = last_version(context, object)
    {
        for Leftover { site, owner } in leftovers::find(context, object, last) {
            findings.push(report(context, object, site.webhook_name(), owner));
        }
    }
    findings
}

fn report(context: Context, object: &Object, webhook: Option<&str>, owner: &str) -> Finding {
    let (what, path, refusal, patch_type, patch) = match webhook {
        Some(name) => (
            format!("the webhook {name}"),
            "webhooks",
            "sideEffects: Required value",
            "strategic",
            json!({"webhooks": [{"name": name, "$patch": "delete"}]}),
        ),
        None => (
            "the conversion".to_owned(),
            "spec.conversion",
            "spec.conversion.strategy: Required value",
            "json",
            json!([{"op": "replace", "path": "/spec/conversion", "value": {"strategy": "None"}}]),
        ),
    };
    let message = format!(
        "the upgrade will fail: it drops {what}, which stays as a stub \
         because {owner:?} owns a part of it"
    );
    let help = format!(
        "No manifest can remove it, nor can --force-conflicts. First run `{} --type={patch_type} \
         -p {}`.",
        kubectl(context, "patch", object),
        shell_word(&patch.to_string())
    );
    let mut finding = RULE.on(object, FieldPath::of(path), message);
    finding.webhook = webhook.map(str::to_owned);
    finding
        .server_says(refusal)
        .causes(Consequence::Refusal)
        .help(help)
}
