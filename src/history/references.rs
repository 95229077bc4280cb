//! The objects of its namespace that an object cannot do without.

use serde_json::Value;

use crate::manifest::{FieldPath, Fields, Object};
use crate::trust::Workload;

/// An object that another needs, and the field that names it.
pub struct Reference<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    /// The one key that is needed of a Secret or ConfigMap.
    pub key: Option<&'a str>,
    pub path: FieldPath,
}

/// What a workload or Ingress refers to, except where the reference is optional.
pub fn references(object: &Object) -> Vec<Reference<'_>> {
    let mut found = References {
        object,
        list: Vec::new(),
    };
    if let Some(workload) = Workload::of(object) {
        found.in_pod(&workload);
    } else if object.kind() == "Ingress" {
        for entry in found.items(&FieldPath::of("spec.tls")) {
            found.add("Secret", &entry, "secretName");
        }
        found.add(
            "Service",
            &FieldPath::of("spec.defaultBackend.service"),
            "name",
        );
        for rule in found.items(&FieldPath::of("spec.rules")) {
            for route in found.items(&rule.key("http").key("paths")) {
                found.add("Service", &route.key("backend").key("service"), "name");
            }
        }
    }
    found.list
}

struct References<'a> {
    object: &'a Object,
    list: Vec<Reference<'a>>,
}

impl<'a> References<'a> {
    fn in_pod(&mut self, workload: &Workload<'a>) {
        let spec = workload.spec_path();
        self.add("ServiceAccount", &spec, "serviceAccountName");
        for secret in self.items(&spec.key("imagePullSecrets")) {
            self.add("Secret", &secret, "name");
        }
        for volume in self.items(&spec.key("volumes")) {
            let claim = volume.key("persistentVolumeClaim");
            self.add("PersistentVolumeClaim", &claim, "claimName");
            self.add("Secret", &volume.key("secret"), "secretName");
            self.add("ConfigMap", &volume.key("configMap"), "name");
            for source in self.items(&volume.key("projected").key("sources")) {
                self.add("Secret", &source.key("secret"), "name");
                self.add("ConfigMap", &source.key("configMap"), "name");
            }
        }
        for (container, _) in workload.containers() {
            for variable in self.items(&container.key("env")) {
                let source = variable.key("valueFrom");
                self.add("Secret", &source.key("secretKeyRef"), "name");
                self.add("ConfigMap", &source.key("configMapKeyRef"), "name");
            }
            for source in self.items(&container.key("envFrom")) {
                self.add("Secret", &source.key("secretRef"), "name");
                self.add("ConfigMap", &source.key("configMapRef"), "name");
            }
        }
    }

    fn items(&self, list: &FieldPath) -> Vec<FieldPath> {
        let length = list.read(&self.object.value).items().len();
        (0..length).map(|index| list.index(index)).collect()
    }

    /// Adds the object that the mapping at `path` names, and each key that it picks.
    fn add(&mut self, kind: &'static str, path: &FieldPath, name_field: &str) {
        let source: &'a Value = path.read(&self.object.value);
        let Some(name) = source[name_field].non_empty() else {
            return;
        };
        if source["optional"] == true {
            return;
        }
        let pickers = source["items"].items().iter().chain([source]);
        let keys = pickers.filter_map(|picker| picker["key"].non_empty());
        for key in [None].into_iter().chain(keys.map(Some)) {
            self.list.push(Reference {
                kind,
                name,
                key,
                path: path.key(name_field),
            });
        }
    }
}
