//! One request to the API server: its retries, its limits, and what its status means.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use hyper::body::Body;
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::{sleep, timeout};

use super::failure::{describe, is_cut_off};
use super::transport::{Endpoint, Transport};
use crate::helm::KubeFlags;
use crate::manifest::{self, Fields, MAX_INPUT_BYTES};

const TIMEOUT: Duration = Duration::from_secs(30);
/// As in client-go.
const MAX_RETRIES: u32 = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Sends requests to one API server, and renews credentials that expire.
pub struct Server {
    endpoint: Arc<Endpoint>,
    transport: Mutex<Transport>,
    /// Set once the address is known to be that of a Kubernetes API.
    is_confirmed: OnceCell<()>,
}

/// The answer to a request. Any other HTTP status is an error.
pub enum Reply<T> {
    Found(T),
    NotFound,
    Forbidden,
}

enum Failure {
    CutOff,
    TooLarge,
    Other(String),
}

type Exchanged = Result<Response<Vec<u8>>, Failure>;

impl Server {
    /// Resolves the endpoint and gets credentials, without making a request.
    pub async fn connect(flags: &KubeFlags) -> Result<Self> {
        let endpoint = Arc::new(Endpoint::resolve(flags)?);
        Ok(Self {
            transport: Mutex::new(open(&endpoint).await?),
            endpoint,
            is_confirmed: OnceCell::new(),
        })
    }

    /// A client whose credentials have not expired.
    pub async fn kube(&self) -> Result<kube::Client> {
        let mut transport = self.transport.lock().await;
        if transport.expires.is_some_and(|end| end <= Timestamp::now()) {
            tracing::debug!("the credentials have expired, and are fetched again");
            *transport = open(&self.endpoint).await?;
        }
        Ok(transport.kube.clone())
    }

    /// Sends a request, and reads the JSON object in the reply.
    pub async fn send(&self, request: Request<Vec<u8>>) -> Result<Reply<Value>> {
        let server = &self.endpoint.server;
        let response = self.exchange(&request).await?;
        let body = manifest::read_json(response.body());
        if response.status().is_success() {
            let value = body.with_context(|| format!("cannot read the reply from {server}"))?;
            if !value.is_object() {
                return Err(self.not_an_api());
            }
            return Ok(Reply::Found(value));
        }
        // Anything but a Status comes from a gateway, whose pages can echo our headers.
        let status = match body {
            Ok(status) if status["kind"] == "Status" => status,
            _ => Value::Null,
        };
        match response.status() {
            StatusCode::NOT_FOUND => {
                if status["details"]["name"].non_empty().is_none() {
                    self.is_confirmed.get_or_try_init(|| self.confirm()).await?;
                }
                Ok(Reply::NotFound)
            }
            StatusCode::FORBIDDEN => Ok(Reply::Forbidden),
            StatusCode::UNAUTHORIZED => bail!(
                "the cluster at {server} refused the credentials (Unauthorized); \
                 they may have expired"
            ),
            StatusCode::CONFLICT => {
                bail!("it has changed since it was read; run the command again")
            }
            code => {
                let reason = status["message"].non_empty().or(code.canonical_reason());
                let (code, reason) = (code.as_u16(), reason.unwrap_or_default());
                bail!("the cluster at {server} answered {code}: {reason}")
            }
        }
    }

    /// The error for a server whose replies are not those of Kubernetes.
    pub fn not_an_api(&self) -> anyhow::Error {
        anyhow!(
            "{} does not answer as a Kubernetes API server; check the server's URL and its path",
            self.endpoint.server
        )
    }

    /// Checks that this is a Kubernetes API: a wrong path gives the same 404 as a missing kind.
    async fn confirm(&self) -> Result<()> {
        let response = self
            .exchange(&Request::get("/api").body(Vec::new())?)
            .await?;
        let body = manifest::read_json(response.body()).unwrap_or_default();
        if body["kind"] == "APIVersions" || response.status() == StatusCode::FORBIDDEN {
            return Ok(());
        }
        Err(self.not_an_api())
    }

