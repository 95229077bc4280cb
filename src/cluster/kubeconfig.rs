//! Reads kubeconfig files as client-go does. An empty string always means "unset".
//!
//! Nothing here has `Debug`, and no error quotes a file: both would show credentials.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};

use anyhow::{Context as _, Result, anyhow, bail};
use serde::Deserialize;
use serde_json::Value;

use super::pod;
use crate::helm::KubeFlags;
use crate::manifest::{self, MAX_INPUT_BYTES};
use crate::platform;

/// The user's kubeconfig files, merged. Reading them dials nothing.
pub struct Kubeconfig<'a> {
    flags: &'a KubeFlags,
    merged: File,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct File {
    current_context: String,
    contexts: Vec<Named<Context>>,
    clusters: Vec<Named<Cluster>>,
    users: Vec<Named<User>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named<T: Default> {
    name: String,
    #[serde(alias = "context", alias = "cluster", alias = "user")]
    entry: T,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Context {
    cluster: String,
    user: String,
    namespace: String,
}

/// An entry of a kubeconfig's `clusters`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Cluster {
    pub server: String,
    pub certificate_authority: PathBuf,
    pub certificate_authority_data: String,
    pub insecure_skip_tls_verify: bool,
    pub tls_server_name: String,
    pub proxy_url: String,
    pub extensions: Vec<Value>,
}

/// An entry of a kubeconfig's `users`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct User {
    pub token: String,
    #[serde(rename = "tokenFile")]
    pub token_file: PathBuf,
    pub username: String,
    pub password: String,
    pub client_certificate: PathBuf,
    pub client_certificate_data: String,
    pub client_key: PathBuf,
    pub client_key_data: String,
    #[serde(rename = "as")]
    pub as_user: String,
    pub as_uid: String,
    pub as_groups: Vec<String>,
    pub as_user_extra: HashMap<String, Vec<String>>,
    pub auth_provider: Option<kube::config::AuthProviderConfig>,
    pub exec: Option<Exec>,
}

/// A user's credential plugin.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Exec {
    pub api_version: String,
    pub command: PathBuf,
    pub args: Vec<String>,
    pub env: Vec<Variable>,
    pub install_hint: String,
    pub interactive_mode: String,
    pub provide_cluster_info: bool,
}

/// An environment variable for a credential plugin.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Variable {
    pub name: String,
    pub value: String,
}

impl<'a> Kubeconfig<'a> {
    /// Reads and merges the files. The first that defines a name, or a current context, wins.
    pub fn read(flags: &'a KubeFlags) -> Result<Self> {
        let mut merged = File::default();
        for path in Self::files(flags) {
            let file = File::read(&path)?;
            if merged.current_context.is_empty() {
                merged.current_context = file.current_context;
            }
            merged.contexts.extend(file.contexts);
            merged.clusters.extend(file.clusters);
            merged.users.extend(file.users);
        }
        Ok(Self { flags, merged })
    }

    /// The paths that Helm was given, else `~/.kube/config`.
    pub fn files(flags: &KubeFlags) -> Vec<PathBuf> {
        if !flags.kubeconfig.is_empty() {
            return flags.kubeconfig.clone();
        }
        match std::env::home_dir() {
            Some(home) => vec![home.join(".kube").join("config")],
            None => Vec::new(),
        }
    }

    /// The name of the context that the flags choose, else of the current one.
    pub fn context(&self) -> Option<&str> {
        match (&self.flags.context, self.merged.current_context.as_str()) {
            (Some(chosen), _) => Some(chosen),
            (None, "") => None,
            (None, current) => Some(current),
        }
    }

    /// The namespace from the flags, else the context's, else this pod's, else `default`.
    pub fn namespace(&self) -> String {
        if let Some(namespace) = &self.flags.namespace {
            return namespace.clone();
        }
        if let Some(name) = self.context()
            && let Some(context) = find(&self.merged.contexts, name)
            && !context.namespace.is_empty()
        {
            return context.namespace.clone();
        }
        pod::namespace(self.flags).unwrap_or_else(|| "default".into())
    }

    /// The cluster and user of the context, with Helm's flags laid over them.
    pub(super) fn selection(&self) -> Result<(Cluster, User)> {
        let (mut cluster, mut user) = self.entries()?;
        if let Some(server) = &self.flags.api_server {
            cluster.server.clone_from(server);
            cluster.tls_server_name.clear();
        }
        if cluster.server.is_empty() {
            (cluster, user) = self.without_a_server()?;
        }
        cluster.apply_flags(self.flags);
        user.apply_flags(self.flags);
        Ok((cluster, user))
    }

    fn entries(&self) -> Result<(Cluster, User)> {
        let Some(name) = self.context() else {
            return Ok(Default::default());
        };
        let Some(context) = find(&self.merged.contexts, name) else {
            let files = self.file_names();
            bail!("there is no context {name:?} in the kubeconfig ({files})");
        };
        tracing::debug!("the context is {name:?}");
        let cluster = find(&self.merged.clusters, &context.cluster);
        let user = find(&self.merged.users, &context.user);
        Ok((
            cluster.cloned().unwrap_or_default(),
            user.cloned().unwrap_or_default(),
        ))
    }

