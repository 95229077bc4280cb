//! Sees which certificate a backend serves. Nothing is sent, and nothing seen here is trusted.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, InvalidMessage, SignatureScheme};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::failure::{describe, is_cut_off};
use super::{Handshake, Route};
use crate::pki::Certificate;

const TIMEOUT: Duration = Duration::from_secs(5);
const COMPLAINT_TIMEOUT: Duration = Duration::from_millis(500);

pub type Served = Result<Vec<Certificate>, Unserved>;

/// Why a handshake showed no certificate.
#[derive(Debug, thiserror::Error)]
pub enum Unserved {
    /// Nothing listens there.
    #[error("{0}")]
    Refused(String),
    #[error("it does not speak TLS")]
    NotTls,
    #[error("{0}")]
    Other(String),
}

pub async fn served_chain(client: &kube::Client, wanted: &Handshake) -> Served {
    let attempt = async {
        match &wanted.route {
            Route::Direct(address) => handshake_directly(address, &wanted.host).await,
            Route::Forward {
                namespace,
                pod,
                port,
            } => {
                let pods = kube::Api::namespaced(client.clone(), namespace);
                handshake_with_pod(&pods, pod, *port, &wanted.host).await
            }
        }
    };
    match tokio::time::timeout(TIMEOUT, attempt).await {
        Ok(served) => served,
        Err(_) => Err(other("no answer within 5 s")),
    }
}

fn other(reason: impl ToString) -> Unserved {
    Unserved::Other(reason.to_string())
}

async fn handshake_directly(address: &SocketAddr, host: &str) -> Served {
    match TcpStream::connect(address).await {
        Ok(stream) => handshake(stream, host).await,
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
            Err(Unserved::Refused(describe(&error)))
        }
        Err(error) => Err(other(describe(&error))),
    }
}

async fn handshake_with_pod(pods: &kube::Api<Pod>, pod: &str, port: u16, host: &str) -> Served {
    let mut forwarder = match pods.portforward(pod, &[port]).await {
        Ok(forwarder) => forwarder,
        Err(kube::Error::Api(status)) if status.code == 403 => {
            return Err(other("port-forward is forbidden"));
        }
        Err(error) => return Err(other(format!("port-forward failed: {}", describe(&error)))),
    };
    let Some(stream) = forwarder.take_stream(port) else {
        return Err(other("port-forward gave no stream"));
    };
    let mut served = handshake(stream, host).await;
    // When the kubelet cannot reach the pod, the stream just ends, and the reason comes apart.
    if matches!(served, Err(Unserved::Other(_)))
        && let Some(complaint) = forwarder.take_error(port)
        && let Ok(Some(reason)) = tokio::time::timeout(COMPLAINT_TIMEOUT, complaint).await
    {
        served = Err(kubelet_failure(&reason));
    }
    forwarder.abort();
    served
}

/// The protocol carries only the container runtime's words.
fn kubelet_failure(reason: &str) -> Unserved {
    let words = format!("port-forward failed: {reason}");
    if reason.to_lowercase().contains("connection refused") {
        Unserved::Refused(words)
    } else {
        Unserved::Other(words)
    }
}

async fn handshake(stream: impl AsyncRead + AsyncWrite + Unpin, host: &str) -> Served {
    let recorder = Arc::new(Recorder::default());
    let config = ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .map_err(other)?
        .dangerous()
        .with_custom_certificate_verifier(recorder.clone())
        .with_no_client_auth();
    let name = ServerName::try_from(host.to_owned()).map_err(other)?;
    let outcome = tokio_rustls::TlsConnector::from(Arc::new(config))
        .connect(name, stream)
        .await;
    // A backend that goes on to demand a client certificate has still shown its own.
    match (recorder.0.get(), outcome) {
        (Some(Some(chain)), _) => Ok(chain.clone()),
        (None, Err(error)) => Err(tls_failure(&error)),
        _ => Err(other("it served a malformed certificate")),
    }
}

fn tls_failure(error: &io::Error) -> Unserved {
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
    if let Some(rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType)) = cause {
        Unserved::NotTls
    } else if is_cut_off(error) {
        other("it hung up during the TLS handshake")
    } else {
        other(format!("the TLS handshake failed: {}", describe(error)))
    }
}

/// Accepts any chain and keeps it, for `pki` to judge as the API server would.
#[derive(Debug, Default)]
struct Recorder(OnceLock<Option<Vec<Certificate>>>);

impl ServerCertVerifier for Recorder {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.0.get_or_init(|| {
            [leaf]
                .into_iter()
                .chain(intermediates)
                .map(|der| Certificate::from_der(der))
                .collect()
        });
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        default_provider()
            .signature_verification_algorithms
            .supported_schemes()
    }
}
