//! TLS to the API server, with the certificates that Go accepts and rustls alone does not.

use std::sync::Arc;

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

pub fn config(cluster: &Cluster, identity: Option<&Identity>) -> Result<ClientConfig> {
    let provider = Arc::new(default_provider());
    let verifier = Verifier {
        trust: Trust::of(cluster, &provider)?,
        provider: provider.clone(),
    };
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    Ok(match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(load(identity, &provider)?)),
        None => builder.with_no_client_auth(),
    })
}

/// rustls's own loader refuses an X.509 v1 certificate, which `openssl x509 -req` long made.
fn load(identity: &Identity, provider: &CryptoProvider) -> Result<SingleCertAndKey> {
    let chain: Vec<_> = Certificate::salvage(&identity.certificate)
        .iter()
        .map(der_of)
        .collect();
    ensure!(!chain.is_empty(), "the client certificate is not PEM");
    // The parser's error can quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(&identity.key)
        .ok()
        .context("the client key is not an unencrypted PEM key")?;
    let key = provider
        .key_provider
        .load_private_key(key)
        .context("cannot use the client key")?;
    Ok(CertifiedKey::new(chain, key).into())
}

fn der_of(certificate: &Certificate) -> CertificateDer<'static> {
    certificate.der.clone().into()
}

#[derive(Debug)]
enum Trust {
    Anyone,
    Nobody,
    System(rustls_platform_verifier::Verifier),
    Roots(Arc<WebPkiServerVerifier>, Vec<Certificate>),
}

impl Trust {
    fn of(cluster: &Cluster, provider: &Arc<CryptoProvider>) -> Result<Self> {
        if cluster.insecure_skip_tls_verify {
            return Ok(Self::Anyone);
        }
        let pem = authority_of(cluster)?;
        if pem.is_empty() {
            let system = rustls_platform_verifier::Verifier::new(provider.clone());
            // Without any CA on the system, plain HTTP must still work.
            return Ok(system.map_or(Self::Nobody, Self::System));
        }
        let roots = Certificate::salvage(&pem);
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().map(der_of));
        let verifier = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone())
            .build()
            .ok()
            .context("the certificate-authority holds no certificate")?;
        Ok(Self::Roots(verifier, roots))
    }
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    provider: Arc<CryptoProvider>,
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
        match &self.trust {
            Trust::Anyone => Ok(ServerCertVerified::assertion()),
            Trust::Nobody => Err(rustls::CertificateError::UnknownIssuer.into()),
            Trust::System(system) => {
                system.verify_server_cert(leaf, intermediates, name, ocsp, now)
            }
            Trust::Roots(webpki, roots) => {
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
        if matches!(self.trust, Trust::Anyone) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if matches!(self.trust, Trust::Anyone) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let algorithms = &self.provider.signature_verification_algorithms;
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
    served.extend(
        intermediates
            .iter()
            .filter_map(|der| Certificate::from_der(der)),
    );
    let Ok(path) = pki::verify(&served, roots, Timestamp::now()) else {
        return false;
    };
    path.windows(2).all(|link| is_signed_by(&link[0], &link[1]))
}

/// `pki` gives a signature that it cannot check the benefit of the doubt. Here it must not.
fn is_signed_by(child: &Certificate, parent: &Certificate) -> bool {
    match (
        parse_x509_certificate(&child.der),
        parse_x509_certificate(&parent.der),
    ) {
        (Ok((_, child)), Ok((_, parent))) => {
            child.verify_signature(Some(parent.public_key())).is_ok()
        }
        _ => false,
    }
}
