//! An API server in memory. What a manifest does to a contested field is `caulk::apply::effect`'s
//! to say; everything else is replaced whole.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use caulk::apply::{Effect, FieldState, LiveField, Method, Owners, effect};
use caulk::cluster::Seen;
use caulk::manifest::{Action, Edit, FieldPath, Object, Step};
use serde_json::{Value, json};

use crate::explorer::chart::RESTARTED_AT;
use crate::explorer::target::bundle_paths;

const HELM: &str = "helm";
const SECRET_KEYS: [&str; 3] = ["tls.crt", "tls.key", "ca.crt"];

type Managers = BTreeSet<&'static str>;

#[derive(Clone)]
struct Stored {
    object: Arc<Object>,
    /// For each of [`contested_paths`].
    managers: BTreeMap<FieldPath, Managers>,
}

#[derive(Clone, Default)]
pub struct Server {
    objects: BTreeMap<(String, String), Stored>,
}

impl Server {
    pub fn get(&self, kind: &str, name: &str) -> Option<&Value> {
        self.objects
            .get(&(kind.to_owned(), name.to_owned()))
            .map(|stored| &*stored.object.value)
    }

    pub fn objects(&self) -> Vec<Arc<Object>> {
        self.objects
            .values()
            .map(|stored| stored.object.clone())
            .collect()
    }

    pub fn delete(&mut self, object: &Object) {
        self.objects.remove(&key_of(object));
    }

    /// What Helm does with one object. False when it is refused, which changes nothing.
    pub fn apply(
        &mut self,
        output: &Object,
        last: Option<&Object>,
        method: Method,
        namespace: &str,
    ) -> bool {
        let live = self.objects.get(&key_of(output));
        let method = match method {
            Method::ThreeWayPatch => Method::client_side(output.group()),
            other => other,
        };
        let mut value = output.value.clone();
        value["metadata"]["namespace"] = namespace.into();
        value["metadata"]["annotations"]["meta.helm.sh/release-name"] = "hook".into();
        value["metadata"]["annotations"]["meta.helm.sh/release-namespace"] = namespace.into();

        let mut managers = BTreeMap::new();
        for path in contested_paths(output) {
            let live_path =
                live.and_then(|live| path.counterpart(&output.value, &live.object.value));
            let (live_value, mut owners) = match (live, &live_path) {
                (Some(live), Some(at)) => (
                    at.get(&live.object.value),
                    live.managers.get(at).cloned().unwrap_or_default(),
                ),
                _ => (None, Managers::new()),
            };
            let stored = last.and_then(|last| {
                path.counterpart(&output.value, &last.value)?
                    .get(&last.value)
            });
            let state = FieldState {
                stored: stored.map_or(Seen::Absent, Seen::Found),
                live: live_value,
                owners: Owners {
                    helm: owners.contains(HELM),
                    others: owners.iter().any(|&owner| owner != HELM),
                },
                method: if live.is_some() || method.is_server_side() {
                    method
                } else {
                    Method::Replace
                },
            };
            let rendered = path.get(&output.value);
            match (effect(state, rendered), rendered) {
                (Effect::Conflict, _) => return false,
                (Effect::Untouched, None) => {
                    owners.retain(|&owner| owner != HELM || !method.is_server_side());
                    if let Some(kept) = live_value {
                        set(&mut value, &path, kept.clone());
                    }
                }
                (Effect::Overwritten, Some(new)) if spoils_a_crd(output, live_value, new) => {
                    return false;
                }
                (Effect::Untouched, Some(_)) if !method.is_server_side() && live.is_some() => {
                    let action = live_value.cloned().map_or(Action::Remove, Action::Set);
                    Edit {
                        path: path.clone(),
                        action,
                    }
                    .apply_to(&mut value);
                }
                (Effect::Untouched, Some(_)) => _ = owners.insert(HELM),
                (_, Some(_)) => owners = [HELM].into(),
                (_, None) => owners.clear(),
            }
            managers.insert(path, owners);
        }
        self.store(value, managers);
        true
    }

