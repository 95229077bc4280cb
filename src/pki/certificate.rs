//! A parsed certificate, reduced to what verification and reports need.

use std::collections::BTreeSet;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use aws_lc_rs::digest;
use jiff::{SignedDuration, Timestamp};
use x509_parser::prelude::{
    ASN1Time, FromDer, GeneralName, GeneralSubtree, ParsedExtension, SubjectPublicKeyInfo,
    X509Certificate, X509Version,
};
use x509_parser::public_key::PublicKey;

use super::pem;

/// An X.509 certificate. It is cheap to clone, and equal to another when their bytes are.
#[derive(Clone)]
pub struct Certificate(Arc<Parsed>);

/// The fields of a [`Certificate`], which dereferences to them.
#[derive(Default)]
pub struct Parsed {
    pub der: Vec<u8>,
    pub subject: String,
    pub issuer: String,
    pub common_name: String,
    pub dns_names: Vec<String>,
    pub ip_addresses: Vec<Vec<u8>>,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    pub is_ca: bool,
    fingerprint: String,
    pub(super) key_type: KeyType,
    has_both_usages: bool,
    pub(super) raw_subject: Vec<u8>,
    pub(super) raw_issuer: Vec<u8>,
    pub(super) public_key: Vec<u8>,
    pub(super) is_v3: bool,
    pub(super) max_path_length: Option<u32>,
    pub(super) forbids_signing: bool,
    pub(super) forbids_serving: bool,
    pub(super) permitted_names: Vec<String>,
    pub(super) excluded_names: Vec<String>,
    pub(super) has_unknown_critical_extension: bool,
}

/// The algorithm and size of a key.
#[derive(Default, PartialEq, Eq)]
pub(super) struct KeyType {
    algorithm: Vec<u8>,
    /// For an elliptic key, its curve.
    parameters: Vec<u8>,
    pub rsa_bits: Option<usize>,
}

impl Certificate {
    /// Parses exactly one certificate. As Go does, it refuses a negative serial number.
    pub fn from_der(der: &[u8]) -> Option<Self> {
        let (rest, x509) = X509Certificate::from_der(der).ok()?;
        let has_negative_serial = matches!(x509.raw_serial(), [0x80..=0xff, ..]);
        if !rest.is_empty() || has_negative_serial {
            return None;
        }
        let common_name = x509.subject().iter_common_name().next();
        let common_name = common_name.and_then(|name| name.as_str().ok());
        let mut parsed = Parsed {
            der: der.to_vec(),
            subject: x509.subject().to_string(),
            issuer: x509.issuer().to_string(),
            common_name: common_name.unwrap_or_default().to_owned(),
            not_before: timestamp(x509.validity().not_before),
            not_after: timestamp(x509.validity().not_after),
            fingerprint: sha256_hex(der),
            key_type: KeyType::of(x509.public_key()),
            raw_subject: x509.subject().as_raw().to_vec(),
            raw_issuer: x509.issuer().as_raw().to_vec(),
            public_key: x509.public_key().subject_public_key.data.to_vec(),
            is_v3: x509.version() == X509Version::V3,
            ..Parsed::default()
        };
        for extension in x509.extensions() {
            parsed.read_extension(extension.parsed_extension(), extension.critical);
        }
        Some(Self(Arc::new(parsed)))
    }

    /// The certificates that Go finds in PEM text.
    pub fn all_in(text: &[u8]) -> Vec<Self> {
        pem::blocks(text)
            .iter()
            .filter(|block| block.label == pem::CERTIFICATE)
            .filter_map(|block| Self::from_der(&block.der))
            .collect()
    }

    /// The certificates in PEM text, even if it is indented, escaped or on one line.
    pub fn salvage(text: &[u8]) -> Vec<Self> {
        pem::salvage(text)
            .iter()
            .filter(|block| block.label.ends_with(pem::CERTIFICATE))
            .filter_map(|block| Self::at_start_of(&block.der))
            .collect()
    }

    /// The certificate that `bytes` start with. OpenSSL's "trusted" form appends its own data.
    fn at_start_of(bytes: &[u8]) -> Option<Self> {
        let (rest, _) = X509Certificate::from_der(bytes).ok()?;
        Self::from_der(&bytes[..bytes.len() - rest.len()])
    }

    /// The SHA-256 of the certificate's bytes, in hex.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// The certificate as one PEM block.
    pub fn pem(&self) -> String {
        pem::encode(pem::CERTIFICATE, &self.der)
    }

    /// Whether one of its DNS names matches `host`. As in Go, the common name does not count.
    pub fn covers(&self, host: &str) -> bool {
        self.dns_names
            .iter()
            .any(|name| Self::name_covers(name, host))
    }

    /// Whether the DNS name `name` matches `host`. A wildcard stands for the whole first label.
    pub fn name_covers(name: &str, host: &str) -> bool {
        match (name.strip_prefix("*."), host.split_once('.')) {
            (Some(domain), Some((_, rest))) => domain.eq_ignore_ascii_case(rest),
            _ => name.eq_ignore_ascii_case(host),
        }
    }

    /// Whether the common name, DNS names and IP addresses are the same, in any order.
    pub fn has_same_names(&self, other: &Self) -> bool {
        self.common_name == other.common_name
            && as_set(&self.dns_names) == as_set(&other.dns_names)
            && as_set(&self.ip_addresses) == as_set(&other.ip_addresses)
    }

