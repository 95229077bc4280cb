//! Finds the Secrets of a live backend that mounts none, but reads them through the API.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Address, Backend, Serving, TlsSecret, Workload, looks_like_tls};
use crate::manifest::Inventory;

/// Bounds what one backend may read, however many certificates its namespace holds.
const MOST_GUESSES: usize = 6;

impl<'a> Backend<'a> {
    /// The certificate Secrets that flags or variables name, as in `--tls-secret-name=NAME`.
    pub(super) fn named_secrets(&self) -> BTreeSet<String> {
        let named = |setting: String| {
            let (option, value) = setting.split_once('=')?;
            let is_name = !value.is_empty()
                && value.bytes().all(|byte| {
                    byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte)
                });
            let lower = option.to_ascii_lowercase();
            let names_secret =
                lower.ends_with("secret") || lower.contains("secret") && lower.ends_with("name");
            (is_name && names_secret && (looks_like_tls(value) || looks_like_tls(option)))
                .then(|| value.to_owned())
        };
        self.workloads
            .iter()
            .flat_map(Workload::settings)
            .filter_map(named)
            .collect()
    }

    /// The named Secrets, else those whose names resemble the Service's or the workload's.
    pub fn nearby_secrets(&self) -> &[Rc<TlsSecret<'a>>] {
        self.nearby.get_or_init(|| {
            let (
                true,
                Address::Service {
                    namespace, name, ..
                },
            ) = (self.context.checks_live_objects(), self.address)
            else {
                return Vec::new();
            };
            let mut names: Vec<String> = self.named_secrets().into_iter().collect();
            if names.is_empty() {
                let listed = self
                    .context
                    .cluster
                    .secret_names(namespace)
                    .found()
                    .into_iter()
                    .flat_map(Inventory::objects);
                let owner = format!(
                    "{name}-{}",
                    self.workloads
                        .first()
                        .map_or("", |workload| workload.object.name())
                );
                let mut ranked: Vec<_> = listed
                    .map(|secret| (resemblance(secret.name(), &owner), secret.name()))
                    .collect();
                ranked.retain(|&(shared_words, secret)| shared_words > 0 && looks_like_tls(secret));
                ranked.sort_by_key(|&(shared_words, secret)| {
                    (std::cmp::Reverse(shared_words), secret)
                });
                names.extend(
                    ranked
                        .into_iter()
                        .take(MOST_GUESSES)
                        .map(|(_, secret)| secret.to_owned()),
                );
            }
            let read = |name: &String| {
                self.context
                    .cluster
                    .get("Secret", Some(namespace), name)
                    .found()
                    .map(TlsSecret::read)
            };
            names.iter().filter_map(read).map(Rc::new).collect()
        })
    }

    /// A Secret for certificates that the backend names, or mounts as optional, and that does not exist.
    pub fn missing_named_secret(&self) -> Option<String> {
        let mounted = self
            .mounts
            .iter()
            .filter(|mount| mount.looks_like_tls())
            .map(|mount| mount.secret.to_owned());
        self.named_secrets()
            .into_iter()
            .chain(mounted)
            .find(|name| {
                self.context
                    .cluster
                    .get("Secret", self.namespace(), name)
                    .is_absent()
            })
    }

    /// A nearby certificate made for this backend's name.
    pub(super) fn discovered(&self) -> Option<Serving<'a>> {
        self.nearby_secrets()
            .iter()
            .flat_map(Serving::candidates)
            .find(|candidate| candidate.leaf().covers(&self.host))
    }
}

fn resemblance(secret: &str, owner: &str) -> usize {
    let words = |name| str::split(name, ['-', '.']);
    let shared = words(secret)
        .filter(|&word| words(owner).any(|other| other == word))
        .count();
    2 * shared + usize::from(words(secret).any(|word| word == "webhook"))
}
