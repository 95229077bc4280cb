//! Follows a Flux HelmRelease or an Argo CD Application to a chart in the tree.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::tree::{self, is_chart_folder};
use super::{Declaration, Depth, Loaded, Recipe, Tool};
use crate::chart::shortest_spelling;
use crate::chart::values::{add_layer, nested, settings_in};
use crate::manifest::{self, Fields, Inventory, Object};
use crate::pki::decode_base64;

/// A chart, with the names and values that a GitOps controller gives it.
#[derive(Clone, Default)]
pub struct Installation {
    /// Canonical.
    pub chart: PathBuf,
    pub declared_in: String,
    pub release: Option<String>,
    pub namespace: Option<String>,
    pub values_files: Vec<PathBuf>,
    pub values: Value,
    /// Some values come from a file, ConfigMap or Secret that is not in the input.
    pub lacks_values: bool,
}

/// The charts in the tree that the HelmReleases and Applications of `loaded` install.
pub fn declared_in(loaded: &Loaded) -> Vec<Installation> {
    let mut found = Vec::new();
    if loaded.loader.settings.depth < Depth::Deployed || loaded.chart.is_some() {
        return found;
    }
    for rendering in &loaded.renderings {
        let objects = &rendering.inputs.objects;
        let helm_releases = objects.of_kind("HelmRelease");
        for object in helm_releases.chain(objects.of_kind("Application")) {
            let file = match (&rendering.recipe, &object.origin) {
                (Recipe::Kustomize(built), Some(origin)) => built.source_of(origin),
                (_, origin) => origin.as_ref().map(|own| Path::new(&*own.file)),
            };
            let (Some(file), Some(declaration)) = (file, Declaration::of(object)) else {
                continue;
            };
            if declaration.tool == Tool::Flux {
                found.extend(helm_release(object, file, objects));
                continue;
            }
            let spec = &object.value["spec"];
            for source in spec["sources"].items().iter().chain([&spec["source"]]) {
                found.extend(application(object, source, file));
            }
        }
    }
    let checkout = &loaded.loader.checkout;
    found.retain(|it| {
        it.values_files
            .iter()
            .chain([&it.chart])
            .all(|path| checkout.holds(path))
    });
    found
}

fn helm_release(object: &Object, file: &Path, objects: &Inventory) -> Option<Installation> {
    let spec = &object.value["spec"];
    let source = &spec["chart"]["spec"];
    if source["sourceRef"]["kind"] == "HelmRepository" {
        return None;
    }
    let declaration = Declaration::of(object)?;
    let (root, mut found) = locate_chart(source["chart"].non_empty()?, file, &declaration)?;
    for name in &declaration.values_files {
        found.add_file(&root, &root.join(name.trim_start_matches('/')));
    }
    for reference in spec["valuesFrom"].items() {
        match referenced_values(reference, objects.namespace_of(object), objects) {
            Some(values) => add_layer(&mut found.values, &values),
            None => found.lacks_values |= reference["optional"] != true,
        }
    }
    add_layer(&mut found.values, &spec["values"]);
    Some(found)
}

fn referenced_values(
    reference: &Value,
    namespace: Option<&str>,
    objects: &Inventory,
) -> Option<Value> {
    let (kind, name) = (reference["kind"].text(), reference["name"].text());
    let holder = objects.find(kind, namespace, name)?;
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
    let declaration = Declaration::of_source(object, &source["helm"]);
    let (root, mut found) = locate_chart(source["path"].non_empty()?, file, &declaration)?;
    for name in &declaration.values_files {
        // `$values/` names another source, which is often this same repository.
        let path = match name.split_once('/') {
            Some((first, rest)) if first.is_empty() || first.starts_with('$') => root.join(rest),
            _ => found.chart.join(name),
        };
        found.add_file(&root, &path);
    }
    add_layer(&mut found.values, &declaration.values);
    for parameter in source["helm"]["parameters"].items() {
        let text = parameter["value"].text();
        let value = match serde_json::from_str(text) {
            Ok(typed @ (Value::Bool(_) | Value::Number(_))) if parameter["forceString"] != true => {
                typed
            }
            _ => text.into(),
        };
        match setting(parameter["name"].text(), value) {
            Some(values) => add_layer(&mut found.values, &values),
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
    Some(nested(&keys, value))
}

/// Finds the chart at `path`, which starts at the root of a repository. Returns that root too.
fn locate_chart(
    path: &str,
    file: &Path,
    declaration: &Declaration,
) -> Option<(PathBuf, Installation)> {
    let file = file.canonicalize().ok()?;
    let repository = tree::repository_of(&file);
    for root in file.ancestors().skip(1) {
        if let Ok(chart) = root.join(path.trim_start_matches('/')).canonicalize()
            && chart.starts_with(root)
            && is_chart_folder(&chart)
        {
            let found = Installation {
                chart,
                declared_in: shortest_spelling(&file).display().to_string(),
                release: Some(declaration.release.clone()),
                namespace: declaration.namespace.clone(),
                ..Installation::default()
            };
            return Some((root.to_owned(), found));
        }
        if Some(root) == repository.as_deref() {
            break;
        }
    }
    None
}

impl Installation {
    fn add_file(&mut self, root: &Path, path: &Path) {
        match path.canonicalize() {
            Ok(path) if path.starts_with(root) => self.values_files.push(shortest_spelling(&path)),
            _ => self.lacks_values = true,
        }
    }
}
