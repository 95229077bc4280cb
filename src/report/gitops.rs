//! Settings for Argo CD and Flux, to paste into an Application or a HelmRelease.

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
            let mut target = json!({
                "group": fields[0].object.group(),
                "kind": fields[0].object.kind(),
                "name": fields[0].object.name(),
            });
            if let (Some(namespace), Tool::Argocd) = (&fields[0].namespace, tool) {
                target["namespace"] = namespace.as_str().into();
            }
            if tool == Tool::Argocd {
                target["jqPathExpressions"] = fields.iter().map(jq_path).collect();
                entries.ignores.push(target);
                continue;
            }
            entries.ignores.push(
                json!({"target": target, "paths": fields.iter().map(|field| field.path.pointer()).collect::<Vec<_>>()}),
            );
            let removals = fields.iter().filter(|field| field.should_be_removed);
            let operations: Vec<_> = removals
                .map(|field| json!({"op": "remove", "path": field.path.pointer()}))
                .collect();
            if !operations.is_empty() {
                entries
                    .patches
                    .push(json!({"target": target, "patch": yaml(&operations.into())}));
            }
        }
        entries
    }

    pub fn absorb(&mut self, other: Self) {
        for (own, theirs) in [
            (&mut self.ignores, other.ignores),
            (&mut self.patches, other.patches),
        ] {
            let known: std::collections::HashSet<Value> = own.iter().cloned().collect();
            own.extend(theirs.into_iter().filter(|entry| !known.contains(entry)));
        }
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
