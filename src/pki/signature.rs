//! Checks one signature, with the algorithms that Go accepts.

use aws_lc_rs::signature::{self as aws, UnparsedPublicKey, VerificationAlgorithm};
use x509_parser::prelude::{FromDer, X509Certificate};

use super::Certificate;

#[derive(Debug, PartialEq, Eq)]
pub enum Signature {
    Good,
    /// Made with SHA-1 or MD5, which Go refuses without looking further.
    Insecure,
    Bad,
}

pub fn check(child: &Certificate, parent: &Certificate) -> Signature {
    let Ok((_, x509)) = X509Certificate::from_der(&child.der) else {
        return Signature::Bad;
    };
    // The key decides among the candidates: only one curve or size can load it.
    let candidates: &[&'static dyn VerificationAlgorithm] =
        match x509.signature_algorithm.algorithm.to_id_string().as_str() {
            "1.2.840.113549.1.1.4"
            | "1.2.840.113549.1.1.5"
            | "1.2.840.10045.4.1"
            | "1.3.14.3.2.29" => {
                return Signature::Insecure;
            }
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
        };
    let verifies = |&algorithm: &&'static dyn VerificationAlgorithm| {
        UnparsedPublicKey::new(algorithm, &parent.public_key)
            .verify(x509.tbs_certificate.as_ref(), &x509.signature_value.data)
            .is_ok()
    };
    if candidates.iter().any(verifies) {
        Signature::Good
    } else {
        Signature::Bad
    }
}
