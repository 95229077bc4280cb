//! A set of objects that are deployed together, indexed by name.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;

use super::Object;
use super::object::is_cluster_scoped;

/// Objects that are deployed together, or that one list has returned.
#[derive(Debug, Clone, Default)]
pub struct Inventory {
    objects: Vec<Arc<Object>>,
    namespace: Option<String>,
    by_kind: HashMap<String, OfKind>,
}

/// The indexes of the objects of one kind.
#[derive(Debug, Clone, Default)]
struct OfKind {
    in_order: Vec<usize>,
    /// Sorted by name, then by namespace, then in order.
    by_name: Vec<usize>,
}

impl Inventory {
    /// `namespace` is the release's, which holds every object that names none.
    pub fn new(objects: Vec<Arc<Object>>, namespace: Option<&str>) -> Self {
        let mut inventory = Self {
            objects,
            namespace: namespace.map(str::to_owned),
            ..Self::default()
        };
        let mut kinds = HashMap::<_, Vec<_>>::new();
        for (index, object) in inventory.objects().enumerate() {
            if is_standard(object) {
                kinds.entry(object.kind()).or_default().push(index);
            }
        }
        let mut by_kind = HashMap::new();
        for (kind, in_order) in kinds {
            let mut by_name = in_order.clone();
            by_name.sort_by_cached_key(|&index| inventory.key(index));
            by_kind.insert(kind.to_owned(), OfKind { in_order, by_name });
        }
        inventory.by_kind = by_kind;
        inventory
    }

    fn key(&self, index: usize) -> (&str, Option<&str>) {
        let object = &self.objects[index];
        (object.name(), self.namespace_of(object))
    }

    /// The release's namespace, if it is known.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// Where `object` is deployed. `None` for a cluster-scoped one, or when that is unknown.
    pub fn namespace_of<'a>(&'a self, object: &'a Object) -> Option<&'a str> {
        if is_cluster_scoped(object.kind()) {
            return None;
        }
        object.namespace().or(self.namespace())
    }

    /// All objects, in order.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().map(Arc::as_ref)
    }

    /// The objects in a form that another inventory can share.
    pub fn shared_objects(&self) -> &[Arc<Object>] {
        &self.objects
    }

    /// The objects of one kind, in order.
    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Object> + use<'_> {
        self.by_kind
            .get(kind)
            .into_iter()
            .flat_map(|of_kind| &of_kind.in_order)
            .map(|&index| self.objects[index].as_ref())
    }

    /// The ClusterRoles, and then the Roles.
    pub fn roles(&self) -> impl Iterator<Item = &Object> {
        self.of_kind("ClusterRole").chain(self.of_kind("Role"))
    }

    /// The object of this name. An unknown namespace, on either side, matches any.
    pub fn find(&self, kind: &str, namespace: Option<&str>, name: &str) -> Option<&Object> {
        let sorted = &self.by_kind.get(kind)?.by_name;
        let namesakes = equal_range(sorted, |index| self.objects[index].name().cmp(name));
        let found = self.one_in(namesakes, namespace);
        let index = match namespace {
            Some(_) => found.or_else(|| self.one_in(namesakes, None)),
            None => found.or_else(|| namesakes.iter().min().copied()),
        };
        Some(&self.objects[index?])
    }

    fn one_in(&self, namesakes: &[usize], namespace: Option<&str>) -> Option<usize> {
        let twins = equal_range(namesakes, |index| self.key(index).1.cmp(&namespace));
        // A hook may share its name with the object that outlives it.
        let lasting = twins.iter().rfind(|&&index| !self.objects[index].is_hook());
        lasting.or(twins.first()).copied()
    }
}

fn equal_range(sorted: &[usize], compare: impl Fn(usize) -> Ordering) -> &[usize] {
    let start = sorted.partition_point(|&index| compare(index).is_lt());
    let end = sorted.partition_point(|&index| compare(index).is_le());
    &sorted[start..end]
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
