//! A sync as Argo CD makes it with `RespectIgnoreDifferences`: `kubectl apply` of the rendered
//! objects, in which the ignored fields have their live values.

use caulk::apply::LiveField;
use caulk::manifest::{Action, Edit, FieldPath, Fields, Object};
use serde_json::{Value, json};

use crate::support::api::{self, Api};
use crate::support::command::run;
use crate::support::helm::Helm;
use crate::support::tools;

pub fn sync(helm: &Helm, api: &Api, mut objects: Vec<Value>, spec: &Value) {
    let mut options = spec["syncPolicy"]["syncOptions"].strings();
    let respects_entries = options.any(|option| option == "RespectIgnoreDifferences=true");
    for object in &mut objects {
        let rendered = Object::live(object.clone());
        let mut entries = spec["ignoreDifferences"].items().iter();
        let entry = entries
            .find(|entry| entry["kind"] == rendered.kind() && entry["name"] == rendered.name());
        if entry.is_none() && !rendered.is_hook() {
            continue;
        }
        let path = api::path(rendered.kind(), &helm.namespace, rendered.name());
        match (api.try_get(&path), entry) {
            (Ok(_), _) if rendered.is_hook() => _ = api.delete(&path).unwrap(),
            (Ok(live), Some(entry)) if respects_entries => keep_ignored(helm, object, live, entry),
            _ => {}
        }
    }
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    helm.write("target.json", list.to_string());
    run(helm.beside(&tools::kubectl()).args([
        "apply",
        "--filename=target.json",
        "--validate=false",
        "--field-manager=argocd-controller",
        "--namespace",
        &helm.namespace,
    ]))
    .succeeds();
}

/// Argo CD takes the ignored fields out of both objects, and adds to the target what the live one
/// has lost.
fn keep_ignored(helm: &Helm, target: &mut Value, live: Value, entry: &Value) {
    let mut paths = selected_in(helm, target, entry);
    paths.extend(selected_in(helm, &live, entry));
    let live = Object::live(live);
    FieldPath::for_each_scalar(target, &mut |path, value| {
        let field = LiveField::read(&live, path);
        let mut trusted = entry["managedFieldsManagers"].strings();
        if field.value != value
            && trusted.any(|name| field.managers.iter().any(|owner| owner.name == name))
        {
            paths.push(path.clone());
        }
    });
    for path in paths {
        let action = match path.get(&live.value) {
            Some(value) => Action::Set(value.clone()),
            None if path.get(target).is_some() => Action::Remove,
            None => continue,
        };
        let edit = Edit { path, action };
        edit.apply_to(target).expect("a field to edit");
    }
}

/// yq stands in for jq, with which it agrees on such paths.
fn selected_in(helm: &Helm, object: &Value, entry: &Value) -> Vec<FieldPath> {
    let expressions = entry["jqPathExpressions"].strings();
    let queries: Vec<_> = expressions.map(|own| format!("({own} | path)")).collect();
    if queries.is_empty() {
        return Vec::new();
    }
    helm.write("object.json", object.to_string());
    let query = format!("[{}]", queries.join(", "));
    let found =
        run(helm
            .beside(&tools::extra("yq"))
            .args(["--output-format=json", &query, "object.json"]));
    let found: Vec<Vec<Value>> = serde_json::from_str(&found.succeeds().stdout).expect("paths");
    found.iter().map(|steps| path_of(steps)).collect()
}

fn path_of(steps: &[Value]) -> FieldPath {
    let mut path = FieldPath::default();
    for step in steps {
        path = match step.as_u64() {
            Some(index) => path.index(index as usize),
            None => path.key(step.text()),
        };
    }
    path
}
