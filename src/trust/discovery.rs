//! Finds the Secrets of a live backend that mounts none, but reads them through the API.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Address, Backend, Serving, TlsSecret, Workload, looks_like_tls};
use crate::cluster::Seen;
use crate::manifest::Object;

/// Bounds what one backend may read, however many certificates its namespace holds.
const MOST_GUESSES: usize = 6;

impl<'a> Backend<'a> {
    /// The certificate Secrets that flags or variables name, as in `--tls-secret-name=NAME`.
    pub fn named_secrets(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for setting in self.workloads.iter().flat_map(Workload::settings) {
            if let Some((option, value)) = setting.split_once('=')
                && takes_a_secret(option)
                && is_object_name(value)
                && (looks_like_tls(value) || looks_like_tls(option))
            {
                names.insert(value.to_owned());
            }
        }
        names
    }

    /// The named Secrets, else those whose names resemble the Service's or the workload's.
    pub fn nearby_secrets(&self) -> &[Rc<TlsSecret<'a>>] {
        self.nearby.get_or_init(|| self.read_nearby_secrets())
    }

    fn read_nearby_secrets(&self) -> Vec<Rc<TlsSecret<'a>>> {
        let mut secrets = Vec::new();
        if self.context.checks_live_objects()
            && let Address::Service {
                namespace, name, ..
            } = self.address
        {
            let mut names = Vec::from_iter(self.named_secrets());
            if names.is_empty() {
                names = self.guessed_secrets(namespace, name);
            }
            for name in names {
                if let Some(secret) = self.secret_called(&name).found() {
                    secrets.push(Rc::new(TlsSecret::read(secret)));
                }
            }
        }
        secrets
    }

    /// The likeliest first.
    fn guessed_secrets(&self, namespace: &str, service: &str) -> Vec<String> {
        let Some(listed) = self.context.cluster.secret_names(namespace).found() else {
            return Vec::new();
        };
        let workload = self.workloads.first().map_or("", |it| it.object.name());
        let owner = format!("{service}-{workload}");
        let mut ranked = Vec::new();
        for name in listed.objects().map(Object::name) {
            let score = resemblance(name, &owner);
            if score > 0 && looks_like_tls(name) {
                ranked.push((Reverse(score), name));
            }
        }
        ranked.sort();
        ranked.truncate(MOST_GUESSES);
        ranked.into_iter().map(|(_, name)| name.into()).collect()
    }

    /// A Secret for certificates that the backend names or mounts, and that does not exist.
    pub fn missing_named_secret(&self) -> Option<String> {
        let mut names = Vec::from_iter(self.named_secrets());
        for mount in self.mounts.iter().filter(|mount| mount.looks_like_tls()) {
            names.push(mount.secret.to_owned());
        }
        let mut names = names.into_iter();
        names.find(|name| self.secret_called(name).is_absent())
    }

    /// A nearby certificate made for this backend's name.
    pub(super) fn discovered(&self) -> Option<Serving<'a>> {
        self.nearby_secrets()
            .iter()
            .flat_map(Serving::candidates)
            .find(|candidate| candidate.leaf().covers(&self.host))
    }

    fn secret_called(&self, name: &str) -> Seen<&'a Object> {
        self.context.cluster.get("Secret", self.namespace(), name)
    }
}

/// Whether a flag or variable, such as `--tls-secret-name`, names a Secret.
pub fn takes_a_secret(option: &str) -> bool {
    let option = option.to_ascii_lowercase();
    option.ends_with("secret") || option.contains("secret") && option.ends_with("name")
}

/// Whether `value` could be the name of an object.
pub fn is_object_name(value: &str) -> bool {
    let mut bytes = value.bytes();
    !value.is_empty() && bytes.all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
}

fn resemblance(secret: &str, owner: &str) -> usize {
    let shared = words(secret).filter(|&word| words(owner).any(|other| other == word));
    2 * shared.count() + usize::from(words(secret).any(|word| word == "webhook"))
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(['-', '.'])
}
