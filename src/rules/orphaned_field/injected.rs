//! Webhooks and conversions that the chart drops, and that stay as a stub around a writer's bundle.

use std::collections::HashSet;

use serde_json::json;

use super::RULE;
use crate::manifest::{FieldPath, Object, shell_word};
use crate::rules::common::{kubectl, last_version};
use crate::rules::{Finding, Harm};
use crate::trust::{Context, LiveField, Site};
use crate::upgrade::Method;

pub fn check<'a>(context: Context<'a>, object: &'a Object) -> Vec<Finding> {
    let mut findings = Vec::new();
    if !context.operation.is_helm4 || !Site::can_be_in(object) || object.kind() == "APIService" {
        return findings;
    }
    let Some(last) = last_version(context, object) else {
        return findings;
    };
    let kept: HashSet<_> = Site::all_in(object)
        .iter()
        .map(Site::webhook_name)
        .collect();
    for dropped in Site::all_in(last) {
        if !kept.contains(&dropped.webhook_name())
            && Method::of(context, object).is_server_side()
            && let Some(live) = context.live(object).found()
            && let Some(site) = dropped.counterpart(live)
            && let Some(owner) = LiveField::read(live, &anchor(&site)).other_owner()
        {
            findings.push(report(context, object, site.webhook_name(), owner.name));
        }
    }
    findings
}

/// The field whose owner keeps a site from being removed. An entry of a list goes with all its
/// fields, unless another manager has applied the entry itself.
fn anchor(site: &Site) -> FieldPath {
    match &site.webhook {
        Some((_, entry)) => entry.key("name"),
        None => site.bundle_path(),
    }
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
    finding.server_says(refusal).harm(Harm::Refused).help(help)
}
