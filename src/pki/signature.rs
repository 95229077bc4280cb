//! Checks one signature, with the algorithms that Go accepts.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use aws_lc_rs::signature::{self as aws, UnparsedPublicKey, VerificationAlgorithm};
use x509_parser::prelude::{FromDer, X509Certificate};

use super::Certificate;

/// A few megabytes. When there are more, all are forgotten.
const MOST_REMEMBERED: usize = 16_384;

/// Results by the fingerprints of child and parent.
type Results = HashMap<[String; 2], Signature>;

/// The result of checking a certificate's signature against one key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signature {
    Good,
    /// Made with SHA-1 or MD5, which Go refuses without looking further.
    Insecure,
    Bad,
}

/// Whether `parent`'s key signed `child`.
///
/// Results are remembered, because every webhook, rule and pass asks about the same few pairs.
pub fn check(child: &Certificate, parent: &Certificate) -> Signature {
    let pair = [child.fingerprint(), parent.fingerprint()].map(str::to_owned);
    if let Some(&known) = remembered().get(&pair) {
        return known;
    }
    let result = check_uncached(child, parent);
    let mut results = remembered();
    if results.len() >= MOST_REMEMBERED {
        results.clear();
    }
    results.insert(pair, result);
    result
}

fn remembered() -> MutexGuard<'static, Results> {
    static RESULTS: LazyLock<Mutex<Results>> = LazyLock::new(Mutex::default);
    RESULTS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn check_uncached(child: &Certificate, parent: &Certificate) -> Signature {
    let Ok((_, x509)) = X509Certificate::from_der(&child.der) else {
        return Signature::Bad;
    };
    let oid = x509.signature_algorithm.algorithm.to_id_string();
    if uses_md5_or_sha1(&oid) {
        return Signature::Insecure;
    }
    let (signed, signature) = (x509.tbs_certificate.as_ref(), &x509.signature_value.data);
    for &algorithm in candidates(&oid) {
        let key = UnparsedPublicKey::new(algorithm, &parent.public_key);
        if key.verify(signed, signature).is_ok() {
            return Signature::Good;
        }
    }
    Signature::Bad
}

fn uses_md5_or_sha1(oid: &str) -> bool {
    matches!(
        oid,
        "1.2.840.113549.1.1.4" | "1.2.840.113549.1.1.5" | "1.2.840.10045.4.1" | "1.3.14.3.2.29"
    )
}

/// The algorithms that a signature OID may stand for, by the key's curve or size.
fn candidates(oid: &str) -> &'static [&'static dyn VerificationAlgorithm] {
    match oid {
        "1.2.840.113549.1.1.10" => &[
            &aws::RSA_PSS_2048_8192_SHA256,
            &aws::RSA_PSS_2048_8192_SHA384,
            &aws::RSA_PSS_2048_8192_SHA512,
        ],
        "1.2.840.113549.1.1.11" => &[&aws::RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY],
        "1.2.840.113549.1.1.12" => &[&aws::RSA_PKCS1_2048_8192_SHA384],
        "1.2.840.113549.1.1.13" => &[&aws::RSA_PKCS1_1024_8192_SHA512_FOR_LEGACY_USE_ONLY],
        "1.2.840.10045.4.3.2" => &[
            &aws::ECDSA_P256_SHA256_ASN1,
            &aws::ECDSA_P384_SHA256_ASN1,
            &aws::ECDSA_P521_SHA256_ASN1,
        ],
        "1.2.840.10045.4.3.3" => &[
            &aws::ECDSA_P256_SHA384_ASN1,
            &aws::ECDSA_P384_SHA384_ASN1,
            &aws::ECDSA_P521_SHA384_ASN1,
        ],
        "1.2.840.10045.4.3.4" => &[
            &aws::ECDSA_P256_SHA512_ASN1,
            &aws::ECDSA_P384_SHA512_ASN1,
            &aws::ECDSA_P521_SHA512_ASN1,
        ],
        "1.3.101.112" => &[&aws::ED25519],
        _ => &[],
    }
}
