//! Who owns a live field, from `managedFields`.

use serde_json::{Value, json};

use crate::helm::RELEASE_NAME;
use crate::manifest::{FieldPath, Fields, Object, Step};

/// Tools that write what a person or a repository tells them to. Their operators, which set
/// bundles, are not among them.
const DEPLOYERS: [&str; 11] = [
    "caulk",
    "k9s",
    "argocd",
    "argocd-controller",
    "argocd-application-controller",
    "argocd-server",
    "flux",
    "fluxd",
    "flux-client-side-apply",
    "kustomize-controller",
    "helmfile",
];
const DEPLOYER_PREFIXES: [&str; 3] = ["kubectl", "terraform", "pulumi-"];

#[derive(Debug, Clone, Copy)]
pub struct Manager<'a> {
    pub name: &'a str,
    pub time: Option<&'a str>,
    /// Helm by its name, which follows that of its binary, such as `helm3`.
    pub is_helm: bool,
    /// Deploys this object: Helm, under any name.
    pub is_installer: bool,
    pub is_deployer: bool,
}

impl<'a> Manager<'a> {
    fn of(entry: &'a Value, live: &Object) -> Self {
        let name = entry["manager"].text();
        let lower = name.to_ascii_lowercase();
        let is_helm = lower
            .strip_prefix("helm")
            .is_some_and(|rest| !rest.starts_with(char::is_alphabetic));
        let is_tool = DEPLOYERS.contains(&lower.as_str())
            || DEPLOYER_PREFIXES.iter().any(|tool| lower.starts_with(tool));
        let owned_by_helm = live.annotation(RELEASE_NAME).is_some() || live.is_hook();
        let is_installer = is_helm
            || name == "before-first-apply"
            || is_tool && !owned_by_helm
            || has_marked_release(name, live);
        Self {
            name,
            time: entry["time"].as_str(),
            is_helm,
            is_installer,
            is_deployer: is_installer || is_tool,
        }
    }
}

#[derive(Debug, Clone)]
pub struct LiveField<'a> {
    /// Null when the field is absent.
    pub value: &'a Value,
    pub managers: Vec<Manager<'a>>,
}

impl<'a> LiveField<'a> {
    pub fn absent() -> Self {
        Self {
            value: &Value::Null,
            managers: Vec::new(),
        }
    }

    pub fn read(live: &'a Object, path: &FieldPath) -> Self {
        let owners = managed_fields(live)
            .iter()
            .filter(|entry| owns(entry, live, path));
        Self {
            value: path.read(&live.value),
            managers: owners.map(|entry| Manager::of(entry, live)).collect(),
        }
    }

    /// The owner that sets the field at run time.
    pub fn writer(&self) -> Option<&Manager<'a>> {
        self.managers.iter().find(|manager| !manager.is_deployer)
    }

    /// An owner that is not the installer: a writer, or a person.
    pub fn other_owner(&self) -> Option<&Manager<'a>> {
        self.writer()
            .or_else(|| self.managers.iter().find(|manager| !manager.is_installer))
    }

    /// Whether nobody but Helm has written the value.
    pub fn is_helms_alone(&self) -> bool {
        !self.managers.is_empty() && self.managers.iter().all(|manager| manager.is_helm)
    }

    pub fn last_manager(&self) -> Option<&Manager<'a>> {
        self.managers.iter().max_by_key(|manager| manager.time)
    }
}

fn managed_fields(live: &Object) -> &[Value] {
    live.value["metadata"]["managedFields"].items()
}

/// Whether `manager` wrote Helm's release annotation, as a program that embeds Helm does.
fn has_marked_release(manager: &str, live: &Object) -> bool {
    let annotation = FieldPath::of("metadata.annotations").key(RELEASE_NAME);
    managed_fields(live)
        .iter()
        .any(|entry| entry["manager"] == manager && owns(entry, live, &annotation))
}

/// The `managedFields` of `live`, with nobody but `manager` owning any of `paths`.
pub fn managed_by_alone(manager: &str, live: &Object, paths: &[FieldPath]) -> Value {
    let mut entries = managed_fields(live).to_vec();
    for entry in entries
        .iter_mut()
        .filter(|entry| entry["manager"] != manager)
    {
        for path in paths {
            remove_member(&mut entry["fieldsV1"], &members_of(live, path));
        }
    }
    entries.into()
}

/// An emptied parent goes too, since an empty set would mean that the parent itself is owned.
fn remove_member(owned: &mut Value, members: &[String]) {
    let (Some(set), [first, rest @ ..]) = (owned.as_object_mut(), members) else {
        return;
    };
    let Some(inner) = set.get_mut(first) else {
        return;
    };
    let was_empty = inner.entries().next().is_none();
    remove_member(inner, rest);
    if rest.is_empty() || !was_empty && inner.entries().next().is_none() {
        set.shift_remove(first);
    }
}

fn owns(entry: &Value, live: &Object, path: &FieldPath) -> bool {
    members_of(live, path)
        .iter()
        .try_fold(&entry["fieldsV1"], |owned, member| owned.get(member))
        .is_some()
}

/// The steps of `path` as `fieldsV1` spells them.
fn members_of(live: &Object, path: &FieldPath) -> Vec<String> {
    let (mut members, mut value) = (Vec::new(), &*live.value);
    for step in path.steps() {
        match step {
            Step::Key(key) => {
                value = &value[key];
                members.push(format!("f:{key}"));
            }
            // Every list that caulk looks into is keyed by name.
            Step::Index(index) => {
                value = &value[index];
                members.push(format!("k:{}", json!({"name": value["name"]})));
            }
        }
    }
    members
}
