//! Certificates for tests, made without caulk's own code.

use std::ops::Range;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
    SigningKey,
};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use time::{Duration, OffsetDateTime};

/// When a certificate is valid, relative to now.
pub type Validity = Range<Duration>;

/// From yesterday, so that it is not mistaken for one that a chart has just generated.
const ONE_YEAR: Validity = Duration::days(-1)..Duration::days(364);

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    validity: Validity,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        Self::valid(name, ONE_YEAR)
    }

    /// A CA whose certificates share its `validity`.
    pub fn valid(name: &str, validity: Validity) -> Self {
        Self::with_key(name, validity, KeyPair::generate().unwrap())
    }

    pub fn with_key(name: &str, validity: Validity, key: KeyPair) -> Self {
        let mut params = params(name, &[], &validity);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![
            KeyUsagePurpose::DigitalSignature,
            KeyUsagePurpose::KeyCertSign,
        ];
        Self {
            issuer: CertifiedIssuer::self_signed(params, key).unwrap(),
            validity,
        }
    }

    /// A serving certificate for host names or IP addresses.
    pub fn issue(&self, hosts: &[&str]) -> Pair {
        self.issue_valid(hosts, &self.validity)
    }

    pub fn issue_valid(&self, hosts: &[&str], validity: &Validity) -> Pair {
        let key = KeyPair::generate().unwrap();
        let certificate = params(hosts[0], hosts, validity)
            .signed_by(&key, &self.issuer)
            .unwrap();
        Pair {
            certificate: certificate.pem(),
            key: key.serialize_pem(),
            authority: self.pem(),
        }
    }

    /// A serving certificate that is also marked as a CA.
    pub fn issue_ca(&self, host: &str) -> Pair {
        let key = KeyPair::generate().unwrap();
        let certificate = ca_params(host).signed_by(&key, &self.issuer).unwrap();
        Pair {
            certificate: certificate.pem(),
            key: key.serialize_pem(),
            authority: self.pem(),
        }
    }

    /// An X.509 v1 certificate, which rcgen cannot make: one without a version and extensions.
    pub fn issue_version_1(&self, name: &str) -> Pair {
        let pair = self.issue(&[name]);
        let der = CertificateDer::from_pem_slice(pair.certificate.as_bytes()).unwrap();
        let parts = der_children(&der);
        let body = der_element(SEQUENCE, &der_children(parts[0])[1..7].concat());
        let signature = [vec![0], self.key().sign(&body).unwrap()].concat();
        let whole = [&body, parts[1], &der_element(BIT_STRING, &signature)].concat();
        let encoded = base64(der_element(SEQUENCE, &whole));
        Pair {
            certificate: format!(
                "-----BEGIN CERTIFICATE-----\n{encoded}\n-----END CERTIFICATE-----\n"
            ),
            ..pair
        }
    }

    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    pub fn der(&self) -> &[u8] {
        self.issuer.der()
    }

    /// The value of a `caBundle` field.
    pub fn bundle(&self) -> String {
        base64(self.pem())
    }

    pub fn key(&self) -> &KeyPair {
        self.issuer.key()
    }
}

/// A serving certificate, its key and its CA, in PEM.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pair {
    pub certificate: String,
    pub key: String,
    /// Empty when it came from a Secret without `ca.crt`.
    pub authority: String,
}

impl Pair {
    /// What `openssl req -x509` makes.
    pub fn self_signed_ca(host: &str) -> Self {
        let key = KeyPair::generate().unwrap();
        let certificate = ca_params(host).self_signed(&key).unwrap().pem();
        Self {
            authority: certificate.clone(),
            certificate,
            key: key.serialize_pem(),
        }
    }

    pub fn from_secret(secret: &Value) -> Self {
        let read = |key: &str| unbase64(secret["data"][key].as_str().unwrap_or_default());
        Self {
            certificate: read("tls.crt"),
            key: read("tls.key"),
            authority: read("ca.crt"),
        }
    }

    /// The settings of a TLS server that presents this pair.
    pub fn server_config(&self) -> Arc<ServerConfig> {
        let chain = CertificateDer::pem_slice_iter(self.certificate.as_bytes())
            .map(Result::unwrap)
            .collect();
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).expect("a private key");
        let builder = ServerConfig::builder_with_provider(default_provider().into());
        let config = builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key);
        Arc::new(config.expect("a certificate with its own key"))
    }

    /// The `data` of a TLS Secret.
    pub fn secret_data(&self) -> Value {
        json!({
            "tls.crt": base64(&self.certificate),
            "tls.key": base64(&self.key),
            "ca.crt": self.bundle(),
        })
    }

    /// The value of a `caBundle` field that trusts this pair.
    pub fn bundle(&self) -> String {
        base64(&self.authority)
    }
}

/// The usages are those of Helm's `genCA`, so that only the dates tell the two apart.
fn params(name: &str, hosts: &[&str], validity: &Validity) -> CertificateParams {
    let mut params =
        CertificateParams::new(hosts.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params.extended_key_usages = vec![ServerAuth, ClientAuth];
    let now = OffsetDateTime::now_utc();
    (params.not_before, params.not_after) = (now + validity.start, now + validity.end);
    params
}

fn ca_params(host: &str) -> CertificateParams {
    let mut params = params(host, &[host], &ONE_YEAR);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

const SEQUENCE: u8 = 0x30;
const BIT_STRING: u8 = 0x03;

fn der_element(tag: u8, content: &[u8]) -> Vec<u8> {
    let header = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, short @ ..0x80] => vec![tag, short],
        [0, low] => vec![tag, 0x81, low],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [&header, content].concat()
}

fn der_children(sequence: &[u8]) -> Vec<&[u8]> {
    use x509_parser::asn1_rs::{Any, FromDer};
    let mut rest = Any::from_der(sequence).unwrap().1.data;
    let mut children = Vec::new();
    while let Ok((after, _)) = Any::from_der(rest) {
        children.push(&rest[..rest.len() - after.len()]);
        rest = after;
    }
    children
}

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

pub fn unbase64(text: &str) -> String {
    String::from_utf8(STANDARD.decode(text).expect("base64")).expect("text")
}
