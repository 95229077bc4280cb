//! A small blocking client for the Kubernetes API. It is much faster than running kubectl.

use http::{Method, Request, header};
use serde_json::{Value, json};
use tokio::runtime::{self, Runtime};

/// The field manager of objects that tests create.
const MANAGER: &str = "kubectl-create";

/// Kind, API prefix, resource, and whether it is namespaced.
const RESOURCES: &[(&str, &str, &str, bool)] = &[
    (
        "APIService",
        "/apis/apiregistration.k8s.io/v1",
        "apiservices",
        false,
    ),
    (
        "ClusterRole",
        "/apis/rbac.authorization.k8s.io/v1",
        "clusterroles",
        false,
    ),
    (
        "ClusterRoleBinding",
        "/apis/rbac.authorization.k8s.io/v1",
        "clusterrolebindings",
        false,
    ),
    ("ConfigMap", "/api/v1", "configmaps", true),
    ("CronJob", "/apis/batch/v1", "cronjobs", true),
    (
        "CustomResourceDefinition",
        "/apis/apiextensions.k8s.io/v1",
        "customresourcedefinitions",
        false,
    ),
    ("DaemonSet", "/apis/apps/v1", "daemonsets", true),
    ("Deployment", "/apis/apps/v1", "deployments", true),
    (
        "EndpointSlice",
        "/apis/discovery.k8s.io/v1",
        "endpointslices",
        true,
    ),
    ("Job", "/apis/batch/v1", "jobs", true),
    (
        "MutatingWebhookConfiguration",
        "/apis/admissionregistration.k8s.io/v1",
        "mutatingwebhookconfigurations",
        false,
    ),
    ("Namespace", "/api/v1", "namespaces", false),
    (
        "PersistentVolumeClaim",
        "/api/v1",
        "persistentvolumeclaims",
        true,
    ),
    ("Pod", "/api/v1", "pods", true),
    ("ReplicaSet", "/apis/apps/v1", "replicasets", true),
    ("Role", "/apis/rbac.authorization.k8s.io/v1", "roles", true),
    (
        "RoleBinding",
        "/apis/rbac.authorization.k8s.io/v1",
        "rolebindings",
        true,
    ),
    ("Secret", "/api/v1", "secrets", true),
    ("Service", "/api/v1", "services", true),
    ("ServiceAccount", "/api/v1", "serviceaccounts", true),
    ("StatefulSet", "/apis/apps/v1", "statefulsets", true),
    (
        "ValidatingWebhookConfiguration",
        "/apis/admissionregistration.k8s.io/v1",
        "validatingwebhookconfigurations",
        false,
    ),
];

/// The URL path of all objects of a kind. A cluster-scoped kind ignores `namespace`.
pub fn collection(kind: &str, namespace: &str) -> String {
    match RESOURCES.iter().find(|resource| resource.0 == kind) {
        Some((_, prefix, resource, true)) => format!("{prefix}/namespaces/{namespace}/{resource}"),
        Some((_, prefix, resource, false)) => format!("{prefix}/{resource}"),
        None => panic!("add {kind} to the list of resources"),
    }
}

/// The URL path of one object.
pub fn path(kind: &str, namespace: &str, name: &str) -> String {
    format!("{}/{name}", collection(kind, namespace))
}

pub fn path_of(object: &Value) -> String {
    format!(
        "{}/{}",
        collection_of(object),
        object["metadata"]["name"].as_str().expect("a name")
    )
}

fn collection_of(object: &Value) -> String {
    collection(
        object["kind"].as_str().expect("a kind"),
        object["metadata"]["namespace"]
            .as_str()
            .unwrap_or("default"),
    )
}

/// The body of a successful reply, or else the status and the server's message.
pub type Reply = Result<Value, String>;

pub struct Api {
    client: kube::Client,
    runtime: Runtime,
}

impl Api {
    pub fn connect(url: &str, authority_der: &[u8], token: &str) -> Self {
        let mut config = kube::Config::new(url.parse().expect("a URL"));
        config.root_cert = Some(vec![authority_der.to_vec()]);
        config.auth_info.token = Some(token.into());
        config.default_retry = false;
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .expect("a runtime");
        let client = runtime
            .block_on(async { kube::Client::try_from(config) })
            .expect("a client");
        Self { client, runtime }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.try_get(path).unwrap()
    }

    pub fn try_get(&self, path: &str) -> Reply {
        self.send(Method::GET, path, "application/json", None)
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.post(
            &format!("{}?fieldManager={MANAGER}", collection_of(object)),
            object,
        )
        .unwrap()
    }

    #[track_caller]
    pub fn create_namespace(&self, name: &str) {
        self.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    }

    pub fn post(&self, path: &str, object: &Value) -> Reply {
        self.send(Method::POST, path, "application/json", Some(object))
    }

    /// A forced server-side apply.
    #[track_caller]
    pub fn apply(&self, manager: &str, object: &Value) -> Value {
        let path = format!("{}?fieldManager={manager}&force=true", path_of(object));
        self.send(
            Method::PATCH,
            &path,
            "application/apply-patch+yaml",
            Some(object),
        )
        .unwrap()
    }

    /// A JSON merge patch, which replaces lists whole.
    #[track_caller]
    pub fn merge(&self, manager: &str, path: &str, patch: &Value) -> Value {
        let path = format!("{path}?fieldManager={manager}");
        self.send(
            Method::PATCH,
            &path,
            "application/merge-patch+json",
            Some(patch),
        )
        .unwrap()
    }

    /// Sets the field at a JSON pointer. A `manager` of its own makes this what a controller does.
    #[track_caller]
    pub fn set(&self, manager: &str, path: &str, pointer: &str, value: impl Into<Value>) -> Value {
        let patch = json!([{"op": "add", "path": pointer, "value": value.into()}]);
        let path = format!("{path}?fieldManager={manager}");
        self.send(
            Method::PATCH,
            &path,
            "application/json-patch+json",
            Some(&patch),
        )
        .unwrap()
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.send(Method::DELETE, path, "application/json", None)
    }

    pub fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> Reply {
        let what = format!("{method} {path}");
        let body = body.map(Value::to_string).unwrap_or_default().into_bytes();
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::CONTENT_TYPE, content_type);
        let request = request.body(body.into()).expect("a valid request");
        let exchange = async {
            let response = self.client.send(request).await?;
            Ok::<_, kube::Error>((
                response.status(),
                response.into_body().collect_bytes().await?,
            ))
        };
        let (status, bytes) = self
            .runtime
            .block_on(exchange)
            .map_err(|error| format!("{what}: {error}"))?;
        let text = String::from_utf8_lossy(&bytes);
        let body: Value = serde_json::from_str(&text).unwrap_or_else(|_| text.as_ref().into());
        if status.is_success() {
            Ok(body)
        } else {
            Err(format!(
                "{what}: {status}: {}",
                body["message"].as_str().unwrap_or(&text)
            ))
        }
    }
}
