//! The ways in which files and Secrets reach a pod.

use serde_json::Value;

use super::names::looks_like_tls;
use super::{Mount, Workload};
use crate::manifest::Fields;

/// Volumes whose content is in the manifest, or that start empty.
const TRANSPARENT_VOLUMES: [&str; 5] = ["name", "secret", "configMap", "emptyDir", "downwardAPI"];
/// Annotations that ask an agent to put files into the pod, by words in their keys.
const AGENT_WORDS: [&str; 6] = [
    "vault",
    "agent-inject",
    "autocert",
    "spiffe",
    "conjur",
    "akeyless",
];

impl<'a> Workload<'a> {
    /// The Secrets that could bring a certificate into the pod.
    pub fn mounts(&self) -> Vec<Mount<'a>> {
        let mut mounts = self.secret_volumes();
        for (reference, key) in self.secret_variables() {
            if let Some(secret) = reference["name"].non_empty()
                && looks_like_tls(key.unwrap_or(secret))
            {
                mounts.push(Mount {
                    optional: reference["optional"] == true,
                    ..Mount::named(secret)
                });
            }
        }
        mounts
    }

    /// Every Secret that the containers receive, whatever it is called.
    pub fn secret_names(&self) -> Vec<&'a str> {
        let mut names: Vec<_> = self.secret_volumes().iter().map(|it| it.secret).collect();
        for (reference, _) in self.secret_variables() {
            names.extend(reference["name"].non_empty());
        }
        names
    }

    /// Whether a container sees `key` of `secret`, as a file or a variable.
    pub fn projects(&self, secret: &str, key: &str) -> bool {
        for volume in self.volumes() {
            for (_, source) in secret_sources(volume).filter(|&(name, _)| name == secret) {
                let file = match source["items"].items() {
                    [] => Some(key),
                    items => items
                        .iter()
                        .find(|item| item["key"] == key)
                        .map(|item| item["path"].text()),
                };
                if file.is_some_and(|file| self.shows_file(volume, file)) {
                    return true;
                }
            }
        }
        let mut variables = self.secret_variables().into_iter();
        variables.any(|(reference, wanted)| {
            reference["name"] == secret && wanted.is_none_or(|wanted| wanted == key)
        })
    }

    /// False when each use of the volume picks another file with `subPath`.
    fn shows_file(&self, volume: &'a Value, file: &str) -> bool {
        let mut uses = self.uses_of(volume).peekable();
        uses.peek().is_none() || uses.any(|used| file.starts_with(used["subPath"].text()))
    }

    fn uses_of(&self, volume: &'a Value) -> impl Iterator<Item = &'a Value> {
        let all = self
            .containers()
            .flat_map(|(_, container)| container["volumeMounts"].items());
        all.filter(|used| used["name"] == volume["name"])
    }

    fn secret_volumes(&self) -> Vec<Mount<'a>> {
        let mut mounts = Vec::new();
        for volume in self.volumes() {
            for (secret, source) in secret_sources(volume) {
                mounts.push(Mount {
                    secret,
                    items: source["items"].items(),
                    folder: self
                        .uses_of(volume)
                        .find_map(|used| used["mountPath"].as_str()),
                    optional: source["optional"] == true,
                });
            }
        }
        mounts
    }

    /// Each reference to a Secret in a container's environment, with its key unless it takes all.
    fn secret_variables(&self) -> Vec<(&'a Value, Option<&'a str>)> {
        let mut references = Vec::new();
        for (_, container) in self.containers() {
            for variable in container["env"].items() {
                let reference = &variable["valueFrom"]["secretKeyRef"];
                references.push((reference, Some(reference["key"].text())));
            }
            for source in container["envFrom"].items() {
                references.push((&source["secretRef"], None));
            }
        }
        references
    }

    /// Whether a volume is made to deliver secrets from somewhere that caulk cannot read.
    pub fn has_opaque_volume(&self) -> bool {
        self.volumes().iter().any(|volume| {
            volume["csi"].is_object()
                || projected_sources(volume).any(|source| source["podCertificate"].is_object())
        })
    }

    /// Whether a volume or an agent brings in files of any kind that the manifest does not show.
    pub fn takes_files_from_elsewhere(&self) -> bool {
        let mut annotations = self.pod_metadata()["annotations"].entries();
        self.volumes().iter().any(is_from_elsewhere)
            || annotations.any(|(key, _)| AGENT_WORDS.iter().any(|word| key.contains(word)))
    }
}

fn projected_sources(volume: &Value) -> impl Iterator<Item = &Value> {
    volume["projected"]["sources"].items().iter()
}

/// The name of each Secret in a volume, with the mapping that names it.
fn secret_sources(volume: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let projected = projected_sources(volume).map(|source| (&source["secret"], "name"));
    let sources = std::iter::once((&volume["secret"], "secretName")).chain(projected);
    sources.filter_map(|(source, name)| Some((source[name].non_empty()?, source)))
}

fn is_from_elsewhere(volume: &Value) -> bool {
    if volume["projected"].is_object() {
        // The usual stand-in for an automounted token brings no serving certificate.
        let mut parts = projected_sources(volume).flat_map(Fields::entries);
        return parts.any(|(kind, source)| {
            !matches!(kind, "serviceAccountToken" | "downwardAPI" | "secret")
                && source["name"] != "kube-root-ca.crt"
        });
    }
    volume
        .entries()
        .any(|(kind, source)| !source.is_null() && !TRANSPARENT_VOLUMES.contains(&kind))
}
