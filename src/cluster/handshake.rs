//! Sees which certificate a backend serves. Nothing is sent, and nothing seen here is trusted.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use rustls::InvalidMessage;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::failure::{describe, is_cut_off};
use super::tls::{self, Verifier};
use super::{Handshake, Route};
use crate::pki::Certificate;

const TIMEOUT: Duration = Duration::from_secs(5);
const KUBELET_ERROR_TIMEOUT: Duration = Duration::from_millis(500);

/// The certificate chain that a backend served, leaf first, or why it served none.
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

/// Makes one TLS handshake, directly or through a port-forward, and returns the chain.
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
    let answered = tokio::time::timeout(TIMEOUT, attempt).await;
    answered.map_err(|_| other("no answer within 5 s"))?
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
    // If the kubelet cannot reach the pod, the stream just ends, and the reason comes separately.
    if matches!(served, Err(Unserved::Other(_)))
        && let Some(error) = forwarder.take_error(port)
        && let Ok(Some(reason)) = tokio::time::timeout(KUBELET_ERROR_TIMEOUT, error).await
    {
        served = Err(kubelet_failure(&reason));
    }
    forwarder.abort();
    served
}

/// Classifies a port-forward error by its text, since the protocol has no error codes.
fn kubelet_failure(reason: &str) -> Unserved {
    let words = format!("port-forward failed: {reason}");
    if reason.to_lowercase().contains("connection refused") {
        Unserved::Refused(words)
    } else {
        Unserved::Other(words)
    }
}

async fn handshake(stream: impl AsyncRead + AsyncWrite + Unpin, host: &str) -> Served {
    let verifier = Arc::new(Verifier::Anyone(OnceLock::new()));
    let config = tls::config(verifier.clone(), None).map_err(other)?;
    let name = ServerName::try_from(host.to_owned()).map_err(other)?;
    let outcome = tokio_rustls::TlsConnector::from(Arc::new(config))
        .connect(name, stream)
        .await;
    // A backend that goes on to demand a client certificate has still shown its own.
    match (verifier.recorded_chain(), outcome) {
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
