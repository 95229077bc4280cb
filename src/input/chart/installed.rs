//! What a cluster holds once a render has been installed, and its controllers have done their work.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::cluster::{Snapshot, Supposed};
use crate::helm::{RELEASE_NAME, RELEASE_NAMESPACE, Release};
use crate::input::Inputs;
use crate::manifest::{Action, Edit, Fields, Inventory, Manifest, Object};
use crate::pki::{Bundle, Issued, Issuer, encode_base64};
use crate::trust::{Graph, TrustPoint, Workload};

/// A release after its install.
pub struct Installed {
    name: String,
    /// Its manifest and hooks.
    stored: Inventory,
    pub live: Vec<Arc<Object>>,
}

impl Installed {
    /// The release `name`, once `render` is installed. `inputs` are read from that.
    pub fn of(name: &str, render: &Manifest, inputs: &Inputs) -> Self {
        let (objects, offline) = (&inputs.objects, Snapshot::offline());
        let namespace = objects.namespace().unwrap_or_default();
        let mut live =
            vec![json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})];
        let (mut bundles, mut pairs) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        let graph = Graph::build(inputs.context(&offline));
        for point in graph.points.iter().filter(|it| it.source.is_writer()) {
            let host = &point.backend.host;
            let issue = || {
                Issuer::new(inputs.now, inputs.now)
                    .issue(std::slice::from_ref(host))
                    .ok()
            };
            if let Some(pair) = pairs.entry(host).or_insert_with(issue) {
                let bundle = Bundle::encode(std::slice::from_ref(&pair.authority));
                let (path, action) = (point.site.bundle_path(), Action::Set(bundle.into()));
                bundles
                    .entry(&point.site.object.origin)
                    .or_default()
                    .push(Edit { path, action });
                live.extend(secrets_of_writer(point, pair));
            }
        }
        let mut live: Vec<_> = live
            .into_iter()
            .map(|it| Arc::new(Object::live(it)))
            .collect();
        for object in objects.objects().filter(|it| outlasts_the_install(it)) {
            let mut value = as_stored(object, objects.namespace_of(object));
            if !object.is_hook() {
                set(&mut value, ["metadata", "annotations", RELEASE_NAME], name);
                set(
                    &mut value,
                    ["metadata", "annotations", RELEASE_NAMESPACE],
                    namespace,
                );
                set(
                    &mut value,
                    ["metadata", "labels", "app.kubernetes.io/managed-by"],
                    "Helm",
                );
            }
            value["status"] = status_of(object, render);
            for edit in bundles.get(&object.origin).into_iter().flatten() {
                edit.apply_to(&mut value);
            }
            live.push(Arc::new(Object::live(value)));
        }
        Self {
            name: name.to_owned(),
            stored: Inventory::new(super::without_crds_folder(render), Some(namespace)),
            live,
        }
    }

    /// The cluster that `upgrade` meets. What neither render holds cannot be seen.
    pub fn snapshot(&self, upgrade: &Inventory) -> Snapshot {
        let rendered = [&self.stored, upgrade].into_iter().flat_map(|all| {
            all.objects()
                .map(|it| Supposed::object(it, all.namespace_of(it), None))
        });
        let live = self
            .live
            .iter()
            .map(|it| Supposed::object(it, it.namespace(), Some(it.clone())));
        let release = Release {
            revision: 1,
            objects: self.stored.clone(),
            ..Release::default()
        };
        let release =
            Supposed::release(upgrade.namespace().unwrap_or_default(), &self.name, release);
        Snapshot::of_supposed(rendered.chain(live).chain([release]))
    }
}

fn outlasts_the_install(object: &Object) -> bool {
    let policies = object
        .annotation("helm.sh/hook-delete-policy")
        .unwrap_or_default();
    let is_created = !object.is_hook() || object.hook_events().any(|it| it.ends_with("-install"));
    is_created
        && !(object.is_hook() && policies.contains("hook-succeeded"))
        && !object.value["spec"]["ttlSecondsAfterFinished"].is_number()
}

fn as_stored(object: &Object, namespace: Option<&str>) -> Value {
    let mut value = object.value.clone();
    set(&mut value, ["metadata", "namespace"], namespace);
    if object.kind() == "Secret"
        && let Some(texts) = value
            .as_object_mut()
            .and_then(|it| it.shift_remove("stringData"))
    {
        for (key, text) in texts.entries() {
            set(
                &mut value,
                ["data", key],
                encode_base64(text.text().as_bytes()),
            );
        }
    }
    if object.kind() == "Secret" {
        // A hook is in no stored manifest, so only this shows that its keys are Helm's.
        let keys = value["data"]
            .entries()
            .map(|(key, _)| (format!("f:{key}"), json!({})));
        let fields = json!({"f:data": Value::Object(keys.collect())});
        let entry = json!({"manager": "helm", "operation": "Update", "fieldsV1": fields});
        set(&mut value, ["metadata", "managedFields"], vec![entry]);
    }
    if object.kind() == "Service"
        && object.group().is_empty()
        && value["spec"]["type"] != "ExternalName"
        && value["spec"]["clusterIP"].non_empty().is_none()
    {
        set(&mut value, ["spec", "clusterIP"], "192.0.2.2");
    }
    if let Some(workload) = Workload::of(object).filter(Workload::mirrors_its_account)
        && let Some(account) = workload.account()
    {
        let (path, action) = (
            workload.spec_path().key("serviceAccount"),
            Action::Set(account.into()),
        );
        Edit { path, action }.apply_to(&mut value);
    }
    value
}

/// What makes a deletion a loss, and a CRD's version one that cannot be dropped.
fn status_of(object: &Object, render: &Manifest) -> Value {
    match object.kind() {
        "PersistentVolumeClaim" => json!({"phase": "Bound"}),
        "Service" if object.value["spec"]["type"] == "LoadBalancer" => {
            json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}})
        }
        "CustomResourceDefinition" if object.version_count() > Some(1) => {
            let whole = render.whole(object).unwrap_or_default();
            let stored = whole["spec"]["versions"]
                .items()
                .iter()
                .filter(|it| it["storage"] == true);
            json!({"storedVersions": Value::from_iter(stored.map(|it| it["name"].clone()))})
        }
        "CustomResourceDefinition" => json!({"storedVersions": object.version_names()}),
        _ => json!({}),
    }
}

/// The Secrets in which the writer of `point` may keep `pair`, under the keys that writers use.
fn secrets_of_writer(point: &TrustPoint, pair: &Issued) -> Vec<Value> {
    let backend = &point.backend;
    let mut names = backend.named_secrets();
    names.extend(
        backend
            .outside_mounts()
            .filter(|it| it.looks_like_tls())
            .map(|it| it.secret.to_owned()),
    );
    let [ca, cert] =
        [&pair.authority, &pair.certificate].map(|it| Bundle::encode(std::slice::from_ref(it)));
    let key = encode_base64(pair.key_pem.as_bytes());
    let data =
        json!({"ca.crt": ca, "tls.crt": cert, "tls.key": key, "ca": ca, "cert": cert, "key": key});
    let secret = |name| {
        let metadata = json!({"name": name, "namespace": backend.namespace()});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
    };
    names.into_iter().map(secret).collect()
}

/// Sets a field, and replaces whatever stands where a mapping should be.
fn set<const N: usize>(mut value: &mut Value, keys: [&str; N], new: impl Into<Value>) {
    for key in keys {
        if !value.is_object() {
            *value = json!({});
        }
        value = &mut value[key];
    }
    *value = new.into();
}
