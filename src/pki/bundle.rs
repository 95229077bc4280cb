//! What a base64 bundle field holds.

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};

use super::{Certificate, PrivateKey, pem};

const GO_CONFIG: GeneralPurposeConfig =
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
const GO: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, GO_CONFIG);
const FORGIVING: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GO_CONFIG.with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// No certificate is this short, so such text stands in for one.
const LONGEST_PLACEHOLDER: usize = 100;

const PLACEHOLDER_WORDS: [&str; 7] = [
    "placeholder",
    "change",
    "replace",
    "todo",
    "dummy",
    "inject",
    "bundle",
];
const MOST_BASE64_LAYERS: usize = 4;

/// Base64 as Go decodes it: line breaks are skipped, spaces are not.
pub fn decode_base64(text: &[u8]) -> Option<Vec<u8>> {
    if memchr::memchr2(b'\r', b'\n', text).is_none() {
        return GO.decode(text).ok();
    }
    let mut compact = text.to_vec();
    compact.retain(|byte| !b"\r\n".contains(byte));
    GO.decode(compact).ok()
}

/// Standard base64 with padding, on one line.
pub fn encode_base64(bytes: &[u8]) -> String {
    GO.encode(bytes)
}

/// What a `caBundle` field holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BundleState {
    Absent,
    Empty,
    Placeholder,
    Invalid(Defect),
    Pem,
}

/// What is wrong with an invalid bundle.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Defect {
    NotBase64,
    RawPem,
    Base64Twice,
    Der,
    MalformedPem,
    NoCertificate,
    PrivateKey,
}

impl BundleState {
    /// The state as reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Absent => "absent",
            Self::Empty => "empty",
            Self::Placeholder => "placeholder",
            Self::Invalid(_) => "invalid",
            Self::Pem => "pem",
        }
    }
}

/// A decoded `caBundle` field.
#[derive(Debug, Clone)]
pub struct Bundle {
    pub state: BundleState,
    /// What the API server would trust.
    pub certificates: Vec<Certificate>,
    /// What the author meant: the same, or what can be recovered from a bad encoding.
    pub intended: Vec<Certificate>,
}

impl Bundle {
    /// A bundle in `state` that holds no certificate.
    pub fn without_certificates(state: BundleState) -> Self {
        Self {
            state,
            certificates: Vec::new(),
            intended: Vec::new(),
        }
    }

    /// Decodes a field as the API server would, and diagnoses it if that gives no certificate.
    pub fn decode(field: &str) -> Self {
        let decoded = decode_base64(field.as_bytes());
        let bytes = decoded.as_deref().unwrap_or_default();
        let certificates = Certificate::all_in(bytes);
        if !certificates.is_empty() {
            let state = if pem::mentions_private_key(bytes) {
                BundleState::Invalid(Defect::PrivateKey)
            } else {
                BundleState::Pem
            };
            return Self {
                state,
                intended: certificates.clone(),
                certificates,
            };
        }
        if decoded.as_ref().is_some_and(Vec::is_empty) {
            return Self::without_certificates(BundleState::Empty);
        }
        if is_placeholder(field.trim(), decoded.as_deref()) {
            return Self::without_certificates(BundleState::Placeholder);
        }
        let (defect, intended) = diagnose(field, decoded.is_some());
        Self {
            state: BundleState::Invalid(defect),
            certificates,
            intended,
        }
    }

    /// The field's text for these certificates.
    pub fn encode<'a>(certificates: impl IntoIterator<Item = &'a Certificate>) -> String {
        let text: String = certificates.into_iter().map(Certificate::pem).collect();
        encode_base64(text.as_bytes())
    }

    /// Whether the API server would store the field, which it does only if it is base64.
    pub fn is_storable(field: &str) -> bool {
        decode_base64(field.as_bytes()).is_some()
    }
}

fn is_placeholder(field: &str, decoded: Option<&[u8]>) -> bool {
    if field.len() > LONGEST_PLACEHOLDER {
        return false;
    }
    let lower = field.to_ascii_lowercase();
    let is_variable = field.starts_with(['$', '<', '%', '{', '@', '_', '(', '[']);
    let is_constant = field
        .bytes()
        .all(|byte| byte.is_ascii_uppercase() || b"_-.".contains(&byte));
    let is_word = PLACEHOLDER_WORDS.iter().any(|word| lower.contains(word));
    is_variable || is_constant || is_word || decoded.is_some_and(is_plain_text)
}

fn is_plain_text(bytes: &[u8]) -> bool {
    let is_printable = bytes
        .iter()
        .all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    is_printable && !bytes.starts_with(b"-----")
}

/// Peels layers of base64 until certificates show.
fn diagnose(field: &str, is_base64: bool) -> (Defect, Vec<Certificate>) {
    let mut layer = field.as_bytes().to_vec();
    for depth in 0..MOST_BASE64_LAYERS {
        let from_pem = Certificate::salvage(&layer);
        if pem::mentions_private_key(&layer) || PrivateKey::from_der(&layer).is_some() {
            return (Defect::PrivateKey, from_pem);
        }
        if let Some(certificate) = Certificate::from_der(&layer) {
            return (defect_at(depth, is_base64, Defect::Der), vec![certificate]);
        }
        if !from_pem.is_empty() {
            return (defect_at(depth, is_base64, Defect::MalformedPem), from_pem);
        }
        layer.retain(|byte| !byte.is_ascii_whitespace());
        let Ok(inner) = FORGIVING.decode(&layer) else {
            break;
        };
        layer = inner;
    }
    if is_base64 {
        (Defect::NoCertificate, Vec::new())
    } else {
        (Defect::NotBase64, Vec::new())
    }
}

/// The defect of certificates found under `depth` layers of base64. One layer is correct, so then
/// the defect is that of the content.
fn defect_at(depth: usize, is_base64: bool, of_content: Defect) -> Defect {
    match depth {
        0 => Defect::RawPem,
        _ if !is_base64 => Defect::NotBase64,
        1 => of_content,
        _ => Defect::Base64Twice,
    }
}
