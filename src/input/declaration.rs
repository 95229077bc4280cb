//! An Argo CD Application or a Flux HelmRelease, and the names that it gives a release.

use std::sync::Arc;

use serde_json::Value;

use crate::manifest::{self, Fields, Object};
use crate::pki::sha256_hex;

pub(super) const LONGEST_RELEASE_NAME: usize = 53;
const DIGEST_LENGTH: usize = 12;

/// A GitOps controller.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Tool {
    Argocd,
    Flux,
}

/// The release that an Application or a HelmRelease declares.
#[derive(Debug, Clone)]
pub struct Declaration {
    pub tool: Tool,
    pub name: String,
    /// The file that it was read from.
    pub file: Option<Arc<str>>,
    /// The namespace of the Application or HelmRelease itself.
    pub own_namespace: Option<String>,
    pub release: String,
    /// The release's namespace, as its templates see it.
    pub namespace: Option<String>,
    /// Where Flux keeps Helm's records.
    pub storage_namespace: Option<String>,
    /// The values that are written in it.
    pub values: Value,
    pub values_files: Vec<String>,
    /// Whether it also takes values from parameters, ConfigMaps or Secrets.
    pub has_other_values: bool,
    /// How many charts and folders it deploys.
    pub sources: usize,
}

impl Declaration {
    /// Reads `object`, if it is an Application or a HelmRelease.
    pub fn of(object: &Object) -> Option<Self> {
        match (object.group(), object.kind()) {
            ("helm.toolkit.fluxcd.io", "HelmRelease") => Some(Self::of_helm_release(object)),
            ("argoproj.io", "Application") => Some(Self::of_application(object)),
            _ => None,
        }
    }

    fn of_helm_release(object: &Object) -> Self {
        let spec = &object.value["spec"];
        let target = spec["targetNamespace"].non_empty();
        let release = match (spec["releaseName"].non_empty(), target) {
            (Some(name), _) => name.to_owned(),
            (None, Some(target)) => format!("{target}-{}", object.name()),
            (None, None) => object.name().to_owned(),
        };
        let storage = spec["storageNamespace"].non_empty().or(object.namespace());
        Self {
            tool: Tool::Flux,
            file: file_of(object),
            name: object.name().to_owned(),
            own_namespace: object.namespace().map(str::to_owned),
            release: shortened(release),
            namespace: target.or(object.namespace()).map(str::to_owned),
            storage_namespace: storage.map(str::to_owned),
            values: spec["values"].clone(),
            values_files: texts_in(&spec["chart"]["spec"]["valuesFiles"]),
            has_other_values: !spec["valuesFrom"].items().is_empty(),
            sources: 1,
        }
    }

    /// The sources from which an Application deploys something. Another only supplies values files.
    pub fn sources_of(application: &Object) -> Vec<&Value> {
        let spec = &application.value["spec"];
        let mut sources = Vec::from_iter(spec["sources"].items());
        if sources.is_empty() {
            sources.push(&spec["source"]);
        }
        sources.retain(|source| source["chart"].is_string() || source["path"].is_string());
        sources
    }

    fn of_application(object: &Object) -> Self {
        let sources = Self::sources_of(object);
        let helm = (sources.iter().find_map(|source| source.get("helm"))).unwrap_or(&Value::Null);
        Self {
            sources: sources.len().max(1),
            ..Self::of_source(object, helm)
        }
    }

    /// An Application as if it had one source, with these `helm` settings.
    pub(super) fn of_source(object: &Object, helm: &Value) -> Self {
        let values = match &helm["valuesObject"] {
            Value::Null => manifest::read_value(helm["values"].text().as_bytes()),
            values => Some(values.clone()),
        };
        let release = helm["releaseName"].non_empty().unwrap_or(object.name());
        let destination = object.value["spec"]["destination"]["namespace"].non_empty();
        let namespace = helm["namespace"].non_empty().or(destination);
        Self {
            tool: Tool::Argocd,
            file: file_of(object),
            name: object.name().to_owned(),
            own_namespace: object.namespace().map(str::to_owned),
            release: release.to_owned(),
            namespace: namespace.map(str::to_owned),
            storage_namespace: None,
            values: values.unwrap_or_default(),
            values_files: texts_in(&helm["valueFiles"]),
            has_other_values: ["parameters", "fileParameters"]
                .iter()
                .any(|key| !helm[key].items().is_empty()),
            sources: 1,
        }
    }

    /// Whether a chart rendered under these names is this release.
    pub fn names(&self, release: &str, namespace: &str) -> bool {
        self.release == release && self.namespace.as_ref().is_none_or(|own| own == namespace)
    }
}

impl std::fmt::Display for Declaration {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.tool {
            Tool::Argocd => write!(f, "Application/{}", self.name),
            Tool::Flux => write!(f, "HelmRelease/{}", self.name),
        }
    }
}

fn file_of(object: &Object) -> Option<Arc<str>> {
    Some(object.origin.as_ref()?.file.clone())
}

fn texts_in(list: &Value) -> Vec<String> {
    list.strings().map(str::to_owned).collect()
}

/// How Flux fits a long name into Helm's limit.
fn shortened(release: String) -> String {
    if release.len() <= LONGEST_RELEASE_NAME {
        return release;
    }
    let kept = LONGEST_RELEASE_NAME - DIGEST_LENGTH - 1;
    let start: String = release.chars().take(kept).collect();
    let digest = sha256_hex(release.as_bytes());
    format!("{start}-{}", &digest[..DIGEST_LENGTH])
}
