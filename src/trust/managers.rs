//! Who owns a live field, from `managedFields`.

use serde_json::{Value, json};

use crate::helm::RELEASE_NAME;
use crate::manifest::{Fields, Object, Path, Step};

/// Tools that write what a person or a repository tells them to. Their operators, which set bundles,
/// are not among them.
#[rustfmt::skip]
const DEPLOYERS: [&str; 11] = [
    "caulk", "k9s", "argocd", "argocd-controller", "argocd-application-controller", "argocd-server",
    "flux", "fluxd", "flux-client-side-apply", "kustomize-controller", "helmfile",
];
const DEPLOYER_PREFIXES: [&str; 3] = ["kubectl", "terraform", "pulumi-"];

#[derive(Debug, Clone, Copy)]
pub struct Manager<'a> {
    pub name: &'a str,
    pub time: Option<&'a str>,
    /// Deploys this object: Helm, under any name.
    pub is_installer: bool,
    pub is_deployer: bool,
    pub used_apply: bool,
}

#[derive(Debug, Clone)]
pub struct LiveField<'a> {
    /// Null when the field is absent.
    pub value: &'a Value,
    pub managers: Vec<Manager<'a>>,
}

impl<'a> LiveField<'a> {
    pub fn read(live: &'a Object, path: &Path) -> Self {
        let entries = live.value["metadata"]["managedFields"].items();
        let release_annotation = Path::of("metadata.annotations").key(RELEASE_NAME);
        let is_helms = live.annotation(RELEASE_NAME).is_some() || live.is_hook();
        let manager = |entry: &'a Value| {
            let name = entry["manager"].text();
            let lower = name.to_ascii_lowercase();
            let is_tool =
                DEPLOYERS.contains(&lower.as_str()) || DEPLOYER_PREFIXES.iter().any(|tool| lower.starts_with(tool));
            // Helm takes the name of its binary, such as `helm3`.
            let is_installer = lower.strip_prefix("helm").is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
                || name == "before-first-apply"
                || entries.iter().any(|other| other["manager"] == name && owns(other, live, &release_annotation))
                || is_tool && !is_helms;
            Manager {
                name,
                time: entry["time"].as_str(),
                is_installer,
                is_deployer: is_installer || is_tool,
                used_apply: entry["operation"] == "Apply",
            }
        };
        Self {
            value: path.read(&live.value),
            managers: entries.iter().filter(|entry| owns(entry, live, path)).map(manager).collect(),
        }
    }

    /// The owner that sets the field at run time.
    pub fn writer(&self) -> Option<&Manager<'a>> {
        self.managers.iter().find(|manager| !manager.is_deployer)
    }

    /// An owner that is not the installer: a writer, or a person.
    pub fn other_owner(&self) -> Option<&Manager<'a>> {
        self.writer().or_else(|| self.managers.iter().find(|manager| !manager.is_installer))
    }

    pub fn is_installers(&self) -> bool {
        self.managers.iter().any(|manager| manager.is_installer)
    }

    pub fn last_manager(&self) -> Option<&Manager<'a>> {
        self.managers.iter().max_by_key(|manager| manager.time)
    }
}

fn owns(entry: &Value, live: &Object, path: &Path) -> bool {
    let (mut owned, mut value) = (&entry["fieldsV1"], &live.value);
    for step in path.steps() {
        let member;
        (member, value) = match step {
            Step::Key(key) => (format!("f:{key}"), &value[key]),
            // Every list that caulk looks into is keyed by name.
            Step::Index(index) => (format!("k:{}", json!({"name": value[index]["name"]})), &value[index]),
        };
        let Some(inner) = owned.get(member) else { return false };
        owned = inner;
    }
    true
}
