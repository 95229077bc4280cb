//! Settings for Argo CD and Flux, to paste into an Application or a HelmRelease.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::text;
use crate::manifest::Step;
use crate::plan::gitops::Exemption;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Tool {
    Argocd,
    Flux,
}

/// The entries for one set of manifests. Those of several sets can be merged.
#[derive(Default)]
pub struct Entries {
    ignores: Vec<Value>,
    patches: Vec<Value>,
}

impl Entries {
    pub fn of(tool: Tool, exemptions: &[Exemption]) -> Self {
        let mut entries = Self::default();
        for fields in exemptions.chunk_by(|a, b| a.object.origin == b.object.origin) {
            match tool {
                Tool::Argocd => entries.add_for_argocd(fields),
                Tool::Flux => entries.add_for_flux(fields),
            }
        }
        entries
    }

    /// `fields` are those of one object.
    fn add_for_argocd(&mut self, fields: &[Exemption]) {
        let mut entry = target(&fields[0]);
        if let Some(namespace) = &fields[0].namespace {
            entry["namespace"] = namespace.as_str().into();
        }
        entry["jqPathExpressions"] = fields.iter().map(jq_path).collect();
        self.ignores.push(entry);
    }

    fn add_for_flux(&mut self, fields: &[Exemption]) {
        let (mut paths, mut removals) = (Vec::new(), Vec::new());
        for field in fields {
            paths.push(field.path.pointer());
            if field.should_be_removed {
                removals.push(json!({"op": "remove", "path": field.path.pointer()}));
            }
        }
        let target = target(&fields[0]);
        self.ignores.push(json!({"target": target, "paths": paths}));
        if !removals.is_empty() {
            let patch = yaml(&removals.into());
            self.patches.push(json!({"target": target, "patch": patch}));
        }
    }

    pub fn absorb(&mut self, other: Self) {
        add_unknown(&mut self.ignores, other.ignores);
        add_unknown(&mut self.patches, other.patches);
    }

    pub fn format(&self, tool: Tool) -> String {
        let spec = match tool {
            _ if self.ignores.is_empty() => {
                return "# Nothing here is set at run time, so no entries are needed.\n".into();
            }
            Tool::Argocd => {
                json!({
                    "ignoreDifferences": self.ignores,
                    "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]},
                })
            }
            Tool::Flux if self.patches.is_empty() => {
                json!({"driftDetection": {"ignore": self.ignores}})
            }
            Tool::Flux => {
                json!({
                    "driftDetection": {"ignore": self.ignores},
                    "postRenderers": [{"kustomize": {"patches": self.patches}}],
                })
            }
        };
        let settings = json!({"spec": spec});
        let plain = yaml(&settings);
        // JSON is YAML too, and can escape what a terminal or a CI runner would act on.
        if text::printable_lines(&plain) == plain.trim_end() {
            plain
        } else {
            text::json(&settings)
        }
    }
}

fn add_unknown(entries: &mut Vec<Value>, more: Vec<Value>) {
    let known: HashSet<Value> = entries.iter().cloned().collect();
    entries.extend(more.into_iter().filter(|entry| !known.contains(entry)));
}

fn target(field: &Exemption) -> Value {
    let object = &field.object;
    json!({"group": object.group(), "kind": object.kind(), "name": object.name()})
}

/// Selects a webhook by its name, because a controller may reorder the list.
fn jq_path(field: &Exemption) -> String {
    let mut value = &field.object.value;
    let mut expression = String::new();
    for step in field.path.steps() {
        match step {
            Step::Key(key) if key.bytes().all(|byte| byte.is_ascii_alphabetic()) => {
                expression += &format!(".{key}")
            }
            Step::Key(key) => expression += &format!("[{}]", json!(key)),
            Step::Index(index) => {
                expression += &format!("[]? | select(.name == {}) | ", value[index]["name"])
            }
        }
        value = match step {
            Step::Key(key) => &value[key],
            Step::Index(index) => &value[index],
        };
    }
    expression
}

fn yaml(value: &Value) -> String {
    serde_yaml::to_string(value).expect("JSON is always valid YAML")
}