    /// A patch by someone other than Helm, who takes over each field that it changes.
    pub fn patch(
        &mut self,
        manager: &'static str,
        skeleton: Value,
        fields: Vec<(FieldPath, Value)>,
    ) {
        let (mut value, mut managers) =
            match self.objects.get(&key_of(&Object::live(skeleton.clone()))) {
                Some(live) => (live.object.value.clone(), live.managers.clone()),
                None => (skeleton, BTreeMap::new()),
            };
        for (path, new) in fields {
            if path.get(&value) != Some(&new) {
                set(&mut value, &path, new);
                managers.insert(path, [manager].into());
            }
        }
        self.store(value, managers);
    }

    /// A write after which nobody owns the fields.
    pub fn set_without_owning(&mut self, live: &Object, fields: Vec<(FieldPath, Value)>) {
        let Stored {
            object,
            mut managers,
        } = self.objects[&key_of(live)].clone();
        let mut value = object.value.clone();
        for (path, new) in fields {
            set(&mut value, &path, new);
            managers.remove(&path);
        }
        self.store(value, managers);
    }

    pub fn set_managed_fields(&mut self, live: &Object, entries: Value) {
        let Stored {
            object,
            mut managers,
        } = self.objects[&key_of(live)].clone();
        let mut value = object.value.clone();
        value["metadata"]["managedFields"] = entries;
        let patched = Object::live(value);
        for (path, owners) in &mut managers {
            let left = LiveField::read(&patched, path).managers;
            owners.retain(|&owner| left.iter().any(|manager| manager.name == owner));
            owners.extend(left.iter().any(|it| it.name == "caulk").then_some("caulk"));
        }
        self.store(patched.value.clone(), managers);
    }

    fn store(&mut self, mut value: Value, managers: BTreeMap<FieldPath, Managers>) {
        let mut owned = BTreeMap::<_, Value>::new();
        for (path, owners) in &managers {
            for owner in owners {
                let (mut set, mut at) = (owned.entry(owner).or_default(), &value);
                for step in path.steps() {
                    (set, at) = match step {
                        Step::Key(key) => (&mut set[format!("f:{key}")], &at[key]),
                        Step::Index(index) => (
                            &mut set[format!("k:{}", json!({"name": at[index]["name"]}))],
                            &at[index],
                        ),
                    };
                }
            }
        }
        let entries = owned
            .into_iter()
            .map(|(manager, fields)| json!({"manager": manager, "fieldsV1": fields}));
        value["metadata"]["managedFields"] = entries.collect();
        let object = Arc::new(Object::live(value));
        self.objects
            .insert(key_of(&object), Stored { object, managers });
    }
}

/// The server does not let a placeholder replace a CRD's valid bundle.
fn spoils_a_crd(object: &Object, live: Option<&Value>, new: &Value) -> bool {
    object.kind() == "CustomResourceDefinition" && live.is_some() && new == "Cg=="
}

fn key_of(object: &Object) -> (String, String) {
    (object.kind().to_owned(), object.name().to_owned())
}

fn set(root: &mut Value, path: &FieldPath, value: Value) {
    Edit {
        path: path.clone(),
        action: Action::Set(value),
    }
    .apply_to(root)
    .expect("a field to set");
}

pub fn pod_annotation(key: &str) -> FieldPath {
    FieldPath::of("spec.template.metadata.annotations").key(key)
}

/// The fields that caulk or a writer may set as well as the chart.
fn contested_paths(object: &Object) -> Vec<FieldPath> {
    let edits = FieldPath::of("metadata.annotations").key("caulk/edits");
    match object.kind() {
        "Secret" => SECRET_KEYS
            .iter()
            .map(|key| FieldPath::of("data").key(key))
            .chain([edits])
            .collect(),
        "Deployment" => ["caulk/certificate-checksum", RESTARTED_AT]
            .map(pod_annotation)
            .into(),
        _ => bundle_paths(&object.value)
            .into_iter()
            .chain([edits])
            .collect(),
    }
}
