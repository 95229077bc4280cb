//! The `spec` of a Flux HelmRelease.

use serde_json::{Value, json};

use super::{distinct, target, yaml};
use crate::commands::gitops::needs::{ObjectSettings, Settings};
use crate::input::Declaration;
use crate::manifest::{FieldPath, Fields, Step, shell_word};

/// The drift rules and post-renderer patches for `settings`.
pub fn spec(settings: &Settings) -> Value {
    let objects = settings.objects.iter().filter(|own| own.has_entry());
    let mut spec = json!({"driftDetection": {"ignore": distinct(objects.map(ignore_rule))}});
    if settings.has_removals() {
        let objects = settings.objects.iter();
        let patches = distinct(objects.filter(|own| !own.removed.is_empty()).map(patch));
        spec["postRenderers"] = json!([{"kustomize": {"patches": patches}}]);
    }
    spec
}

fn ignore_rule(own: &ObjectSettings) -> Value {
    let paths = own.ignored.union(&own.yielded).map(FieldPath::pointer);
    let target = target(&own.object, own.object.namespace());
    json!({"target": target, "paths": Vec::from_iter(paths)})
}

/// A strategic merge patch: unlike `op: remove`, a null still applies once the field is gone.
fn patch(own: &ObjectSettings) -> Value {
    let object = &own.object;
    let mut body = json!({
        "apiVersion": object.api_version(),
        "kind": object.kind(),
        "metadata": {"name": object.name()},
    });
    for path in &own.removed {
        set_null(&mut body, &object.value, path);
    }
    json!({"target": target(object, object.namespace()), "patch": yaml(&body)})
}

fn set_null(mut patch: &mut Value, mut rendered: &Value, path: &FieldPath) {
    for step in path.steps() {
        (patch, rendered) = match step {
            Step::Key(key) => (&mut patch[key], &rendered[key]),
            Step::Index(index) => {
                if patch.is_null() {
                    // kustomize puts the items of a patch first, so only a whole list keeps order.
                    let items = rendered.items().iter();
                    *patch = items.map(|item| json!({"name": item["name"]})).collect();
                }
                (&mut patch[index], &rendered[index])
            }
        };
    }
    *patch = Value::Null;
}

/// The lines that say how to add the patches to an installed release without losing live values.
pub fn handover(declaration: Option<&Declaration>) -> Vec<String> {
    let name = word_or(declaration.map(|own| &own.name), "NAME");
    let release = word_or(declaration.map(|own| &own.release), "RELEASE");
    let own_namespace = declaration.and_then(|own| own.own_namespace.as_ref());
    let storage = declaration.and_then(|own| own.storage_namespace.as_ref());
    let namespace = word_or(own_namespace, "NAMESPACE");
    let storage = word_or(storage, "NAMESPACE");
    vec![
        "The first upgrade with these patches would delete the live values. If the release is \
         installed:"
            .to_owned(),
        format!("  1. `flux suspend helmrelease {name} -n {namespace}`"),
        format!("  2. `caulk disown {release} --storage-namespace {storage}`"),
        "  3. Commit the patches, and wait until the HelmRelease in the cluster has them.".into(),
        format!("  4. `flux resume helmrelease {name} -n {namespace}`"),
    ]
}

fn word_or(word: Option<&String>, placeholder: &str) -> String {
    shell_word(word.map_or(placeholder, String::as_str)).into_owned()
}