    /// Whether the two keys have one algorithm, and one size or curve.
    pub fn has_same_key_type(&self, other: &Self) -> bool {
        self.key_type == other.key_type
    }

    /// Whether its subject is also its issuer. The signature is not checked.
    pub fn is_self_issued(&self) -> bool {
        self.subject == self.issuer
    }

    /// Whether `now` is past its last valid second.
    pub fn is_expired(&self, now: Timestamp) -> bool {
        now > self.not_after
    }

    /// The length of its validity period.
    pub fn lifetime(&self) -> SignedDuration {
        self.not_after.duration_since(self.not_before)
    }

    /// The time until it expires; negative once it has.
    pub fn remaining(&self, now: Timestamp) -> SignedDuration {
        self.not_after.duration_since(now)
    }

    /// Whether it has both extended key usages, as all that Helm's `genCA` and its siblings make
    /// do.
    pub fn has_server_and_client_usage(&self) -> bool {
        self.has_both_usages
    }

    /// What a report shows of it, labelled with its `role` in the finding.
    pub fn facts(&self, role: &'static str) -> Facts {
        Facts {
            role,
            subject: self.subject.clone(),
            issuer: self.issuer.clone(),
            not_before: self.not_before.to_string(),
            not_after: self.not_after.to_string(),
            sha256: self.fingerprint.clone(),
        }
    }
}

impl Parsed {
    fn read_extension(&mut self, extension: &ParsedExtension, critical: bool) {
        match extension {
            ParsedExtension::BasicConstraints(constraints) => {
                self.is_ca = constraints.ca;
                self.max_path_length = constraints.path_len_constraint;
            }
            ParsedExtension::KeyUsage(usage) => {
                self.forbids_signing = usage.flags != 0 && !usage.key_cert_sign()
            }
            ParsedExtension::ExtendedKeyUsage(usage) => {
                self.forbids_serving = !usage.any && !usage.server_auth;
                self.has_both_usages = !self.forbids_serving && usage.client_auth;
            }
            ParsedExtension::SubjectAlternativeName(names) => {
                for name in &names.general_names {
                    match name {
                        GeneralName::DNSName(name) => self.dns_names.push((*name).to_owned()),
                        GeneralName::IPAddress(address) => self.ip_addresses.push(address.to_vec()),
                        _ => {}
                    }
                }
            }
            ParsedExtension::NameConstraints(constraints) => {
                self.permitted_names = dns_subtrees(constraints.permitted_subtrees.as_deref());
                self.excluded_names = dns_subtrees(constraints.excluded_subtrees.as_deref());
            }
            ParsedExtension::CertificatePolicies(_)
            | ParsedExtension::PolicyConstraints(_)
            | ParsedExtension::PolicyMappings(_)
            | ParsedExtension::InhibitAnyPolicy(_)
            | ParsedExtension::CRLDistributionPoints(_) => {}
            _ => self.has_unknown_critical_extension |= critical,
        }
    }
}

impl KeyType {
    fn of(key: &SubjectPublicKeyInfo) -> Self {
        let parameters = key.algorithm.parameters.as_ref();
        Self {
            algorithm: key.algorithm.algorithm.as_bytes().to_vec(),
            parameters: parameters.map_or(Vec::new(), |it| it.data.to_vec()),
            rsa_bits: match key.parsed() {
                Ok(PublicKey::RSA(rsa)) => Some(bit_length(rsa.modulus)),
                _ => None,
            },
        }
    }
}

fn bit_length(big_endian: &[u8]) -> usize {
    match big_endian.iter().position(|&byte| byte != 0) {
        Some(first) => (big_endian.len() - first) * 8 - big_endian[first].leading_zeros() as usize,
        None => 0,
    }
}

/// Converts a date. The year 9999, which means "never", is out of range and becomes the maximum.
fn timestamp(time: ASN1Time) -> Timestamp {
    Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX)
}

fn as_set<T: Ord>(items: &[T]) -> BTreeSet<&T> {
    items.iter().collect()
}

fn dns_subtrees(subtrees: Option<&[GeneralSubtree]>) -> Vec<String> {
    let mut names = Vec::new();
    for subtree in subtrees.unwrap_or_default() {
        if let GeneralName::DNSName(name) = subtree.base {
            names.push(name.to_owned());
        }
    }
    names
}

impl Deref for Certificate {
    type Target = Parsed;

    fn deref(&self) -> &Parsed {
        &self.0
    }
}

impl PartialEq for Certificate {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
    }
}

impl Eq for Certificate {}

impl Hash for Certificate {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.fingerprint.hash(state);
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Certificate({})", self.subject)
    }
}

/// What a report may say about a certificate.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Facts {
    pub role: &'static str,
    pub subject: String,
    pub issuer: String,
    pub not_before: String,
    pub not_after: String,
    pub sha256: String,
}

/// The SHA-256 of `bytes`, in lower-case hex.
pub fn sha256_hex(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let mut hex = String::with_capacity(2 * digest::SHA256_OUTPUT_LEN);
    for byte in digest::digest(&digest::SHA256, bytes).as_ref() {
        hex.push(DIGITS[usize::from(byte >> 4)].into());
        hex.push(DIGITS[usize::from(byte & 0xf)].into());
    }
    hex
}