    /// The fallbacks when no server is configured. Helm's last one, `localhost:8080`, is left out,
    /// since anything may listen there.
    fn without_a_server(&self) -> Result<(Cluster, User)> {
        if let Some(account) = pod::service_account(self.flags) {
            tracing::debug!("no server is configured, so this pod's service account is used");
            return Ok(account);
        }
        if let Some(server) = self.flags.variable("KUBERNETES_MASTER") {
            let (mut cluster, user) = self.entries()?;
            cluster.server = server.to_owned();
            return Ok((cluster, user));
        }
        let files = self.file_names();
        match self.context() {
            Some(name) => bail!("the context {name:?} names no server in the kubeconfig ({files})"),
            None => bail!(
                "no cluster is configured: the kubeconfig ({files}) is missing or has no \
                 current context"
            ),
        }
    }

    fn file_names(&self) -> String {
        let files = Self::files(self.flags);
        let names: Vec<_> = files.iter().map(|path| path.to_string_lossy()).collect();
        names.join(", ")
    }
}

fn find<'a, T: Default>(entries: &'a [Named<T>], name: &str) -> Option<&'a T> {
    let named = entries.iter().find(|named| named.name == name)?;
    Some(&named.entry)
}

impl Cluster {
    fn apply_flags(&mut self, flags: &KubeFlags) {
        if flags.insecure || flags.ca_file.is_some() {
            self.insecure_skip_tls_verify = flags.insecure;
            self.certificate_authority = flags.ca_file.clone().unwrap_or_default();
            self.certificate_authority_data.clear();
        }
        if let Some(name) = &flags.tls_server_name {
            self.tls_server_name.clone_from(name);
        }
    }
}

impl User {
    /// As in Helm, a `tokenFile` outranks even `--kube-token`.
    fn apply_flags(&mut self, flags: &KubeFlags) {
        if let Some(token) = &flags.token {
            self.token.clone_from(token);
        }
        if let Some(user) = &flags.as_user {
            self.as_user.clone_from(user);
        }
        if !flags.as_groups.is_empty() {
            self.as_groups.clone_from(&flags.as_groups);
        }
    }
}

impl File {
    /// Reads one file. A missing file counts as empty.
    fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        let bytes = match read_repeatably(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            result => result.with_context(|| format!("cannot read the kubeconfig {name}"))?,
        };
        let mut value = manifest::read_first_document(bytes)
            .with_context(|| format!("{name} is not a valid kubeconfig"))?;
        match value {
            Value::Null => return Ok(Self::default()),
            Value::Object(_) => drop_nulls(&mut value),
            _ => bail!("{name} is not a valid kubeconfig: it is not a mapping"),
        }
        let mut file: Self = serde_json::from_value(value)
            .map_err(|_| anyhow!("{name} is not a valid kubeconfig: a field has the wrong type"))?;
        file.resolve_paths(std::path::absolute(path)?.parent().unwrap_or(path));
        Ok(file)
    }

    fn resolve_paths(&mut self, folder: &Path) {
        let mut paths = Vec::new();
        for Named { entry: cluster, .. } in &mut self.clusters {
            paths.push(&mut cluster.certificate_authority);
        }
        for Named { entry: user, .. } in &mut self.users {
            paths.push(&mut user.token_file);
            paths.push(&mut user.client_certificate);
            paths.push(&mut user.client_key);
            // A bare name is looked for on the PATH.
            if let Some(exec) = &mut user.exec
                && exec.command.components().count() > 1
            {
                paths.push(&mut exec.command);
            }
        }
        for path in paths {
            if is_set(path) {
                *path = folder.join(&path);
            }
        }
    }
}

/// Whether a kubeconfig's path field is not empty.
pub(super) fn is_set(path: &Path) -> bool {
    !path.as_os_str().is_empty()
}

/// Remembers what a pipe gave, as in `--kubeconfig <(...)`, because it gives it only once.
fn read_repeatably(path: &Path) -> io::Result<Vec<u8>> {
    static PIPES: LazyLock<Mutex<HashMap<PathBuf, Vec<u8>>>> = LazyLock::new(Mutex::default);
    if !platform::is_pipe(path) {
        return platform::read_limited(path, MAX_INPUT_BYTES);
    }
    let mut pipes = PIPES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(bytes) = pipes.get(path) {
        return Ok(bytes.clone());
    }
    let bytes = platform::read_limited(path, MAX_INPUT_BYTES)?;
    // To go on as if it were empty could lead to another cluster than Helm's.
    if bytes.is_empty() {
        return Err(io::Error::other(
            "it is a pipe that has already been read; save it to a file",
        ));
    }
    pipes.insert(path.to_owned(), bytes.clone());
    Ok(bytes)
}

/// Go reads `null` as if the key were not there.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
