//! What the same chart and values would render next, as far as the record shows.
//!
//! That is the stored manifest, but for caulk's edits and the values that a chart makes anew.

use std::sync::Arc;

use serde_json::Value;

use crate::context::Context;
use crate::helm::Release;
use crate::history::edits::{self, CHECKSUM_ANNOTATION, Edits, digest};
use crate::judge::forecast::{Reason, Verdict};
use crate::manifest::{Action, Edit, FieldPath, Fields, Inventory, Object};
use crate::pki::decode_base64;
use crate::repair::{Options, Repairs};
use crate::trust::{Graph, Site, TlsSecret, Workload};

const CERTIFICATE_FUNCTIONS: [&str; 2] = ["genSignedCert", "genSelfSignedCert"];
const RANDOM_FUNCTIONS: [&str; 6] = [
    "randAlpha",
    "randAscii",
    "randBytes",
    "randNumeric",
    "uuidv4",
    "genPrivateKey",
];
/// What charts put where a bundle will go.
const BLANKS: [&str; 2] = ["", "Cg=="];

pub struct NextRender {
    pub objects: Inventory,
    /// What follows from the parts that cannot be rebuilt.
    pub reasons: Vec<Reason>,
}

pub fn of(stored: &Inventory, release: &Release, earlier: Option<&Inventory>) -> NextRender {
    let (mut objects, mut reasons) = (Vec::new(), Vec::new());
    for object in stored.shared_objects() {
        match object.annotation(edits::ANNOTATION) {
            Some(text) => objects.push(Arc::new(unedited(object, text, &mut reasons))),
            None => objects.push(object.clone()),
        }
    }
    let has_trust_points = stored.objects().any(|it| !Site::all_in(it).is_empty());
    for secret in stored.of_kind("Secret") {
        let runs = !secret.is_hook() || secret.hook_events().any(|it| it.ends_with("-upgrade"));
        if runs {
            let namespace = stored.namespace_of(secret);
            let before = earlier.and_then(|it| it.find("Secret", namespace, secret.name()));
            if has_trust_points {
                reasons.extend(new_certificate(secret, release));
            }
            reasons.extend(new_value(secret, before, release));
        }
    }
    NextRender {
        objects: Inventory::new(objects, stored.namespace()),
        reasons,
    }
}

/// Whether the stored manifest, which is the offline `context`'s input, has been through caulk.
pub fn used_caulk(context: Context) -> Option<bool> {
    if context.input.objects().any(has_mark_of_caulk) {
        return Some(true);
    }
    // Even without a cluster caulk would have edited this, but for a hook under Helm 3.
    let plan = Repairs::make(&Graph::build(context), &Options::default()).ok()?;
    let mut changed = plan.changes.iter().filter_map(|change| {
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
    // The others are the user's own words to caulk.
    let marks = [edits::ANNOTATION, CHECKSUM_ANNOTATION];
    annotations
        .iter()
        .any(|all| marks.iter().any(|mark| all[mark].is_string()))
}

/// One that a live render never leaves in place.
fn holds_blank_bundle(object: &Object) -> bool {
    let sites = Site::all_in(object);
    let mut bundles = sites.iter().filter_map(Site::bundle_field);
    !object.api_version().starts_with("apiregistration")
        && bundles.any(|bundle| BLANKS.iter().any(|blank| bundle == blank))
}

/// Puts back what the chart said. The annotation holds only a digest, so that takes a guess.
fn unedited(object: &Object, text: &str, reasons: &mut Vec<Reason>) -> Object {
    let Ok(recorded) = serde_json::from_str::<Edits>(text) else {
        reasons.push(Verdict::Unknown.on(object, "caulk's record of its edits cannot be read"));
        return object.clone();
    };
    let mut value = object.value.clone();
    for (key, record) in &recorded.fields {
        let path = path_of(key, &object.value);
        let said = guess(
            &record.previously_rendered,
            path.as_ref().map(|it| it.read(&object.value)),
        );
        match (path, said) {
            (Some(path), Some(action)) => {
                Edit { path, action }.apply_to(&mut value);
            }
            _ if record.is_live_value => {
                let message = format!("the chart's own {key} would replace what caulk has kept");
                reasons.push(Verdict::Breaks.on(object, message));
            }
            _ => {
                let message = format!("caulk edited {key}, and the chart's own value is unknown");
                reasons.push(Verdict::Unknown.on(object, message));
            }
        }
    }
    object.with_value(value)
}

fn guess(said: &str, stored: Option<&Value>) -> Option<Action> {
    if said == digest(None) {
        return Some(Action::Remove);
    }
    let usual = BLANKS.into_iter().chain(["Ignore"]).map(Value::from);
    let mut values = usual.chain([Value::Null]).chain(stored.cloned());
    values
        .find(|value| digest(Some(value)) == said)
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

fn new_certificate(secret: &Object, release: &Release) -> Option<Reason> {
    let contents = TlsSecret::read(secret);
    let entry = contents.entries.iter().find(|entry| {
        let leaf = entry.certificates.first();
        leaf.is_some_and(|leaf| leaf.has_server_and_client_usage() && !leaf.is_ca)
    })?;
    if release.chart_holds(entry.path.read(&secret.value).text()) == Some(true)
        || release.secret_lookups().may_read(secret.name())
    {
        return None;
    }
    Some(match chart_calls(release, &CERTIFICATE_FUNCTIONS) {
        Some(true) => Verdict::Breaks.on(
            secret,
            "the chart makes a new certificate at each render, while pods serve the old one",
        ),
        Some(false) => return None,
        None => Verdict::Unknown.on(
            secret,
            "a subchart, which the record lacks, may make a new certificate at each render",
        ),
    })
}

/// A value that the chart does not spell out, in a chart that makes random ones.
fn new_value(secret: &Object, before: Option<&Object>, release: &Release) -> Option<Reason> {
    let contents = TlsSecret::read(secret);
    let mut entries = contents.entries.iter();
    let entry = entries.find(|entry| {
        let value = entry.path.read(&secret.value);
        let stood_still = before.is_some_and(|it| entry.path.read(&it.value) == value);
        !entry.is_empty() && !entry.holds_pem() && !stood_still && !is_spelt_out(release, value)
    })?;
    let calls_random = chart_calls(release, &RANDOM_FUNCTIONS);
    if calls_random == Some(false) || release.secret_lookups().may_keep_value_of(secret.name()) {
        return None;
    }
    let key = entry.key;
    let help = "Reuse the live value with `lookup`, or name it under `keep` and upgrade through \
                caulk.";
    if calls_random == Some(true) && before.is_some() {
        let message = format!("the chart makes random values, and the last upgrade replaced {key}");
        return Some(Verdict::Breaks.on(secret, message).help(help));
    }
    let message = format!("{key} is not among the values, and may be made anew at each render");
    Some(Verdict::Unknown.on(secret, message))
}

fn is_spelt_out(release: &Release, value: &Value) -> bool {
    let decoded = decode_base64(value.text().as_bytes()).and_then(|it| String::from_utf8(it).ok());
    let mut forms = [value.text()].into_iter().chain(decoded.as_deref());
    forms.any(|form| release.chart_holds(form) == Some(true))
}

/// `None` when part of the chart is out of sight.
fn chart_calls(release: &Release, functions: &[&str]) -> Option<bool> {
    let mut answer = Some(false);
    for function in functions {
        match release.chart_holds(function) {
            Some(true) => return Some(true),
            Some(false) => {}
            None => answer = None,
        }
    }
    answer
}
