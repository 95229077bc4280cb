//! A CA that the user supplies.

use std::str::FromStr;

use anyhow::{Context as _, Result, bail};

use crate::cluster::Seen;
use crate::pki::Certificate;
use crate::trust::{Context, TlsSecret, is_named_ca};

pub enum Supplied {
    Certificates(Vec<Certificate>),
    Secret(SecretRef),
}

#[derive(Debug, Clone)]
pub struct SecretRef {
    namespace: String,
    name: String,
    key: Option<String>,
}

impl FromStr for SecretRef {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (secret, key) = text
            .split_once(':')
            .map_or((text, None), |(secret, key)| (secret, Some(key.to_owned())));
        let (namespace, name) = crate::trust::injection::reference(secret)
            .ok_or("expected NAMESPACE/NAME or NAMESPACE/NAME:KEY")?;
        Ok(Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            key,
        })
    }
}

impl Supplied {
    /// Certificates only, whatever else the Secret holds.
    pub(super) fn certificates(&self, context: Context) -> Result<Vec<Certificate>> {
        let SecretRef {
            namespace,
            name,
            key,
        } = match self {
            Self::Certificates(certificates) => return Ok(certificates.clone()),
            Self::Secret(reference) => reference,
        };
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
        let filled: Vec<_> = secret
            .entries
            .iter()
            .filter(|entry| !entry.certificates.is_empty())
            .collect();
        let chosen = match key {
            Some(key) => filled.iter().find(|entry| entry.key == key),
            None => {
                let named = filled
                    .iter()
                    .filter(|entry| is_named_ca(entry.key))
                    .max_by_key(|entry| entry.key == "ca.crt");
                named.or_else(|| {
                    filled.iter().find(|entry| {
                        entry
                            .certificates
                            .iter()
                            .any(|one| one.is_ca || one.is_self_issued())
                    })
                })
            }
        };
        let entry = chosen.with_context(|| {
            let wanted = key.as_ref().map_or("no CA certificate".to_owned(), |key| {
                format!("no certificate under {key}")
            });
            let keys: Vec<_> = secret.entries.iter().map(|entry| entry.key).collect();
            format!(
                "--ca-secret: the Secret {namespace}/{name} has {wanted}; its keys are [{}]",
                keys.join(", ")
            )
        })?;
        Ok(entry.certificates.clone())
    }
}