    /// Sends a request, with retries and within the limits, and returns the raw response.
    pub(super) async fn exchange(&self, request: &Request<Vec<u8>>) -> Result<Response<Vec<u8>>> {
        let kube = self.kube().await?;
        let server = match &self.endpoint.proxy {
            Some(proxy) => format!("{} (through {proxy})", self.endpoint.server),
            None => self.endpoint.server.to_string(),
        };
        match timeout(TIMEOUT, attempt_repeatedly(&kube, request)).await {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(Failure::CutOff)) => bail!("lost the connection to the cluster at {server}"),
            Ok(Err(Failure::TooLarge)) => {
                bail!("the reply from {server} is over the limit of 256 MiB")
            }
            Ok(Err(Failure::Other(cause))) => {
                bail!("cannot reach the cluster at {server}: {cause}")
            }
            Err(_) => bail!("the cluster at {server} did not answer within the limit of 30 s"),
        }
    }
}

async fn open(endpoint: &Arc<Endpoint>) -> Result<Transport> {
    let shared = endpoint.clone();
    match timeout(TIMEOUT, tokio::task::spawn_blocking(move || shared.open())).await {
        Ok(opened) => opened?,
        Err(_) => bail!(
            "the credential helper for {} did not finish within the limit of 30 s",
            endpoint.server
        ),
    }
}

async fn attempt_repeatedly(kube: &kube::Client, request: &Request<Vec<u8>>) -> Exchanged {
    let (method, path) = (request.method(), request.uri().path());
    let mut retries = 0;
    loop {
        let outcome = attempt(kube, request).await;
        if let Ok(response) = &outcome {
            tracing::debug!("{method} {path}: {}", response.status());
        }
        match pause_before_retry(method, &outcome, retries) {
            Some(pause) if retries < MAX_RETRIES => {
                tracing::debug!("{method} {path}: trying again in {pause:?}");
                sleep(pause).await;
            }
            _ => return outcome,
        }
        retries += 1;
    }
}

/// How long to wait before a retry, if one is due. A write may have taken effect, so it is sent
/// again only when the server asks for that.
fn pause_before_retry(method: &Method, outcome: &Exchanged, retries: u32) -> Option<Duration> {
    let is_transient = match outcome {
        Ok(response) => {
            let code = response.status().as_u16();
            if matches!(code, 429 | 500..)
                && let Some(seconds) = retry_after(response)
            {
                return Some(Duration::from_secs(seconds));
            }
            matches!(code, 429 | 502..=504)
        }
        Err(failure) => matches!(failure, Failure::CutOff),
    };
    if is_transient && method == Method::GET {
        Some(LONGEST_PAUSE.min(FIRST_PAUSE * 2u32.pow(retries)))
    } else {
        None
    }
}

fn retry_after(response: &Response<Vec<u8>>) -> Option<u64> {
    let value = response.headers().get(header::RETRY_AFTER)?;
    value.to_str().ok()?.parse().ok()
}

async fn attempt(kube: &kube::Client, request: &Request<Vec<u8>>) -> Exchanged {
    let (head, mut body) = kube
        .send(request.clone().map(Into::into))
        .await?
        .into_parts();
    if body.size_hint().lower() > MAX_INPUT_BYTES as u64 {
        return Err(Failure::TooLarge);
    }
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(chunk) = frame?.into_data() else {
            continue;
        };
        let length = bytes.len() + chunk.len();
        if length > MAX_INPUT_BYTES {
            return Err(Failure::TooLarge);
        }
        // Growing by powers of two never overshoots the limit, which is one.
        bytes
            .try_reserve_exact(length.next_power_of_two() - bytes.len())
            .map_err(|_| Failure::Other("its reply does not fit in memory".into()))?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(Response::from_parts(head, bytes))
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        if is_cut_off(&error) {
            Self::CutOff
        } else {
            Self::Other(describe(&error))
        }
    }
}
