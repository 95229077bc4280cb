//! Private keys, only ever compared with certificates or used to sign.

use rcgen::{KeyPair, PublicKeyData};

use super::{Certificate, pem};

/// Has no `Debug` or `Display`, so that no message can show it.
#[derive(Clone)]
pub struct PrivateKey {
    block: pem::Block,
    /// `None` for a key that the backend cannot load, such as RSA-1024 or an encrypted one.
    public_key: Option<Vec<u8>>,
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

    pub(super) fn from_der(der: &[u8]) -> Option<Self> {
        let key = Self::new(pem::Block {
            label: "PRIVATE KEY".into(),
            der: der.to_vec(),
        });
        key.is_readable().then_some(key)
    }

    fn new(block: pem::Block) -> Self {
        let public_key = KeyPair::try_from(block.der.as_slice())
            .ok()
            .map(|pair| pair.der_bytes().to_vec());
        Self { block, public_key }
    }

    pub fn is_readable(&self) -> bool {
        self.public_key.is_some()
    }

    pub fn belongs_to(&self, certificate: &Certificate) -> bool {
        self.public_key.as_ref() == Some(&certificate.public_key)
    }

    pub fn pem(&self) -> String {
        pem::encode(&self.block.label, &self.block.der)
    }

    pub(super) fn key_pair(&self) -> Result<KeyPair, rcgen::Error> {
        KeyPair::try_from(self.block.der.as_slice())
    }
}
