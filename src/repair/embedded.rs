//! Finds certificates and keys wherever a chart has put them: in a Secret, a variable or a file.

use crate::manifest::{FieldPath, Object};
use crate::pki::{Certificate, PrivateKey, decode_base64};

/// A kubeconfig in a Secret holds base64 inside base64; nothing goes deeper.
pub(super) const MAX_ENCODINGS: usize = 2;
/// No PEM block is shorter.
const SHORTEST_PEM: usize = 100;
/// How base64 spells the start of `-----BEGIN`.
const ENCODED_BEGIN: &str = "LS0tLS1CRUdJT";

/// The PEM blocks in one text, at any depth of encoding.
#[derive(Default)]
pub struct Embedded {
    pub certificates: Vec<Certificate>,
    pub keys: Vec<PrivateKey>,
}

/// A field that holds PEM.
pub struct Holder<'a> {
    pub object: &'a Object,
    pub path: FieldPath,
    pub found: Embedded,
}

impl Embedded {
    /// Finds the PEM blocks in `text`, also under base64.
    pub fn in_text(text: &str) -> Self {
        let mut found = Self::default();
        found.search(text, MAX_ENCODINGS);
        found
    }

    /// Whether `certificate` or its key is among the blocks.
    pub fn holds(&self, certificate: &Certificate) -> bool {
        self.certificates.contains(certificate)
            || self.keys.iter().any(|key| key.belongs_to(certificate))
    }

    fn search(&mut self, text: &str, encodings: usize) {
        if text.len() < SHORTEST_PEM {
            return;
        }
        if text.contains("-----BEGIN ") {
            self.certificates
                .extend(Certificate::salvage(text.as_bytes()));
            self.keys.extend(PrivateKey::all_in(text.as_bytes()));
        }
        if encodings == 0 {
            return;
        }
        if let Some(inner) = decode_text(text) {
            return self.search(&inner, encodings - 1);
        }
        let words =
            text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"+/=".contains(letter));
        for inner in words.filter_map(|word| decode_text(&word[word.find(ENCODED_BEGIN)?..])) {
            self.search(&inner, encodings - 1);
        }
    }
}

/// The text that `text` encodes, if it is base64 of UTF-8.
pub fn decode_text(text: &str) -> Option<String> {
    String::from_utf8(decode_base64(text.as_bytes())?).ok()
}

/// The fields of `object` that hold a certificate or a private key.
pub fn holders_in(object: &Object) -> Vec<Holder<'_>> {
    let mut holders = Vec::new();
    FieldPath::for_each_scalar(&object.value, &mut |path, value| {
        let found = Embedded::in_text(value.as_str().unwrap_or_default());
        if !found.certificates.is_empty() || !found.keys.is_empty() {
            holders.push(Holder {
                object,
                path: path.clone(),
                found,
            });
        }
    });
    holders
}
