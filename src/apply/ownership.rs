//! Who owns a live field. This is the only reader of the field sets in `managedFields`.

use serde_json::{Value, json};

use super::Owners;
use super::schema::{ListType, is_atomic_mapping};
use crate::helm::{Applier, RELEASE_NAME};
use crate::manifest::{FieldPath, Fields, Object, Step};

/// The manager under which Helm applies server-side, whatever its binary is called.
pub const HELM_MANAGER: &str = Applier::Helm.manager();

/// Tools that write what a person or a repository tells them to. Their operators, which set
/// bundles, are not among them.
pub(super) const DEPLOYERS: [&str; 11] = [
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

/// A field manager: an entry of `managedFields`.
#[derive(Debug, Clone, Copy)]
pub struct Manager<'a> {
    pub name: &'a str,
    pub time: Option<&'a str>,
    /// Helm by its name, which follows that of its binary, such as `helm3`.
    pub is_helm: bool,
    /// Deploys this object: Helm, under any name.
    pub is_installer: bool,
    /// The installer, or a tool such as kubectl: not a controller.
    pub is_deployer: bool,
    /// False for a writer whose value the guard has kept, in a deployer's name or in nobody's.
    pub is_owner: bool,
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
            is_owner: true,
        }
    }
}

/// A field of a live object, with the managers that own it.
#[derive(Debug, Clone)]
pub struct LiveField<'a> {
    /// Null when the field is absent.
    pub value: &'a Value,
    pub managers: Vec<Manager<'a>>,
}

impl<'a> LiveField<'a> {
    /// A field that the cluster lacks, or does not show.
    pub fn absent() -> Self {
        Self {
            value: &Value::Null,
            managers: Vec::new(),
        }
    }

    /// The field of `live` at `path`.
    pub fn read(live: &'a Object, path: &FieldPath) -> Self {
        Ownership::at(live, path).0.field(path.read(&live.value))
    }

    /// Its owners, as a server-side apply by `applier` counts them.
    pub fn owners(&self, applier: Applier) -> Owners {
        let owners = self.managers.iter().filter(|it| it.is_owner);
        owners_among(owners.map(|manager| manager.name), applier)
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

    /// The owner that wrote to the object last.
    pub fn last_manager(&self) -> Option<&Manager<'a>> {
        self.managers.iter().max_by_key(|manager| manager.time)
    }
}

/// The field sets of all managers, at one place in a live object.
#[derive(Clone)]
pub(super) struct Ownership<'a> {
    live: &'a Object,
    /// Each entry of `managedFields` that owns something here, with that part of its `fieldsV1`.
    sets: Vec<(&'a Value, &'a Value)>,
}

impl<'a> Ownership<'a> {
    /// At the top of the object.
    pub fn of(live: &'a Object) -> Self {
        let entries = managed_fields(live).iter();
        let sets = entries.map(|entry| (entry, &entry["fieldsV1"])).collect();
        Self { live, sets }
    }

    /// At `path`, or at the atomic list or mapping that holds it, with the members that lead there.
    fn at(live: &'a Object, path: &FieldPath) -> (Self, Vec<String>) {
        let (mut ownership, mut members) = (Self::of(live), Vec::new());
        let mut here = FieldPath::default();
        for step in path.steps() {
            let member = match step {
                Step::Key(_) if ownership.is_atomic_mapping(&here) => break,
                Step::Key(key) => {
                    here = here.key(key);
                    format!("f:{key}")
                }
                Step::Index(index) => {
                    let list_type = ownership.list_type(&here);
                    if list_type == ListType::Atomic {
                        break;
                    }
                    here = here.index(*index);
                    list_type.member(here.read(&live.value))
                }
            };
            ownership = ownership.enter(&member);
            members.push(member);
        }
        (ownership, members)
    }

    /// One level down. `member` is `f:KEY` for a field, or a [`ListType::member`].
    pub fn enter(&self, member: &str) -> Self {
        let sets = self.sets.iter();
        let sets = sets.filter_map(|&(entry, set)| Some((entry, set.get(member)?)));
        Self {
            live: self.live,
            sets: sets.collect(),
        }
    }

    /// The type of the list here. The field sets show it for any kind, once an item has an owner.
    pub fn list_type(&self, path: &FieldPath) -> ListType {
        for member in self.members() {
            if member.starts_with("v:") {
                return ListType::Set;
            }
            if let Some(Ok(id)) = member.strip_prefix("k:").map(serde_json::from_str::<Value>) {
                return ListType::Map(id.entries().map(|(key, _)| key.to_owned()).collect());
            }
        }
        ListType::built_in(path)
    }

