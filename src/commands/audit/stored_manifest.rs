//! What the same chart and values would render next, for a chart that cannot be rendered again.
//!
//! That is the stored manifest, but for caulk's edits and the values that a chart makes anew.

use std::sync::Arc;

use serde_json::Value;

use crate::helm::Release;
use crate::history::edits::{self, CHECKSUM_ANNOTATION, Edits, digest};
use crate::manifest::{Action, Edit, FieldPath, Fields, Inventory, Object};
use crate::pki::decode_base64;
use crate::repair::{Options, Repairs};
use crate::rules::{Consequence, Finding, overwritten_field, regenerated_value, unchecked_upgrade};
use crate::trust::{Graph, Site, TlsSecret, Workload};

/// What charts put where a bundle will go.
const BLANKS: [&str; 2] = ["", "Cg=="];

/// The revision before the last manifest's.
pub struct Earlier {
    pub objects: Inventory,
    /// It was rendered from the same chart and values.
    pub has_same_source: bool,
}

/// The objects of the next render, and what follows from the parts that cannot be rebuilt.
pub fn next_render(release: &Release, earlier: Option<&Earlier>) -> (Inventory, Vec<Finding>) {
    let (stored, mut objects, mut reasons) = (&release.objects, Vec::new(), Vec::new());
    for object in stored.shared_objects() {
        match object.annotation(edits::ANNOTATION) {
            Some(text) => objects.push(Arc::new(unedited(object, text, &mut reasons))),
            None => objects.push(object.clone()),
        }
    }
    let has_bundles = stored.objects().any(|it| !Site::all_in(it).is_empty());
    for secret in stored.of_kind("Secret") {
        if !secret.is_hook() || secret.hook_events().any(|it| it.ends_with("-upgrade")) {
            reasons.extend(new_value(secret, release, earlier, has_bundles));
        }
    }
    (Inventory::new(objects, stored.namespace()), reasons)
}

/// Whether the stored manifest, of which `graph` was built offline, has been through caulk.
pub fn used_caulk(graph: &Graph) -> Option<bool> {
    let context = graph.context;
    if context.input.objects().any(has_mark_of_caulk) {
        return Some(true);
    }
    // Even without a cluster caulk would have edited this, but for a hook under Helm 3.
    let repairs = Repairs::make(graph, &Options::default()).ok()?;
    let mut changed = repairs.changes.iter().filter_map(|change| {
        let name = &change.object;
        context
            .input
            .find(&name.kind, name.namespace.as_deref(), &name.name)
    });
    changed
        .any(|object| !object.is_hook() && holds_blank_bundle(object))
        .then_some(false)
}

fn has_mark_of_caulk(object: &Object) -> bool {
    let mut annotations = vec![&object.value["metadata"]["annotations"]];
    annotations.extend(Workload::of(object).map(|it| &it.pod_metadata()["annotations"]));
    // caulk's other annotations are set by the user.
    let marks = [edits::ANNOTATION, CHECKSUM_ANNOTATION];
    annotations
        .iter()
        .any(|all| marks.iter().any(|mark| all[mark].is_string()))
}

/// Whether `object` has a blank bundle, which a live render never leaves in place.
fn holds_blank_bundle(object: &Object) -> bool {
    let sites = Site::all_in(object);
    let mut bundles = sites.iter().filter_map(Site::bundle_field);
    !object.api_version().starts_with("apiregistration")
        && bundles.any(|bundle| BLANKS.iter().any(|blank| bundle == blank))
}

/// Puts back what the chart rendered. The annotation holds only a digest, so that takes a guess.
fn unedited(object: &Object, text: &str, reasons: &mut Vec<Finding>) -> Object {
    let Ok(recorded) = serde_json::from_str::<Edits>(text) else {
        reasons.push(unchecked_upgrade::on(
            object,
            "caulk's record of its edits cannot be read",
        ));
        return object.clone();
    };
    let mut value = object.value.clone();
    for (key, record) in &recorded.fields {
        let path = path_of(key, &object.value);
        let action = guess(
            &record.previously_rendered,
            path.as_ref().map(|it| it.read(&object.value)),
        );
        match (path, action) {
            (Some(path), Some(action)) => {
                Edit { path, action }.apply_to(&mut value);
            }
            _ if record.is_live_value => {
                let message = format!("the chart's own {key} would replace what caulk has kept");
                let finding = overwritten_field::RULE.on(object, FieldPath::default(), message);
                reasons.push(finding.causes(Consequence::Outage));
            }
            _ => {
                let message = format!("caulk edited {key}, and the chart's own value is unknown");
                reasons.push(unchecked_upgrade::on(object, message));
            }
        }
    }
    object.with_value(value)
}

fn guess(rendered: &str, stored: Option<&Value>) -> Option<Action> {
    if rendered == digest(None) {
        return Some(Action::Remove);
    }
    let usual = BLANKS.into_iter().chain(["Ignore"]).map(Value::from);
    let mut values = usual.chain([Value::Null]).chain(stored.cloned());
    values
        .find(|value| digest(Some(value)) == rendered)
        .map(Action::Set)
}

/// Reads a key of the annotation, which names the items of a list and does not quote dots.
fn path_of(key: &str, mut value: &Value) -> Option<FieldPath> {
    let (mut path, mut rest) = (FieldPath::default(), key);
    while !rest.is_empty() {
        if let Some(bracketed) = rest.strip_prefix('[') {
            let name;
            (name, rest) = bracketed.split_once(']')?;
            let index = value.items().iter().position(|it| it["name"] == name)?;
            (path, value) = (path.index(index), &value[index]);
        } else {
            let whole = rest.trim_start_matches('.');
            let end = match value.get(whole) {
                Some(_) => whole.len(),
                None => whole.find(['.', '[']).unwrap_or(whole.len()),
            };
            (path, value) = (path.key(&whole[..end]), &value[&whole[..end]]);
            rest = &whole[end..];
        }
    }
    Some(path)
}

/// A value that the chart and its values do not spell out, and that no upgrade has been seen to
/// keep. Certificates count only in a release that `has_bundles`.
fn new_value(
    secret: &Object,
    release: &Release,
    earlier: Option<&Earlier>,
    has_bundles: bool,
) -> Option<Finding> {
    let namespace = release.objects.namespace_of(secret);
    let before = earlier.and_then(|it| it.objects.find("Secret", namespace, secret.name()));
    let contents = TlsSecret::read(secret);
    let entry = contents.entries.iter().find(|entry| {
        let value = entry.path.read(&secret.value);
        let matters = !entry.holds_pem() || has_bundles && !entry.certificates.is_empty();
        let is_unchanged = before.is_some_and(|it| entry.path.read(&it.value) == value);
        matters && !entry.is_empty() && !is_unchanged && !is_spelt_out(release, value)
    })?;
    let key = entry.key;
    if before.is_none() || !earlier?.has_same_source {
        let message = format!("{key} is not among the values, and may be made anew at each render");
        return Some(unchecked_upgrade::on(secret, message));
    }
    let message = format!("the last upgrade replaced {key}, with the same chart and values");
    let finding = regenerated_value::RULE.on(secret, entry.path.clone(), message);
    Some(finding.causes(Consequence::Gap))
}

fn is_spelt_out(release: &Release, value: &Value) -> bool {
    let decoded = decode_base64(value.text().as_bytes()).and_then(|it| String::from_utf8(it).ok());
    let mut forms = [value.text()].into_iter().chain(decoded.as_deref());
    forms.any(|form| release.chart_holds(form) == Some(true))
}
