//! Compares committed entries with what a chart needs. They count by what they select, so entries
//! that are spelt otherwise, or are there for reasons of the user's own, pass.

use serde_json::Value;

use super::committed::{Committed, Patch, Rule};
use super::selector::Selector;
use super::{ObjectSettings, RESPECT_IGNORED, Settings};
use crate::input::Tool;
use crate::manifest::{FieldPath, Fields, Step};

/// Each way in which `committed` falls short of `needed`, in words.
pub fn mismatches(committed: &Committed, needed: &Settings) -> Vec<String> {
    let mut found = Vec::new();
    for own in &needed.objects {
        let rules = committed.rules.iter();
        let rules: Vec<_> = rules
            .filter(|rule| rule.target.fits(&own.object, own.namespace.as_deref()))
            .collect();
        check_rules(committed.tool, &rules, own, &mut found);
        let patches = committed.patches.iter();
        let patches: Vec<_> = patches
            .filter(|patch| patch.target.fits(&own.object, own.namespace.as_deref()))
            .collect();
        check_patches(&patches, own, &mut found);
    }
    let rule_targets = committed.rules.iter().map(|rule| &rule.target);
    for target in rule_targets.chain(committed.patches.iter().map(|patch| &patch.target)) {
        if let Some(object) = target.single_object()
            && !needed
                .objects
                .iter()
                .any(|own| target.fits(&own.object, own.namespace.as_deref()))
        {
            found.push(format!("an entry names {object}, which is not rendered"));
        }
    }
    if committed.tool == Tool::Argocd && needed.has_entries() && !committed.is_respected_at_sync {
        found.push(format!(
            "syncOptions lacks {RESPECT_IGNORED}, so a sync overwrites what is ignored"
        ));
    }
    found.dedup();
    found
}

fn check_rules(tool: Tool, rules: &[&Rule], own: &ObjectSettings, found: &mut Vec<String>) {
    let object = &own.object;
    let selectors: Vec<_> = rules.iter().flat_map(|rule| &rule.selectors).collect();
    let mut managers = rules.iter().flat_map(|rule| &rule.managers);
    let names_writer = managers.any(|manager| own.managers.contains(manager));
    for path in own.ignored.union(&own.yielded) {
        let is_writers = names_writer && path.last_key() == Some("caBundle");
        if !is_writers && !is_selected(&selectors, path, own) {
            found.push(format!("{object}: {path} is not ignored"));
        }
    }
    // Under Flux, ignoring has no bearing on what an upgrade writes.
    if tool == Tool::Argocd {
        for path in &own.synced {
            if is_selected(&selectors, path, own) {
                found.push(format!(
                    "{object}: {path} is ignored, but must follow the chart"
                ));
            }
        }
    }
    for rule in rules {
        for selector in &rule.selectors {
            if rule.target.single_object().is_some() && selector.misses_its_webhook(&object.value) {
                found.push(format!("{object}: {} selects no webhook", selector.text));
            }
        }
    }
}

fn is_selected(selectors: &[&Selector], path: &FieldPath, own: &ObjectSettings) -> bool {
    let root = &own.object.value;
    selectors.iter().any(|selector| selector.covers(path, root))
}

fn check_patches(patches: &[&Patch], own: &ObjectSettings, found: &mut Vec<String>) {
    let object = &own.object;
    for path in &own.removed {
        if !patches.iter().any(|patch| removes(patch, path, own)) {
            found.push(format!("{object}: no patch removes {path}"));
        }
    }
    for path in own.synced.iter().chain(&own.yielded) {
        if patches.iter().any(|patch| removes(patch, path, own)) {
            found.push(format!(
                "{object}: a patch removes {path}, which the chart supplies"
            ));
        }
    }
    for patch in patches {
        for pointer in removed_pointers(patch) {
            if pointer.ends_with("/caBundle") && object.value.pointer(pointer).is_none() {
                found.push(format!(
                    "{object}: a patch fails, because there is no {pointer} to remove"
                ));
            }
        }
        found.extend(leftover_in(&patch.body, own).map(|what| format!("{object}: {what}")));
    }
}

fn removed_pointers(patch: &Patch) -> impl Iterator<Item = &str> {
    let operations = patch.body.items().iter();
    let removals = operations.filter(|operation| operation["op"] == "remove");
    removals.map(|operation| operation["path"].text())
}

fn removes(patch: &Patch, path: &FieldPath, own: &ObjectSettings) -> bool {
    let in_patch = path.counterpart(&own.object.value, &patch.body);
    let pointer = path.pointer();
    in_patch.is_some_and(|path| path.get(&patch.body) == Some(&Value::Null))
        || removed_pointers(patch).any(|removed| removed == pointer)
}

/// What a strategic patch that removes a bundle would add to the object, or put out of order.
fn leftover_in(body: &Value, own: &ObjectSettings) -> Option<&'static str> {
    let mut bundles = Vec::new();
    FieldPath::for_each_scalar(body, &mut |path, value| {
        if value.is_null() && path.last_key() == Some("caBundle") {
            bundles.push(path.clone());
        }
    });
    let root = &own.object.value;
    match bundles.first()?.steps() {
        [Step::Key(key), ..] if key == "webhooks" => (webhook_names(body) != webhook_names(root))
            .then_some("a patch does not list the chart's webhooks in the chart's order"),
        [Step::Key(_), Step::Key(key), ..] if key == "conversion" => {
            (root["spec"]["conversion"]["strategy"] != "Webhook")
                .then_some("a patch names a conversion webhook that the chart no longer has")
        }
        _ => None,
    }
}

fn webhook_names(object: &Value) -> Vec<&str> {
    let webhooks = object["webhooks"].items().iter();
    webhooks.map(|webhook| webhook["name"].text()).collect()
}
