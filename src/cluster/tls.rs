//! Client TLS settings, which accept the certificates that Go accepts and rustls alone does not.

use std::sync::{Arc, LazyLock, OnceLock};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_parser::parse_x509_certificate;

use super::credentials::{Identity, authority_of};
use super::kubeconfig::Cluster;
use crate::pki::{self, Certificate};

static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| default_provider().into());

/// TLS settings that check the server with `verifier`, and log in with `identity` if given.
pub fn config(verifier: Arc<Verifier>, identity: Option<&Identity>) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(verifier);
    Ok(match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(load(identity)?)),
        None => builder.with_no_client_auth(),
    })
}

/// Loads a client certificate. rustls's own loader refuses X.509 v1, which OpenSSL long made.
fn load(identity: &Identity) -> Result<SingleCertAndKey> {
    let chain = Certificate::salvage(&identity.certificate);
    ensure!(!chain.is_empty(), "the client certificate is not PEM");
    // The parser's error can quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(&identity.key)
        .ok()
        .context("the client key is not an unencrypted PEM key")?;
    let key = PROVIDER
        .key_provider
        .load_private_key(key)
        .context("cannot use the client key")?;
    Ok(CertifiedKey::new(chain.iter().map(der_of).collect(), key).into())
}

fn der_of(certificate: &Certificate) -> CertificateDer<'static> {
    certificate.der.clone().into()
}

/// Which server certificates a connection accepts.
#[derive(Debug)]
pub enum Verifier {
    /// Accepts any chain, and records the first: `None` if it is malformed.
    Anyone(OnceLock<Option<Vec<Certificate>>>),
    Nobody,
    System(rustls_platform_verifier::Verifier),
    Roots(Arc<WebPkiServerVerifier>, Vec<Certificate>),
}

impl Verifier {
    /// The verifier that a kubeconfig's cluster entry asks for.
    pub fn of(cluster: &Cluster) -> Result<Self> {
        if cluster.insecure_skip_tls_verify {
            return Ok(Self::Anyone(OnceLock::new()));
        }
        let pem = authority_of(cluster)?;
        if pem.is_empty() {
            let system = rustls_platform_verifier::Verifier::new(PROVIDER.clone());
            // Without any CA on the system, plain HTTP must still work.
            return Ok(system.map_or(Self::Nobody, Self::System));
        }
        let roots = Certificate::salvage(&pem);
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().map(der_of));
        let verifier = WebPkiServerVerifier::builder_with_provider(store.into(), PROVIDER.clone())
            .build()
            .ok()
            .context("the certificate-authority holds no certificate")?;
        Ok(Self::Roots(verifier, roots))
    }

    /// What [`Self::Anyone`] has recorded, once a server has shown its certificate.
    pub fn recorded_chain(&self) -> Option<&Option<Vec<Certificate>>> {
        match self {
            Self::Anyone(recorded) => recorded.get(),
            _ => None,
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self {
            Self::Anyone(recorded) => {
                let chain = [leaf].into_iter().chain(intermediates);
                recorded.get_or_init(|| chain.map(|der| Certificate::from_der(der)).collect());
                Ok(ServerCertVerified::assertion())
            }
            Self::Nobody => Err(rustls::CertificateError::UnknownIssuer.into()),
            Self::System(system) => system.verify_server_cert(leaf, intermediates, name, ocsp, now),
            Self::Roots(webpki, roots) => {
                match webpki.verify_server_cert(leaf, intermediates, name, ocsp, now) {
                    Err(_) if only_go_accepts(leaf, intermediates, name, roots) => {
                        Ok(ServerCertVerified::assertion())
                    }
                    verdict => verdict,
                }
            }
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if matches!(self, Self::Anyone(_)) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        let algorithms = &PROVIDER.signature_verification_algorithms;
        verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if matches!(self, Self::Anyone(_)) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        let algorithms = &PROVIDER.signature_verification_algorithms;
        verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        algorithms.supported_schemes()
    }
}

/// Whether the server's certificate is sound, but is itself one of the roots or is marked as a CA.
fn only_go_accepts(
    leaf: &CertificateDer<'_>,
    intermediates: &[CertificateDer<'_>],
    name: &ServerName<'_>,
    roots: &[Certificate],
) -> bool {
    let Some(leaf) = Certificate::from_der(leaf) else {
        return false;
    };
    if !(leaf.is_ca || roots.contains(&leaf)) || !leaf.covers(&name.to_str()) {
        return false;
    }
    let mut served = vec![leaf];
    for der in intermediates {
        served.extend(Certificate::from_der(der));
    }
    let Ok(path) = pki::verify(&served, roots, Timestamp::now()) else {
        return false;
    };
    path.windows(2).all(|link| is_signed_by(&link[0], &link[1]))
}

/// Whether `parent` signed `child`, checked again so that no connection rests on `pki` alone.
fn is_signed_by(child: &Certificate, parent: &Certificate) -> bool {
    let (Ok((_, child)), Ok((_, parent))) = (
        parse_x509_certificate(&child.der),
        parse_x509_certificate(&parent.der),
    ) else {
        return false;
    };
    child.verify_signature(Some(parent.public_key())).is_ok()
}
