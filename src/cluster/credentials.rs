//! Who we are to the API server. Of several ways to log in, this takes the one that Helm takes.

use std::path::Path;

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use kube::config::AuthProviderConfig;

use super::address::{Address, Login};
use super::credential_helper;
use super::kubeconfig::{Cluster, User, is_set};
use crate::helm::KubeFlags;
use crate::manifest::MAX_INPUT_BYTES;
use crate::pki::decode_base64;
use crate::platform;

/// How often client-go reads a token file again.
const TOKEN_FILE_LIFETIME: SignedDuration = SignedDuration::from_mins(1);

/// What authenticates requests to the API server, and until when.
#[derive(Default)]
pub struct Credentials {
    /// The value of the `Authorization` header.
    pub authorization: Option<String>,
    pub provider: Option<AuthProviderConfig>,
    pub identity: Option<Identity>,
    pub expires: Option<Timestamp>,
}

/// A client certificate and its key, in PEM.
pub struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

impl Credentials {
    /// The credentials that Helm would use. May run the credential helper, and so block.
    pub fn of(user: &User, cluster: &Cluster, server: &Address, flags: &KubeFlags) -> Result<Self> {
        // client-go sends nothing from the kubeconfig over plain HTTP.
        let mut credentials = match server.scheme() {
            "https" => Self::of_user(user, cluster, flags)?,
            _ => Self::default(),
        };
        if let Some(login) = &server.login {
            credentials.authorization = Some(login.basic());
            credentials.provider = None;
        }
        Ok(credentials)
    }

    fn of_user(user: &User, cluster: &Cluster, flags: &KubeFlags) -> Result<Self> {
        let mut credentials = Self {
            identity: Identity::of(user)?,
            ..Self::default()
        };
        if let Some(token) = token_of(user)? {
            credentials.authorization = Some(format!("Bearer {token}"));
            if is_set(&user.token_file) {
                credentials.expires = Some(Timestamp::now() + TOKEN_FILE_LIFETIME);
            }
        } else if !user.username.is_empty() {
            let login = Login {
                user: user.username.clone(),
                password: user.password.clone(),
            };
            credentials.authorization = Some(login.basic());
        } else if let Some(exec) = &user.exec
            && credentials.identity.is_none()
        {
            return credential_helper::run(exec, cluster, flags);
        } else {
            credentials.provider.clone_from(&user.auth_provider);
        }
        Ok(credentials)
    }
}

/// The bearer token. `tokenFile` takes precedence over `token`, which may be stale.
fn token_of(user: &User) -> Result<Option<String>> {
    let mut token = user.token.trim().to_owned();
    if is_set(&user.token_file) {
        match read("tokenFile", &user.token_file) {
            Ok(content) if content.trim_ascii().is_empty() => {}
            Ok(content) => token = String::from_utf8_lossy(content.trim_ascii()).into_owned(),
            Err(error) if token.is_empty() => return Err(error),
            Err(_) => tracing::debug!("the tokenFile cannot be read; using the token beside it"),
        }
    }
    Ok(if token.is_empty() { None } else { Some(token) })
}

impl Identity {
    fn of(user: &User) -> Result<Option<Self>> {
        let (data, path) = (&user.client_certificate_data, &user.client_certificate);
        let certificate = load("client-certificate", data, path)?;
        if certificate.is_empty() {
            return Ok(None);
        }
        let key = load("client-key", &user.client_key_data, &user.client_key)?;
        if key.is_empty() {
            bail!("the kubeconfig has a client-certificate and no client-key");
        }
        Ok(Some(Self { certificate, key }))
    }
}

/// The cluster's CA in PEM; empty when the system's are to be trusted.
pub fn authority_of(cluster: &Cluster) -> Result<Vec<u8>> {
    let data = &cluster.certificate_authority_data;
    load(
        "certificate-authority",
        data,
        &cluster.certificate_authority,
    )
}

/// A setting that is given as base64 or as a file; empty when it is not given.
fn load(setting: &str, data: &str, path: &Path) -> Result<Vec<u8>> {
    if !data.is_empty() {
        decode_base64(data.as_bytes()).with_context(|| format!("{setting}-data is not base64"))
    } else if is_set(path) {
        read(setting, path)
    } else {
        Ok(Vec::new())
    }
}

/// Reads a setting's file. The error omits the path, where people paste the key or token itself.
fn read(setting: &str, path: &Path) -> Result<Vec<u8>> {
    platform::read_limited(path, MAX_INPUT_BYTES)
        .with_context(|| format!("cannot read the file that {setting} names"))
}
