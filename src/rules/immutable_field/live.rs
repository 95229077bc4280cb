//! Fields that the server fills in or keeps a record of, so that only the live object shows whether
//! a manifest changes them.

use serde_json::Value;

use super::{RULE, with_way_out};
use crate::apply::{Effect, Field};
use crate::context::Context;
use crate::manifest::{FieldPath, Fields, Object};
use crate::rules::common::last_version;
use crate::rules::{Consequence, Finding};

/// Reports changes to fixed fields of the live object, and a stored CRD version that is dropped.
pub fn check<'a>(context: Context<'a>, object: &'a Object) -> Vec<Finding> {
    let mut findings = Vec::new();
    let Some(last) = last_version(context, object) else {
        return findings;
    };
    for path in fixed_fields(object).iter().map(|it| FieldPath::of(it)) {
        let rendered = path.read(&object.value);
        // Comparing the manifests first saves a request.
        if !rendered.is_null() && *rendered != "" && rendered != path.read(&last.value) {
            findings.extend(changed(context, object, path));
        }
    }
    if object.kind() == "PersistentVolumeClaim" {
        findings.extend(shrunk(context, object, last));
    }
    if object.version_names() != last.version_names() {
        findings.extend(dropped_version(context, object));
    }
    findings
}

fn fixed_fields(object: &Object) -> &'static [&'static str] {
    match (object.group(), object.kind()) {
        ("", "Service") => &["spec.clusterIP"],
        ("", "PersistentVolumeClaim") => &[
            "spec.accessModes",
            "spec.selector",
            "spec.storageClassName",
            "spec.volumeMode",
            "spec.volumeName",
        ],
        ("apiextensions.k8s.io", "CustomResourceDefinition") => &["spec.scope", "spec.names.kind"],
        ("networking.k8s.io", "IngressClass") => &["spec.controller"],
        ("scheduling.k8s.io", "PriorityClass") => &["value", "preemptionPolicy"],
        ("storage.k8s.io", "StorageClass") => &[
            "parameters",
            "provisioner",
            "reclaimPolicy",
            "volumeBindingMode",
        ],
        _ => &[],
    }
}

fn changed<'a>(context: Context<'a>, object: &'a Object, path: FieldPath) -> Option<Finding> {
    let field = Field::of(context, object, path.clone());
    field.live_value()?;
    if field.effect(field.rendered) == Effect::Untouched {
        return None;
    }
    let name = path.to_string();
    Some(report(context, object, path, &name))
}

/// The finding that an upgrade changes the immutable field `name`.
pub fn report<'a>(
    context: Context<'a>,
    object: &'a Object,
    path: FieldPath,
    name: &str,
) -> Finding {
    let message = format!("this upgrade changes {name}, which is immutable");
    with_way_out(context, object, RULE.on(object, path, message)).causes(Consequence::Refusal)
}

fn shrunk<'a>(context: Context<'a>, claim: &'a Object, last: &Object) -> Option<Finding> {
    let path = FieldPath::of("spec.resources.requests.storage");
    let size = |object: &Object| bytes_in(path.read(&object.value));
    let wanted = size(claim).filter(|&it| Some(it) != size(last))?;
    if wanted >= size(context.live(claim).found()?)? {
        return None;
    }
    let finding = RULE
        .on(claim, path, "this upgrade asks for less storage, and a claim cannot shrink")
        .server_says("spec.resources.requests.storage: Forbidden: field can not be less than status.capacity")
        .help("Keep the old size, or add a claim with another name and move the data.");
    Some(finding.causes(Consequence::Refusal))
}

/// The value of a quantity such as `10Gi`.
fn bytes_in(quantity: &Value) -> Option<f64> {
    let text = quantity.text();
    let (digits, base) = text
        .strip_suffix('i')
        .map_or((text, 1000_f64), |it| (it, 1024.0));
    let power = digits
        .chars()
        .last()
        .and_then(|it| "kMGTPE".find(it).or((it == 'K').then_some(0)));
    match power {
        Some(power) => {
            Some(digits[..digits.len() - 1].parse::<f64>().ok()? * base.powi(power as i32 + 1))
        }
        None => quantity.as_f64().or(text.parse().ok()),
    }
}

fn dropped_version<'a>(context: Context<'a>, crd: &'a Object) -> Option<Finding> {
    let names = crd.version_names()?;
    let live = context.live(crd).found()?;
    let mut stored = live.value["status"]["storedVersions"].strings();
    let version = stored.find(|&version| !names.iter().any(|name| name == version))?;
    let message = format!("this upgrade drops {version}, which is still in status.storedVersions");
    let finding = RULE
        .on(crd, FieldPath::of("spec.versions"), message)
        .server_says("status.storedVersions: Invalid value: must appear in spec.versions")
        .help(format!(
            "Keep {version} in the chart, with `storage: false`. It can go once every object has \
             been written again and {version} has been taken out of status.storedVersions."
        ));
    Some(finding.causes(Consequence::Refusal))
}
