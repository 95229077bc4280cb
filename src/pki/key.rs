//! Private keys, only ever compared with certificates or used to sign.

use std::sync::OnceLock;

use memchr::memmem;
use rcgen::{KeyPair, PublicKeyData};

use super::{Certificate, pem};

/// A private key. It has no `Debug` or `Display`, so that no message can show it.
#[derive(Clone)]
pub struct PrivateKey {
    block: pem::Block,
    /// Loading an RSA key is slow, and seldom needed.
    public_key: OnceLock<Option<Vec<u8>>>,
}

impl PrivateKey {
    /// Every PKCS#1, SEC1 and PKCS#8 key in PEM text.
    pub fn all_in(text: &[u8]) -> Vec<Self> {
        pem::salvage(text)
            .into_iter()
            .filter(pem::Block::is_private_key)
            .map(Self::new)
            .collect()
    }

    /// The key in `der`, if it can be loaded.
    pub(super) fn from_der(der: &[u8]) -> Option<Self> {
        let key = Self::new(pem::Block {
            label: "PRIVATE KEY".into(),
            der: der.to_vec(),
        });
        key.is_readable().then_some(key)
    }

    fn new(block: pem::Block) -> Self {
        Self {
            block,
            public_key: OnceLock::new(),
        }
    }

    /// `None` for a key that the backend cannot load, such as RSA-1024 or an encrypted one.
    fn public_key(&self) -> Option<&Vec<u8>> {
        let load = || Some(self.key_pair().ok()?.der_bytes().to_vec());
        self.public_key.get_or_init(load).as_ref()
    }

    /// Whether the key can be loaded: it is not encrypted, and is of a supported kind.
    pub fn is_readable(&self) -> bool {
        self.public_key().is_some()
    }

    /// Whether this is the private half of the certificate's public key.
    pub fn belongs_to(&self, certificate: &Certificate) -> bool {
        self.public_key() == Some(&certificate.public_key)
    }

    /// Whether its bytes contain the certificate's public key, as in most formats. This is faster
    /// than [`Self::belongs_to`], but does not prove that the key is valid.
    pub fn names(&self, certificate: &Certificate) -> bool {
        const RSA_HEADER: usize = 4;
        let public_key = certificate.public_key.get(RSA_HEADER..).unwrap_or_default();
        !public_key.is_empty() && memmem::find(&self.block.der, public_key).is_some()
    }

    /// The key as one PEM block, under its original label.
    pub fn pem(&self) -> String {
        pem::encode(&self.block.label, &self.block.der)
    }

    /// Loads the key, for signing.
    pub(super) fn key_pair(&self) -> Result<KeyPair, rcgen::Error> {
        KeyPair::try_from(self.block.der.as_slice())
    }
}
