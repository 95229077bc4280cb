//! The certificates and keys in a Secret. Key names vary, so every value is tried.

use std::cell::OnceCell;

use crate::manifest::{FieldPath, Fields, Object};
use crate::pki::{Certificate, PrivateKey, decode_base64, pem};

/// A Secret, with its values decoded.
pub struct TlsSecret<'a> {
    pub object: &'a Object,
    pub entries: Vec<Entry<'a>>,
}

/// One key of a Secret.
pub struct Entry<'a> {
    pub key: &'a str,
    /// Under `data` or `stringData`.
    pub path: FieldPath,
    pub certificates: Vec<Certificate>,
    bytes: Vec<u8>,
    private_keys: OnceCell<Vec<PrivateKey>>,
}

impl<'a> TlsSecret<'a> {
    /// Decodes `data` and `stringData`, of which the latter wins.
    pub fn read(object: &'a Object) -> Self {
        let mut entries = Vec::new();
        for section in ["data", "stringData"] {
            for (key, value) in object.value[section].entries() {
                let text = value.text().as_bytes();
                let bytes = match section {
                    "data" if object.value["stringData"].get(key).is_some() => continue,
                    "data" => decode_base64(text).unwrap_or_else(|| text.to_vec()),
                    _ => text.to_vec(),
                };
                let certificates = Certificate::all_in(&bytes);
                entries.push(Entry {
                    key,
                    path: FieldPath::of(section).key(key),
                    certificates,
                    bytes,
                    private_keys: OnceCell::new(),
                });
            }
        }
        Self { object, entries }
    }

    /// The entry under `key`.
    pub fn entry(&self, key: &str) -> Option<&Entry<'a>> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    /// The decoded value under `key`.
    pub fn bytes_of(&self, key: &str) -> Option<&[u8]> {
        Some(&self.entry(key)?.bytes)
    }

    /// The certificates under all keys.
    pub fn certificates(&self) -> impl Iterator<Item = &Certificate> {
        self.entries.iter().flat_map(|entry| &entry.certificates)
    }

    /// The private keys under all keys, each with its entry.
    pub fn private_keys(&self) -> impl Iterator<Item = (&Entry<'a>, &PrivateKey)> {
        self.entries
            .iter()
            .flat_map(|entry| entry.private_keys().iter().map(move |key| (entry, key)))
    }

    /// The private key of `certificate`, with its entry.
    pub fn key_of(&self, certificate: &Certificate) -> Option<(&Entry<'a>, &PrivateKey)> {
        self.private_keys()
            .find(|(_, key)| key.belongs_to(certificate))
    }

    /// Whether `certificate` lacks its key, while the Secret holds one that fits nothing, or another
    /// in the place of its own.
    pub fn has_wrong_key_for(&self, certificate: &Certificate) -> bool {
        let is_displaced = self
            .entry("tls.crt")
            .is_some_and(|it| it.certificates.first() == Some(certificate))
            && self
                .entry("tls.key")
                .is_some_and(|it| it.private_keys().iter().any(PrivateKey::is_readable));
        !self.private_keys().any(|(_, key)| key.names(certificate))
            && self.key_of(certificate).is_none()
            && (is_displaced || self.private_keys().any(|(_, key)| self.fits_nothing(key)))
    }

    fn fits_nothing(&self, key: &PrivateKey) -> bool {
        key.is_readable()
            && !self
                .certificates()
                .any(|certificate| key.belongs_to(certificate))
    }
}

impl Entry<'_> {
    /// Whether it holds nothing but white space.
    pub fn is_empty(&self) -> bool {
        self.bytes.trim_ascii().is_empty()
    }

    /// Whether it holds a certificate or a private key.
    pub fn holds_pem(&self) -> bool {
        !self.certificates.is_empty() || pem::mentions_private_key(&self.bytes)
    }

    /// The private keys that it holds.
    pub fn private_keys(&self) -> &[PrivateKey] {
        self.private_keys
            .get_or_init(|| PrivateKey::all_in(&self.bytes))
    }
}