    /// Whether the mapping here is owned as a whole.
    pub fn is_atomic_mapping(&self, path: &FieldPath) -> bool {
        is_atomic_mapping(path) && self.members().next().is_none()
    }

    /// Who owns the value here, or any part of it.
    pub fn owners(&self, applier: Applier) -> Owners {
        owners_among(
            self.sets.iter().map(|(entry, _)| entry["manager"].text()),
            applier,
        )
    }

    /// The field here, whose live value is `value`.
    pub fn field(&self, value: &'a Value) -> LiveField<'a> {
        let entries = self.sets.iter();
        let managers = entries.map(|(entry, _)| Manager::of(entry, self.live));
        LiveField {
            value,
            managers: managers.collect(),
        }
    }

    fn members(&self) -> impl Iterator<Item = &str> {
        let sets = self.sets.iter();
        sets.flat_map(|(_, set)| set.entries().map(|(member, _)| member))
    }
}

fn owners_among<'a>(mut names: impl Iterator<Item = &'a str> + Clone, applier: Applier) -> Owners {
    Owners {
        helm: names.clone().any(|name| name == applier.manager()),
        others: names.any(|name| name != applier.manager()),
    }
}

fn managed_fields(live: &Object) -> &[Value] {
    live.value["metadata"]["managedFields"].items()
}

/// Who has applied `live` last, and whether server-side.
pub fn last_applier(live: &Object) -> Option<(Applier, bool)> {
    let entries = managed_fields(live)
        .iter()
        .filter(|it| it["subresource"].is_null());
    let known = entries.filter_map(|it| Some((Applier::of_manager(it["manager"].text())?, it)));
    // Helm's annotation outranks a person who has applied a part.
    let is_helms = live.annotation(RELEASE_NAME).is_some();
    let known = known.filter(|(applier, _)| !is_helms || *applier != Applier::Kubectl);
    let (applier, entry) =
        known.max_by_key(|(applier, it)| (it["time"].text(), *applier != Applier::Helm))?;
    Some((applier, entry["operation"] == "Apply"))
}

/// Whether a tool such as kubectl owns a field of an object that something else deploys.
pub fn was_edited_by_hand(live: &Object) -> bool {
    let mut managers = managed_fields(live).iter().map(|it| Manager::of(it, live));
    managers.any(|it| it.is_deployer && !it.is_installer)
}

/// Whether `manager` wrote Helm's release annotation, as a program that embeds Helm does.
fn has_marked_release(manager: &str, live: &Object) -> bool {
    let (annotation, _) = Ownership::at(
        live,
        &FieldPath::of("metadata.annotations").key(RELEASE_NAME),
    );
    let mut entries = annotation.sets.iter();
    entries.any(|(entry, _)| entry["manager"] == manager)
}

/// The `managedFields` of `live`, with nobody but `manager`, if there is one, owning any of `paths`.
pub fn managed_by_alone(manager: Option<&str>, live: &Object, paths: &[FieldPath]) -> Value {
    let mut entries = managed_fields(live).to_vec();
    for entry in entries
        .iter_mut()
        .filter(|entry| entry["manager"].as_str() != manager)
    {
        for path in paths {
            remove_member(&mut entry["fieldsV1"], &Ownership::at(live, path).1);
        }
    }
    entries.into()
}

/// The `managedFields` of `live`, with `manager` owning `paths` too.
pub fn managed_also_by(manager: &str, live: &Object, paths: &[FieldPath]) -> Value {
    let mut entries = managed_fields(live).to_vec();
    let is_own = |it: &Value| it["manager"] == manager && it["operation"] == "Update";
    let index = entries.iter().position(is_own).unwrap_or_else(|| {
        entries.push(json!({"manager": manager, "operation": "Update", "apiVersion": live.api_version(), "fieldsType": "FieldsV1"}));
        entries.len() - 1
    });
    for path in paths {
        let members = Ownership::at(live, path).1;
        let set = &mut entries[index]["fieldsV1"];
        *members.iter().fold(set, |set, member| &mut set[member]) = json!({});
    }
    entries.into()
}

/// Removes a field from a field set. An emptied parent goes too, since an empty set would
/// mean that the parent itself is owned.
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
