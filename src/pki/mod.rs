//! Bundles, chain verification and issuing, by the rules of Go's `crypto/x509`,
//! which the API server uses. This module knows nothing of Kubernetes.

mod bundle;
mod certificate;
mod issue;
mod key;
pub mod pem;
mod signature;
mod successor;
#[cfg(test)]
mod tests;
mod verify;

pub use bundle::{Bundle, BundleState, Defect, decode_base64, encode_base64};
pub use certificate::{Certificate, Facts, sha256_hex};
pub use issue::{Issued, Issuer};
pub use key::PrivateKey;
pub use successor::successors;
pub use verify::{Refusal, signer_of, verify};
