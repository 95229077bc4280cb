//! A Kubernetes object, rendered or live.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::FieldPath;
use super::content::{Content, Source};

#[rustfmt::skip]
const HOOK_EVENTS: [&str; 9] = [
    "pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-rollback", "post-rollback",
    "pre-delete", "post-delete", "test",
];

/// Reads untrusted values: a field of the wrong type counts as empty.
pub trait Fields {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    fn entries(&self) -> impl Iterator<Item = (&str, &Value)>;

    fn strings(&self) -> impl Iterator<Item = &str> {
        self.items().iter().filter_map(Value::as_str)
    }

    fn non_empty(&self) -> Option<&str> {
        Some(self.text()).filter(|text| !text.is_empty())
    }
}

impl Fields for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.as_str(), value))
    }
}

/// Where in the input an object was read.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin {
    pub file: Arc<str>,
    pub document: usize,
    /// Empty unless the object is an item of a list.
    pub path: FieldPath,
}

/// A Kubernetes object, from the input or from the cluster.
#[derive(Debug)]
pub struct Object {
    pub value: Content,
    /// `None` for a live object.
    pub origin: Option<Origin>,
    /// Copies of what every rule asks every object first.
    kind: Box<str>,
    api_version: Box<str>,
    name: Box<str>,
    namespace: Box<str>,
    has_annotations: bool,
    /// The name of each version of a CRD; empty where it is in doubt.
    versions: Option<Box<[String]>>,
}

impl Object {
    /// An object that the cluster has sent.
    pub fn live(value: Value) -> Self {
        Self::new(value, None)
    }

    /// An object with this value, less the `spec.versions` of a CRD, whose schemas are large.
    pub fn new(mut value: Value, origin: Option<Origin>) -> Self {
        Self {
            versions: take_versions(&mut value),
            kind: value["kind"].text().into(),
            api_version: value["apiVersion"].text().into(),
            name: value["metadata"]["name"].text().into(),
            namespace: value["metadata"]["namespace"].text().into(),
            has_annotations: value["metadata"]["annotations"].is_object(),
            value: value.into(),
            origin,
        }
    }

    /// This object after an edit of its value.
    pub fn with_value(&self, value: Value) -> Self {
        Self {
            versions: self.versions.clone(),
            ..Self::new(value, self.origin.clone())
        }
    }

    /// How many versions a CRD has. `None` for any other kind, and in doubt.
    pub fn version_count(&self) -> Option<usize> {
        Some(self.versions.as_ref()?.len())
    }

    /// The names of a CRD's versions. `None` for any other kind, and in doubt.
    pub fn version_names(&self) -> Option<&[String]> {
        let names = self.versions.as_deref()?;
        if names.iter().any(String::is_empty) {
            return None;
        }
        Some(names)
    }

    /// Whether this is the CRD of the kind of `other`.
    pub fn defines(&self, other: &Self) -> bool {
        let spec = &self.value["spec"];
        spec["group"] == other.group() && spec["names"]["kind"] == other.kind()
    }

    /// Its `kind`; empty when it has none.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Its `apiVersion`; empty when it has none.
    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    /// Its API group; empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version()
            .split_once('/')
            .map_or("", |(group, _)| group)
    }

    /// Its `metadata.name`; empty when it has none.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The namespace as written. Charts also set one on cluster-scoped kinds, to no effect.
    pub fn namespace(&self) -> Option<&str> {
        if is_cluster_scoped(self.kind()) {
            return None;
        }
        Some(&*self.namespace).filter(|namespace| !namespace.is_empty())
    }

    /// Its `metadata.labels`, or null.
    pub fn labels(&self) -> &Value {
        self.value.peek(&["metadata", "labels"])
    }

    /// Whether Flux has deployed it, for a HelmRelease.
    pub fn is_from_flux(&self) -> bool {
        self.labels().get("helm.toolkit.fluxcd.io/name").is_some()
    }

    /// The value of an annotation, if it is a string.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotation_value(key).as_str()
    }

    /// The value of an annotation of any type, since people write some without quotes.
    pub fn annotation_value(&self, key: &str) -> &Value {
        if !self.has_annotations {
            return &Value::Null;
        }
        self.value.peek(&["metadata", "annotations", key])
    }

    /// The events of a Helm hook, which Helm reads in any case; none for an ordinary object.
    pub fn hook_events(&self) -> impl Iterator<Item = &str> {
        let lists = self.annotation("helm.sh/hook").into_iter();
        lists.flat_map(|list| list.split(',')).map(|event| {
            let mut known = HOOK_EVENTS.into_iter();
            let event = event.trim();
            known
                .find(|it| it.eq_ignore_ascii_case(event))
                .unwrap_or(event)
        })
    }

    /// Whether Helm treats the object as a hook.
    pub fn is_hook(&self) -> bool {
        self.hook_events().next().is_some()
    }

    /// Its kind, namespace and name.
    pub fn full_name(&self) -> ObjectName {
        ObjectName {
            kind: self.kind().to_owned(),
            namespace: self.namespace().map(str::to_owned),
            name: self.name().to_owned(),
        }
    }
}

impl Clone for Object {
    fn clone(&self) -> Self {
        self.with_value(self.value.clone())
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind(), self.name())
    }
}

/// What identifies an object. It prints as `KIND/NAME`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectName {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// Removes the versions of a CRD, and returns their names.
fn take_versions(value: &mut Value) -> Option<Box<[String]>> {
    if value["kind"] != "CustomResourceDefinition" {
        return None;
    }
    let spec = value.get_mut("spec")?.as_object_mut()?;
    let versions = spec.shift_remove("versions")?;
    let names = versions
        .as_array()?
        .iter()
        .map(|version| version["name"].text().to_owned());
    Some(names.collect())
}

/// Whether `kind` is one of the cluster-scoped kinds that caulk looks into.
pub(super) fn is_cluster_scoped(kind: &str) -> bool {
    matches!(
        kind,
        "ValidatingWebhookConfiguration"
            | "MutatingWebhookConfiguration"
            | "CustomResourceDefinition"
            | "APIService"
            | "ClusterRole"
            | "ClusterRoleBinding"
            | "Namespace"
    )
}

/// Whether a document is the input of a kustomize function.
pub(super) fn is_resource_list(value: &Value) -> bool {
    value["kind"] == "ResourceList"
        && value["apiVersion"]
            .text()
            .starts_with("config.kubernetes.io/")
}

/// Adds the objects in a document: itself, or the items of a list.
pub(super) fn collect(
    mut value: Value,
    origin: Origin,
    source: Option<Source>,
    objects: &mut Vec<Arc<Object>>,
) {
    if value["kind"].text().ends_with("List") && value["items"].is_array() {
        let Value::Array(items) = value["items"].take() else {
            return;
        };
        for (index, item) in items.into_iter().enumerate() {
            collect(
                item,
                Origin {
                    path: origin.path.key("items").index(index),
                    ..origin.clone()
                },
                None,
                objects,
            );
        }
    } else if value["kind"].is_string() && value["apiVersion"].is_string() {
        let mut object = Object::new(value, Some(origin));
        // Read again, a CRD would have its versions back.
        if let Some(source) = source
            && object.kind() != "CustomResourceDefinition"
        {
            object.value = Content::put_away(source);
        }
        objects.push(Arc::new(object));
    }
}
