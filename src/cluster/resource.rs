//! The URLs of the kinds that caulk usually reads, which saves API discovery.

/// A kind whose API version and scope are built in.
#[derive(Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resource {
    pub kind: &'static str,
    pub api_version: &'static str,
    pub namespaced: bool,
}

const fn resource(kind: &'static str, api_version: &'static str, namespaced: bool) -> Resource {
    Resource {
        kind,
        api_version,
        namespaced,
    }
}

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

static RESOURCES: [Resource; 20] = [
    resource("APIService", "apiregistration.k8s.io/v1", false),
    resource("Certificate", "cert-manager.io/v1", true),
    resource("ConfigMap", "v1", true),
    resource("CronJob", "batch/v1", true),
    resource("CustomResourceDefinition", "apiextensions.k8s.io/v1", false),
    resource("DaemonSet", "apps/v1", true),
    resource("Deployment", "apps/v1", true),
    resource("EndpointSlice", "discovery.k8s.io/v1", true),
    resource("Endpoints", "v1", true),
    resource("Job", "batch/v1", true),
    resource("MutatingWebhookConfiguration", ADMISSION, false),
    resource("Namespace", "v1", false),
    resource("PersistentVolumeClaim", "v1", true),
    resource("Pod", "v1", true),
    resource("ReplicaSet", "apps/v1", true),
    resource("Secret", "v1", true),
    resource("Service", "v1", true),
    resource("ServiceAccount", "v1", true),
    resource("StatefulSet", "apps/v1", true),
    resource("ValidatingWebhookConfiguration", ADMISSION, false),
];

impl Resource {
    /// The built-in resource of `kind`, if there is one.
    pub fn of(kind: &str) -> Option<&'static Self> {
        RESOURCES.iter().find(|resource| resource.kind == kind)
    }

    /// The API group; empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version
            .split_once('/')
            .map_or("", |(group, _)| group)
    }

    /// The resource's name in URLs. Every kind in the table has a regular plural, or is one.
    pub fn plural(&self) -> String {
        self.kind.trim_end_matches('s').to_lowercase() + "s"
    }

    /// The path that lists this kind in `namespace`, or in all namespaces.
    pub fn collection_url(&self, namespace: Option<&str>) -> String {
        let namespace = namespace.filter(|_| self.namespaced);
        collection_url(self.api_version, namespace, &self.plural())
    }

    /// The path of one object of this kind.
    pub fn object_url(&self, namespace: Option<&str>, name: &str) -> String {
        format!("{}/{}", self.collection_url(namespace), escape(name))
    }
}

/// The path that lists the resource `plural`, in `namespace` if one is given.
pub fn collection_url(api_version: &str, namespace: Option<&str>, plural: &str) -> String {
    let (root, plural) = (api_root(api_version), escape(plural));
    match namespace {
        Some(namespace) => format!("{root}/namespaces/{}/{plural}", escape(namespace)),
        None => format!("{root}/{plural}"),
    }
}

/// The path under which an API version is served, such as `/apis/apps/v1`.
pub fn api_root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

/// Whether the API server could hold an object of this name. Names come from
/// manifests, and any other could steer a request to a different URL.
pub fn is_possible_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric()) && !name.contains(['/', '%'])
}

/// Percent-encodes a path segment or a query value.
pub fn escape(text: &str) -> String {
    let escaped: String = form_urlencoded::byte_serialize(text.as_bytes()).collect();
    // Only in a query does a plus stand for a space.
    escaped.replace('+', "%20")
}
