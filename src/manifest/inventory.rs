//! A set of objects that are deployed together, indexed by name.

use std::collections::HashMap;
use std::sync::Arc;

use super::Object;
use super::object::is_cluster_scoped;

#[derive(Debug, Default)]
pub struct Inventory {
    objects: Vec<Arc<Object>>,
    namespace: Option<String>,
    by_name: HashMap<(String, String), Namesakes>,
    by_kind: HashMap<String, Vec<usize>>,
}

/// The objects of one kind and name.
#[derive(Debug, Default)]
struct Namesakes {
    first: usize,
    by_namespace: HashMap<Option<String>, usize>,
}

impl Inventory {
    /// `namespace` is the release's, which holds every object that names none.
    pub fn new(objects: Vec<Arc<Object>>, namespace: Option<&str>) -> Self {
        let mut inventory = Self {
            objects,
            namespace: namespace.map(str::to_owned),
            ..Self::default()
        };
        let mut by_kind = HashMap::<_, Vec<_>>::new();
        let mut by_name = HashMap::<_, Namesakes>::new();
        for (index, object) in inventory
            .objects
            .iter()
            .enumerate()
            .filter(|(_, object)| is_standard(object))
        {
            by_kind
                .entry(object.kind().to_owned())
                .or_default()
                .push(index);
            let namesakes = by_name
                .entry((object.kind().to_owned(), object.name().to_owned()))
                .or_insert_with(|| Namesakes {
                    first: index,
                    ..Namesakes::default()
                });
            let slot = namesakes
                .by_namespace
                .entry(inventory.namespace_of(object).map(str::to_owned))
                .or_insert(index);
            // A hook may share its name with the object that outlives it.
            if !object.is_hook() {
                *slot = index;
            }
        }
        (inventory.by_name, inventory.by_kind) = (by_name, by_kind);
        inventory
    }

    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// `None` for a cluster-scoped object, or when the release's namespace is unknown.
    pub fn namespace_of<'a>(&'a self, object: &'a Object) -> Option<&'a str> {
        if is_cluster_scoped(object.kind()) {
            return None;
        }
        object.namespace().or(self.namespace())
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().map(Arc::as_ref)
    }

    /// The objects in a form that another inventory can share.
    pub fn shared_objects(&self) -> &[Arc<Object>] {
        &self.objects
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Object> + use<'_> {
        self.by_kind
            .get(kind)
            .into_iter()
            .flatten()
            .map(|&index| self.objects[index].as_ref())
    }

    /// An unknown namespace, on either side, matches any.
    pub fn find(&self, kind: &str, namespace: Option<&str>, name: &str) -> Option<&Object> {
        let namesakes = self.by_name.get(&(kind.to_owned(), name.to_owned()))?;
        let index = namesakes
            .by_namespace
            .get(&namespace.map(str::to_owned))
            .or_else(|| namesakes.by_namespace.get(&None))
            .or_else(|| namespace.is_none().then_some(&namesakes.first))?;
        Some(&self.objects[*index])
    }
}

/// False for a custom resource that borrows a well-known kind, such as Knative's `Service`.
fn is_standard(object: &Object) -> bool {
    match object.kind() {
        "Service" | "Secret" | "ConfigMap" | "ServiceAccount" | "Namespace" => {
            object.group().is_empty()
        }
        "Certificate" => object.group() == "cert-manager.io",
        _ => true,
    }
}
