//! Follows a Flux HelmRelease or an Argo CD Application to a chart in the tree.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Declaration;
use super::tree::{self, is_chart_folder};
use crate::chart::shortest_spelling;
use crate::chart::values::{merge_values, set_value, settings_in};
use crate::manifest::{self, Fields, Inventory, Object};
use crate::pki::decode_base64;

/// A chart, with the names and values that a GitOps controller gives it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Installation {
    /// Canonical.
    pub chart: PathBuf,
    pub declared_in: String,
    pub release: Option<String>,
    pub namespace: Option<String>,
    pub values_files: Vec<PathBuf>,
    pub values: Value,
    /// Some values come from a file, ConfigMap or Secret that is out of sight.
    pub lacks_values: bool,
}

/// What `object`, which is written in `file`, installs from the tree.
pub fn declared_by(object: &Object, file: &Path, objects: &Inventory) -> Vec<Installation> {
    let spec = &object.value["spec"];
    match (object.group(), object.kind()) {
        ("helm.toolkit.fluxcd.io", "HelmRelease") => {
            helm_release(object, file, objects).into_iter().collect()
        }
        ("argoproj.io", "Application") => spec["sources"]
            .items()
            .iter()
            .chain([&spec["source"]])
            .filter_map(|source| application(object, source, file))
            .collect(),
        _ => Vec::new(),
    }
}

fn helm_release(object: &Object, file: &Path, objects: &Inventory) -> Option<Installation> {
    let spec = &object.value["spec"];
    let source = &spec["chart"]["spec"];
    if source["sourceRef"]["kind"] == "HelmRepository" {
        return None;
    }
    let (root, mut found) = Installation::of_chart(source["chart"].non_empty()?, file)?;
    let declaration = Declaration::of(object)?;
    (found.release, found.namespace) = (Some(declaration.release), declaration.namespace);
    for name in source["valuesFiles"].strings() {
        found.add_file(&root, &root.join(name.trim_start_matches('/')));
    }
    for reference in spec["valuesFrom"].items() {
        match referenced_values(reference, objects.namespace_of(object), objects) {
            Some(values) => found.add_values(&values),
            None => found.lacks_values |= reference["optional"] != true,
        }
    }
    found.add_values(&spec["values"]);
    Some(found)
}

fn referenced_values(
    reference: &Value,
    namespace: Option<&str>,
    objects: &Inventory,
) -> Option<Value> {
    let holder = objects.find(
        reference["kind"].text(),
        namespace,
        reference["name"].text(),
    )?;
    let key = reference["valuesKey"].non_empty().unwrap_or("values.yaml");
    let content = match (holder.value["stringData"][key].as_str(), holder.kind()) {
        (Some(text), _) => text.into(),
        (None, "Secret") => decode_base64(holder.value["data"][key].as_str()?.as_bytes())?,
        (None, _) => holder.value["data"][key].as_str()?.into(),
    };
    match reference["targetPath"].non_empty() {
        Some(path) => setting(path, String::from_utf8(content).ok()?.into()),
        None => manifest::read_value(&content).filter(Value::is_object),
    }
}

fn application(object: &Object, source: &Value, file: &Path) -> Option<Installation> {
    let (root, mut found) = Installation::of_chart(source["path"].non_empty()?, file)?;
    let (helm, destination) = (&source["helm"], &object.value["spec"]["destination"]);
    found.namespace = destination["namespace"].non_empty().map(str::to_owned);
    found.release = Some(
        helm["releaseName"]
            .non_empty()
            .unwrap_or(object.name())
            .to_owned(),
    );
    for name in helm["valueFiles"].strings() {
        // `$values/` names another source, which is often this same repository.
        let path = match name.split_once('/') {
            Some((first, rest)) if first.is_empty() || first.starts_with('$') => root.join(rest),
            _ => found.chart.join(name),
        };
        found.add_file(&root, &path);
    }
    match &helm["valuesObject"] {
        Value::Null => {
            let text = helm["values"].text();
            found.add_values(&manifest::read_value(text.as_bytes()).unwrap_or_default());
        }
        values => found.add_values(values),
    }
    for parameter in helm["parameters"].items() {
        let text = parameter["value"].text();
        let value = match serde_json::from_str(text) {
            Ok(typed @ (Value::Bool(_) | Value::Number(_))) if parameter["forceString"] != true => {
                typed
            }
            _ => text.into(),
        };
        match setting(parameter["name"].text(), value) {
            Some(values) => found.add_values(&values),
            None => found.lacks_values = true,
        }
    }
    Some(found)
}

/// The values of one `--set`. `None` for a key that reaches into a list.
fn setting(key: &str, value: Value) -> Option<Value> {
    if key.contains('[') {
        return None;
    }
    let (keys, _) = settings_in(&format!("{key}=")).pop()?;
    let mut values = Value::Null;
    set_value(&mut values, &keys, value);
    Some(values)
}

impl Installation {
    /// `path` starts at the root of a repository. Returns that root too.
    fn of_chart(path: &str, file: &Path) -> Option<(PathBuf, Self)> {
        let file = file.canonicalize().ok()?;
        let repository = tree::repository_of(&file);
        for root in file.ancestors().skip(1) {
            if let Ok(chart) = root.join(path.trim_start_matches('/')).canonicalize()
                && chart.starts_with(root)
                && is_chart_folder(&chart)
            {
                let found = Self {
                    chart,
                    declared_in: shortest_spelling(&file).display().to_string(),
                    ..Self::default()
                };
                return Some((root.to_owned(), found));
            }
            if Some(root) == repository.as_deref() {
                break;
            }
        }
        None
    }

    fn add_file(&mut self, root: &Path, path: &Path) {
        match path.canonicalize() {
            Ok(path) if path.starts_with(root) => self.values_files.push(shortest_spelling(&path)),
            _ => self.lacks_values = true,
        }
    }

    fn add_values(&mut self, values: &Value) {
        if values.is_object() {
            merge_values(&mut self.values, values);
        }
    }
}
