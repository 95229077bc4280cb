//! Sees which certificate a backend serves. Nothing is sent, and nothing seen here is trusted.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::failure::{describe, is_cut_off};
use super::{Handshake, Route};
use crate::pki::Certificate;

const TIMEOUT: Duration = Duration::from_secs(5);
const COMPLAINT_TIMEOUT: Duration = Duration::from_millis(500);

type Served = Result<Vec<Certificate>, String>;

pub async fn served_chain(client: &kube::Client, wanted: &Handshake) -> Served {
    let attempt = async {
        match &wanted.route {
            Route::Direct(address) => {
                handshake(
                    TcpStream::connect(address)
                        .await
                        .map_err(|error| describe(&error))?,
                    &wanted.host,
                )
                .await
            }
            Route::Forward {
                namespace,
                pod,
                port,
            } => {
                handshake_with_pod(
                    &kube::Api::namespaced(client.clone(), namespace),
                    pod,
                    *port,
                    &wanted.host,
                )
                .await
            }
        }
    };
    tokio::time::timeout(TIMEOUT, attempt)
        .await
        .unwrap_or_else(|_| Err("no answer within 5 s".into()))
}

async fn handshake_with_pod(pods: &kube::Api<Pod>, pod: &str, port: u16, host: &str) -> Served {
    let mut forwarder = pods
        .portforward(pod, &[port])
        .await
        .map_err(|error| match error {
            kube::Error::Api(status) if status.code == 403 => {
                "port-forward is forbidden".to_owned()
            }
            error => format!("port-forward failed: {}", describe(&error)),
        })?;
    let mut served = handshake(
        forwarder
            .take_stream(port)
            .ok_or("port-forward gave no stream")?,
        host,
    )
    .await;
    // When the kubelet cannot reach the pod, the stream just ends, and the reason comes apart.
    if served.is_err()
        && let Some(complaint) = forwarder.take_error(port)
        && let Ok(Some(reason)) = tokio::time::timeout(COMPLAINT_TIMEOUT, complaint).await
    {
        served = Err(format!("port-forward failed: {reason}"));
    }
    forwarder.abort();
    served
}

async fn handshake(stream: impl AsyncRead + AsyncWrite + Unpin, host: &str) -> Served {
    let recorder = Arc::new(Recorder::default());
    let config = ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(recorder.clone())
        .with_no_client_auth();
    let name = ServerName::try_from(host.to_owned()).map_err(|error| error.to_string())?;
    let outcome = tokio_rustls::TlsConnector::from(Arc::new(config))
        .connect(name, stream)
        .await;
    // A backend that goes on to demand a client certificate has still shown its own.
    match (recorder.0.get(), outcome) {
        (Some(Some(chain)), _) => Ok(chain.clone()),
        (None, Err(error)) if is_cut_off(&error) => {
            Err("it hung up during the TLS handshake".into())
        }
        (None, Err(error)) => Err(format!("the TLS handshake failed: {}", describe(&error))),
        _ => Err("it served a malformed certificate".into()),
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
