//! The entries that an Application or a HelmRelease already has.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::RESPECT_IGNORED;
use super::selector::Selector;
use super::target::Target;
use crate::apply::LiveField;
use crate::chart::read_file;
use crate::input::{Declaration, Tool};
use crate::manifest::{self, FieldPath, Fields, Manifest, Object, Schemas};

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

    /// The fields of `rendered` or `live` that a sync by Argo CD takes from the live object.
    pub fn ignored_at_sync(&self, rendered: &Object, live: &Object) -> Vec<FieldPath> {
        let rules = self
            .rules
            .iter()
            .filter(|it| it.target.fits(rendered, live.namespace()));
        let mut paths = Vec::new();
        for (rule, object) in rules
            .filter(|_| self.is_respected_at_sync)
            .flat_map(|it| [(it, rendered), (it, live)])
        {
            FieldPath::for_each_scalar(&object.value, &mut |path, _| {
                let is_theirs = || {
                    let owners = path
                        .counterpart(&object.value, &live.value)
                        .map(|it| LiveField::read(live, &it).managers);
                    owners
                        .into_iter()
                        .flatten()
                        .any(|it| rule.managers.iter().any(|name| name == it.name))
                };
                if rule
                    .selectors
                    .iter()
                    .any(|it| it.covers(path, &object.value))
                    || !rule.managers.is_empty() && is_theirs()
                {
                    paths.extend(path.counterpart(&object.value, &rendered.value));
                }
            });
        }
        paths
    }

    /// Reads the entries in the `spec` of an Application or a HelmRelease.
    pub fn read(tool: Tool, declaration: Option<Declaration>, spec: &Value) -> Self {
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
            target: Target::of_argocd(entry),
            selectors: pointers.chain(paths.filter_map(Selector::of_jq)).collect(),
            managers: managers.map(str::to_owned).collect(),
        }
    }

    fn of_flux(entry: &Value) -> Self {
        Self {
            target: Target::of_drift_rule(&entry["target"]),
            selectors: entry["paths"].strings().map(Selector::of_pointer).collect(),
            managers: Vec::new(),
        }
    }
}

impl Patch {
    fn read(entry: &Value) -> Self {
        let body = manifest::read_value(entry["patch"].text().as_bytes()).unwrap_or_default();
        let target = match &entry["target"] {
            Value::Null => Target::of_patched_object(&body),
            target => Target::of_patch(target),
        };
        Self { target, body }
    }
}
