//! Works out the connection exactly as Helm would, so that both reach the same cluster.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use kube::config::{self, Config, KubeConfigOptions};

use crate::helm::KubeFlags;
use crate::pki::Certificate;

const POD_NAMESPACE_FILE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

/// The user's kubeconfig files, merged. Reading them dials nothing.
pub struct Kubeconfig<'a> {
    flags: &'a KubeFlags,
    merged: config::Kubeconfig,
}

impl<'a> Kubeconfig<'a> {
    pub fn read(flags: &'a KubeFlags) -> Result<Self> {
        let mut merged = config::Kubeconfig::default();
        for path in Self::files(flags).iter().filter(|path| path.exists()) {
            // The parser's message can quote the file, which holds credentials.
            let file = config::Kubeconfig::read_from(path).map_err(|error| match error {
                config::KubeconfigError::ReadConfig(cause, _) => {
                    anyhow::anyhow!("cannot read the kubeconfig {}: {cause}", path.display())
                }
                _ => anyhow::anyhow!("{} is not a valid kubeconfig", path.display()),
            })?;
            merged = merged
                .merge(file)
                .with_context(|| format!("cannot merge the kubeconfig {}", path.display()))?;
        }
        Ok(Self { flags, merged })
    }

    pub fn files(flags: &KubeFlags) -> Vec<PathBuf> {
        let default = || std::env::home_dir().map(|home| home.join(".kube").join("config"));
        if flags.kubeconfig.is_empty() {
            default().into_iter().collect()
        } else {
            flags.kubeconfig.clone()
        }
    }

    pub fn context(&self) -> Option<&str> {
        self.flags
            .context
            .as_deref()
            .or(self.merged.current_context.as_deref())
            .filter(|name| !name.is_empty())
    }

    pub fn namespace(&self) -> String {
        let from_context = || {
            let named = self
                .merged
                .contexts
                .iter()
                .find(|named| Some(named.name.as_str()) == self.context())?;
            named
                .context
                .as_ref()?
                .namespace
                .clone()
                .filter(|namespace| !namespace.is_empty())
        };
        let from_pod = || {
            let own = std::env::var("POD_NAMESPACE")
                .ok()
                .or_else(|| std::fs::read_to_string(POD_NAMESPACE_FILE).ok());
            own.filter(|_| self.is_in_cluster())
                .map(|namespace| namespace.trim().to_owned())
        };
        self.flags
            .namespace
            .clone()
            .or_else(from_context)
            .or_else(from_pod)
            .unwrap_or_else(|| "default".into())
    }

    fn is_in_cluster(&self) -> bool {
        self.context().is_none()
            && Path::new(POD_NAMESPACE_FILE).exists()
            && std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
    }

    pub(super) async fn resolve(self) -> Result<Config> {
        let flags = self.flags;
        let files = Self::files(flags)
            .iter()
            .map(|path| path.display().to_string())
            .collect::<Vec<_>>()
            .join(", ");
        let server: Option<http::Uri> =
            flags.api_server.as_deref().map(parse_server).transpose()?;
        let mut config = match (self.context().map(str::to_owned), &server) {
            (Some(context), _)
                if !self
                    .merged
                    .contexts
                    .iter()
                    .any(|named| named.name == context) =>
            {
                bail!("there is no context {context:?} in the kubeconfig ({files})")
            }
            (Some(context), _) => {
                let options = KubeConfigOptions {
                    context: Some(context.clone()),
                    ..KubeConfigOptions::default()
                };
                Config::from_custom_kubeconfig(self.merged, &options)
                    .await
                    .with_context(|| format!("cannot use the context {context:?}"))?
            }
            (None, Some(server)) => Config::new(server.clone()),
            (None, None) if self.is_in_cluster() => {
                Config::incluster().context("cannot use this pod's service account")?
            }
            (None, None) => {
                bail!(
                    "no cluster is configured: the kubeconfig ({files}) is missing or has no current context"
                )
            }
        };
        config.cluster_url = server.unwrap_or(config.cluster_url);
        apply_flags(&mut config, flags)?;
        Ok(config)
    }
}

fn parse_server(address: &str) -> Result<http::Uri> {
    let url = if address.contains("://") {
        address.to_owned()
    } else {
        format!("https://{address}")
    };
    url.parse()
        .with_context(|| format!("--kube-apiserver {address:?} is not a URL"))
}

fn apply_flags(config: &mut Config, flags: &KubeFlags) -> Result<()> {
    let auth = &mut config.auth_info;
    if let Some(token) = &flags.token {
        (auth.token, auth.token_file, auth.exec, auth.auth_provider) =
            (Some(token.as_str().into()), None, None, None);
    }
    if flags.as_user.is_some() {
        auth.impersonate.clone_from(&flags.as_user);
    }
    if !flags.as_groups.is_empty() {
        auth.impersonate_groups = Some(flags.as_groups.clone());
    }
    if let Some(path) = &flags.ca_file {
        let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        config.root_cert = Some(
            Certificate::salvage(&pem)
                .iter()
                .map(|certificate| certificate.der.clone())
                .collect(),
        );
        (config.root_cert_file, config.accept_invalid_certs) = (None, false);
    }
    if flags.tls_server_name.is_some() {
        config.tls_server_name.clone_from(&flags.tls_server_name);
    }
    config.accept_invalid_certs |= flags.insecure;
    // Go never sends loopback traffic to a proxy from the environment.
    let host = config
        .cluster_url
        .host()
        .unwrap_or_default()
        .trim_matches(['[', ']']);
    let is_loopback = host == "localhost"
        || host
            .parse::<std::net::IpAddr>()
            .is_ok_and(|address| address.is_loopback());
    let from_environment = ["HTTPS_PROXY", "https_proxy"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok()?.parse().ok());
    if is_loopback && config.proxy_url == from_environment {
        config.proxy_url = None;
    }
    Ok(())
}
