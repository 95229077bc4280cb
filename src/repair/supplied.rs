//! A CA that the user supplies.

use std::str::FromStr;

use anyhow::{Result, bail};

use crate::cluster::Seen;
use crate::context::Context;
use crate::pki::Certificate;
use crate::trust::{TlsSecret, injection, is_named_ca};

/// The CA of `--ca-file` or `--ca-secret`.
pub enum Supplied {
    Certificates(Vec<Certificate>),
    Secret(SecretRef),
}

/// The value of `--ca-secret`: `NAMESPACE/NAME[:KEY]`.
#[derive(Debug, Clone)]
pub struct SecretRef {
    namespace: String,
    name: String,
    key: Option<String>,
}

impl FromStr for SecretRef {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (secret, key) = match text.split_once(':') {
            Some((secret, key)) => (secret, Some(key.to_owned())),
            None => (text, None),
        };
        let (namespace, name) =
            injection::reference(secret).ok_or("expected NAMESPACE/NAME or NAMESPACE/NAME:KEY")?;
        Ok(Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            key,
        })
    }
}

impl Supplied {
    /// The supplied certificates, without anything else that a Secret holds.
    pub(super) fn certificates(&self, context: Context) -> Result<Vec<Certificate>> {
        match self {
            Self::Certificates(certificates) => Ok(certificates.clone()),
            Self::Secret(reference) => reference.certificates(context),
        }
    }
}

impl SecretRef {
    fn certificates(&self, context: Context) -> Result<Vec<Certificate>> {
        let (namespace, name) = (&self.namespace, &self.name);
        let secret = match context.find("Secret", Some(namespace), name) {
            Seen::Found(secret) => TlsSecret::read(secret),
            Seen::Absent => bail!("--ca-secret: there is no Secret {namespace}/{name}"),
            _ if context.cluster.has_cluster() => {
                bail!("--ca-secret: reading the Secret {namespace}/{name} is forbidden")
            }
            _ => bail!(
                "--ca-secret: the Secret {namespace}/{name} is not in the input; \
                 pass --live to read it from the cluster"
            ),
        };
        let key = self.key.as_deref().or_else(|| key_of_authority(&secret));
        if let Some(entry) = key.and_then(|key| secret.entry(key))
            && !entry.certificates.is_empty()
        {
            return Ok(entry.certificates.clone());
        }
        let lack = match &self.key {
            Some(key) => format!("no certificate under {key}"),
            None => "no CA certificate".to_owned(),
        };
        let keys: Vec<_> = secret.entries.iter().map(|entry| entry.key).collect();
        bail!(
            "--ca-secret: the Secret {namespace}/{name} has {lack}; its keys are [{}]",
            keys.join(", ")
        )
    }
}

/// The key that is named like a CA and holds a certificate, else the first that holds a CA.
fn key_of_authority<'a>(secret: &TlsSecret<'a>) -> Option<&'a str> {
    let named = secret
        .entries
        .iter()
        .filter(|entry| is_named_ca(entry.key) && !entry.certificates.is_empty());
    if let Some(entry) = named.max_by_key(|entry| entry.key == "ca.crt") {
        return Some(entry.key);
    }
    let mut entries = secret.entries.iter();
    let holder = entries.find(|entry| entry.certificates.iter().any(can_be_a_root))?;
    Some(holder.key)
}

fn can_be_a_root(certificate: &Certificate) -> bool {
    certificate.is_ca || certificate.is_self_issued()
}
