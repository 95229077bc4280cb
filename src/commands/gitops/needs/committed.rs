//! The entries that an Application or a HelmRelease already has.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::selector::Selector;
use super::{ObjectSettings, RESPECT_IGNORED};
use crate::chart::read_file;
use crate::input::{Declaration, Tool};
use crate::manifest::{self, Fields, Manifest, Schemas};

/// The ignore rules and patches of one Application or HelmRelease in the file that `--check` names.
pub struct Committed {
    /// `None` for a file that has only the `spec` that caulk printed.
    pub declaration: Option<Declaration>,
    pub(super) tool: Tool,
    pub(super) rules: Vec<Rule>,
    pub(super) patches: Vec<Patch>,
    pub(super) is_respected_at_sync: bool,
}

/// An entry of `ignoreDifferences` or `driftDetection.ignore`.
pub(super) struct Rule {
    pub target: Target,
    pub selectors: Vec<Selector>,
    pub managers: Vec<String>,
}

/// A kustomize patch under a HelmRelease's `postRenderers`.
pub(super) struct Patch {
    pub target: Target,
    /// A list of JSON patch operations, or a partial object.
    pub body: Value,
}

/// The objects that an entry applies to. Each part is a pattern, and an empty one fits anything.
pub(super) struct Target {
    /// `None` fits any, since the core group is the empty one.
    group: Option<String>,
    kind: String,
    name: String,
    namespace: String,
}

impl Committed {
    /// Reads the Applications or HelmReleases of `tool` in `file`. Never returns an empty list.
    pub fn read_file(file: &Path, tool: Tool) -> Result<Vec<Self>> {
        let (name, content) = (file.display().to_string(), read_file(file)?);
        let manifest = Manifest::parse(&name, content.clone(), Schemas::Parse)?;
        if let Some(unreadable) = manifest.unreadable.first() {
            bail!("{name}:{}: {}", unreadable.line, unreadable.problem);
        }
        let mut all = Vec::new();
        for object in &manifest.objects {
            if let Some(declaration) = Declaration::of(object)
                && declaration.tool == tool
            {
                all.push(Self::read(tool, Some(declaration), &object.value["spec"]));
            }
        }
        if manifest.objects.is_empty() {
            let document = manifest::read_first_document(content).context(name.clone())?;
            if document.is_null() || document["spec"].is_object() {
                all.push(Self::read(tool, None, &document["spec"]));
            }
        }
        match tool {
            _ if !all.is_empty() => Ok(all),
            Tool::Argocd => bail!("{name} has no Application"),
            Tool::Flux => bail!("{name} has no HelmRelease"),
        }
    }

    fn read(tool: Tool, declaration: Option<Declaration>, spec: &Value) -> Self {
        let (mut rules, mut patches) = (Vec::new(), Vec::new());
        if tool == Tool::Argocd {
            rules.extend(
                spec["ignoreDifferences"]
                    .items()
                    .iter()
                    .map(Rule::of_argocd),
            );
        } else {
            let entries = spec["driftDetection"]["ignore"].items();
            rules.extend(entries.iter().map(Rule::of_flux));
            for renderer in spec["postRenderers"].items() {
                let entries = renderer["kustomize"]["patches"].items();
                patches.extend(entries.iter().map(Patch::read));
            }
        }
        let mut options = spec["syncPolicy"]["syncOptions"].strings();
        Self {
            declaration,
            tool,
            rules,
            patches,
            is_respected_at_sync: options.any(|option| option == RESPECT_IGNORED),
        }
    }
}

impl Rule {
    fn of_argocd(entry: &Value) -> Self {
        let pointers = entry["jsonPointers"].strings().map(Selector::of_pointer);
        let paths = entry["jqPathExpressions"].strings();
        let managers = entry["managedFieldsManagers"].strings();
        Self {
            target: Target {
                group: Some(entry["group"].text().to_owned()),
                ..Target::read(entry)
            },
            selectors: pointers.chain(paths.filter_map(Selector::of_jq)).collect(),
            managers: managers.map(str::to_owned).collect(),
        }
    }

    fn of_flux(entry: &Value) -> Self {
        Self {
            target: Target::read(&entry["target"]),
            selectors: entry["paths"].strings().map(Selector::of_pointer).collect(),
            managers: Vec::new(),
        }
    }
}

impl Patch {
    fn read(entry: &Value) -> Self {
        let body = manifest::read_value(entry["patch"].text().as_bytes()).unwrap_or_default();
        let target = match &entry["target"] {
            Value::Null => {
                Target::read(&json!({"kind": body["kind"], "name": body["metadata"]["name"]}))
            }
            target => Target::read(target),
        };
        Self { target, body }
    }
}

impl Target {
    fn read(target: &Value) -> Self {
        Self {
            group: target["group"].non_empty().map(str::to_owned),
            kind: target["kind"].text().to_owned(),
            name: target["name"].text().to_owned(),
            namespace: target["namespace"].text().to_owned(),
        }
    }

    /// Whether it selects the object of `own`.
    pub fn fits(&self, own: &ObjectSettings) -> bool {
        let object = &own.object;
        let has_group = match self.group.as_deref() {
            Some("") => object.group().is_empty(),
            pattern => fits(pattern.unwrap_or_default(), object.group()),
        };
        has_group
            && fits(&self.kind, object.kind())
            && fits(&self.name, object.name())
            && (own.namespace.as_ref()).is_none_or(|namespace| fits(&self.namespace, namespace))
    }

    /// `Kind/name`, unless it may fit several objects.
    pub fn single_object(&self) -> Option<String> {
        let is_single = [&self.kind, &self.name]
            .iter()
            .all(|part| !part.is_empty() && !part.contains(['*', '|', '(', '[']));
        is_single.then(|| format!("{}/{}", self.kind, self.name))
    }
}

/// Whether `text` matches a pattern with at most one wildcard: `*` in Argo CD, `.*` in Flux.
fn fits(pattern: &str, text: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => {
            text.starts_with(start.strip_suffix('.').unwrap_or(start)) && text.ends_with(end)
        }
        None => pattern.is_empty() || pattern == text,
    }
}
