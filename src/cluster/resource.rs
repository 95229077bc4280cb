//! The URLs of the kinds that caulk usually reads, which saves API discovery.

#[derive(Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resource {
    pub kind: &'static str,
    pub api_version: &'static str,
    pub plural: &'static str,
    pub namespaced: bool,
}

const fn resource(
    kind: &'static str,
    api_version: &'static str,
    plural: &'static str,
    namespaced: bool,
) -> Resource {
    Resource {
        kind,
        api_version,
        plural,
        namespaced,
    }
}

static RESOURCES: [Resource; 19] = [
    resource(
        "APIService",
        "apiregistration.k8s.io/v1",
        "apiservices",
        false,
    ),
    resource("Certificate", "cert-manager.io/v1", "certificates", true),
    resource("ConfigMap", "v1", "configmaps", true),
    resource("CronJob", "batch/v1", "cronjobs", true),
    resource(
        "CustomResourceDefinition",
        "apiextensions.k8s.io/v1",
        "customresourcedefinitions",
        false,
    ),
    resource("DaemonSet", "apps/v1", "daemonsets", true),
    resource("Deployment", "apps/v1", "deployments", true),
    resource(
        "EndpointSlice",
        "discovery.k8s.io/v1",
        "endpointslices",
        true,
    ),
    resource("Endpoints", "v1", "endpoints", true),
    resource("Job", "batch/v1", "jobs", true),
    resource(
        "MutatingWebhookConfiguration",
        "admissionregistration.k8s.io/v1",
        "mutatingwebhookconfigurations",
        false,
    ),
    resource("Namespace", "v1", "namespaces", false),
    resource("Pod", "v1", "pods", true),
    resource("ReplicaSet", "apps/v1", "replicasets", true),
    resource("Secret", "v1", "secrets", true),
    resource("Service", "v1", "services", true),
    resource("ServiceAccount", "v1", "serviceaccounts", true),
    resource("StatefulSet", "apps/v1", "statefulsets", true),
    resource(
        "ValidatingWebhookConfiguration",
        "admissionregistration.k8s.io/v1",
        "validatingwebhookconfigurations",
        false,
    ),
];

impl Resource {
    pub fn of(kind: &str) -> Option<&'static Self> {
        RESOURCES.iter().find(|resource| resource.kind == kind)
    }

    pub fn group(&self) -> &str {
        self.api_version
            .split_once('/')
            .map_or("", |(group, _)| group)
    }

    pub fn collection_url(&self, namespace: Option<&str>) -> String {
        let scope = match namespace {
            Some(namespace) if self.namespaced => format!("/namespaces/{}", escape(namespace)),
            _ => String::new(),
        };
        format!("{}{scope}/{}", api_root(self.api_version), self.plural)
    }

    pub fn object_url(&self, namespace: Option<&str>, name: &str) -> String {
        format!("{}/{}", self.collection_url(namespace), escape(name))
    }
}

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

pub fn escape(text: &str) -> String {
    let escaped: String = form_urlencoded::byte_serialize(text.as_bytes()).collect();
    // Only in a query does a plus stand for a space.
    escaped.replace('+', "%20")
}
