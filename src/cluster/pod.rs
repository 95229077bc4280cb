//! What a pod knows of its own cluster.

use std::fs;
use std::path::Path;

use super::kubeconfig::{Cluster, User};
use crate::helm::KubeFlags;

const ACCOUNT_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// The URL of the API server from inside a pod; `None` outside one.
fn server(flags: &KubeFlags) -> Option<String> {
    let host = flags.variable("KUBERNETES_SERVICE_HOST")?;
    let port = flags.variable("KUBERNETES_SERVICE_PORT")?;
    if !Path::new(ACCOUNT_FOLDER).join("token").is_file() {
        None
    } else if host.contains(':') {
        Some(format!("https://[{host}]:{port}"))
    } else {
        Some(format!("https://{host}:{port}"))
    }
}

/// The pod's namespace, which client-go takes even when the kubeconfig names another cluster.
pub fn namespace(flags: &KubeFlags) -> Option<String> {
    server(flags)?;
    if let Some(namespace) = flags.variable("POD_NAMESPACE") {
        return Some(namespace.to_owned());
    }
    let content = fs::read_to_string(Path::new(ACCOUNT_FOLDER).join("namespace")).ok()?;
    content.split_whitespace().next().map(str::to_owned)
}

/// The in-cluster configuration: the pod's API server, and its service account's token.
pub fn service_account(flags: &KubeFlags) -> Option<(Cluster, User)> {
    let folder = Path::new(ACCOUNT_FOLDER);
    let mut cluster = Cluster {
        server: server(flags)?,
        ..Cluster::default()
    };
    if folder.join("ca.crt").exists() {
        cluster.certificate_authority = folder.join("ca.crt");
    }
    let mut user = User::default();
    if flags.token.is_none() {
        user.token_file = folder.join("token");
    }
    Some((cluster, user))
}
