//! Writes to objects of any kind, most of them dry runs, which the server judges and does not store.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{Method, Request, StatusCode, header};
use serde_json::{Value, json};

use super::client::{Client, JSON};
use super::refusal::{Refusal, refusals};
use super::resource::{api_root, escape, is_possible_name};
use super::server::Reply;
use super::{CONCURRENT_REQUESTS, Cluster, Connection};
use crate::helm::Applier;
use crate::manifest::{self, Fields, Object};

/// One request that changes an object. Has no `Debug`: the body may be a Secret.
#[derive(Clone, PartialEq)]
pub struct Write {
    pub api_version: String,
    pub kind: String,
    /// Ignored for a cluster-scoped kind.
    pub namespace: String,
    pub name: String,
    pub verb: Verb,
    pub body: Value,
}

/// The kind of a [`Write`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Create,
    Replace,
    StrategicPatch,
    MergePatch,
    Apply,
    ForcedApply,
    /// The body is its `DeleteOptions`.
    Delete,
}

impl Write {
    /// A request about `object`, which names its namespace if it has one.
    pub fn of(object: &Object, verb: Verb, body: Value) -> Self {
        Self {
            api_version: object.api_version().to_owned(),
            kind: object.kind().to_owned(),
            namespace: object.namespace().unwrap_or_default().to_owned(),
            name: object.name().to_owned(),
            verb,
            body,
        }
    }

    /// Deletes the `live` object, and no successor of it, with this `propagationPolicy`.
    pub fn deleting(live: &Object, policy: &str) -> Self {
        let uid = &live.value["metadata"]["uid"];
        let options = json!({"propagationPolicy": policy, "preconditions": {"uid": uid}});
        Self::of(live, Verb::Delete, options)
    }
}

/// The server's answer to one [`Write`].
#[derive(Clone)]
pub enum Ruling {
    /// The object as it would be, and the server's warnings, which may quote private values.
    Accepted(Arc<Object>, Vec<String>),
    /// The server's `Status`, which may quote private values.
    Refused(Value),
    /// The server gave no opinion, for this reason.
    Untried(&'static str),
}

/// What the dry runs for one object say of the real upgrade.
pub enum DryRunResult {
    /// The object as it would be.
    Accepted(Arc<Object>),
    Refused(Vec<Refusal>),
    /// Refused because of another object, such as its CRD, that the same upgrade changes first.
    Doubted,
    /// The server gave no opinion, for this reason.
    Untried(&'static str),
}

impl DryRunResult {
    /// Whether the server has said what the object would be.
    pub fn is_accepted(&self) -> bool {
        matches!(self, Self::Accepted(_))
    }
}

impl Cluster {
    /// One ruling for each write, in order.
    pub fn dry_run(&self, writes: &[&Write]) -> Result<Vec<Ruling>> {
        self.dry_run_by(Applier::Helm, writes)
    }

    /// The same under the field manager of `applier`.
    pub fn dry_run_by(&self, applier: Applier, writes: &[&Write]) -> Result<Vec<Ruling>> {
        self.send(
            writes,
            &format!("dryRun=All&fieldManager={}", applier.manager()),
        )
    }

    /// Carries out `write`, under Helm's field manager. What is to be deleted may be gone already.
    pub fn write(&self, write: &Write) -> Result<()> {
        let query = format!("fieldManager={}", Applier::Helm.manager());
        let cause = match self.send(&[write], &query)?.remove(0) {
            Ruling::Accepted(..) => return Ok(()),
            Ruling::Refused(status) if write.verb == Verb::Delete && status["code"] == 404 => {
                return Ok(());
            }
            Ruling::Refused(status) => {
                refusals(&status, &[&Object::live(write.body.clone())])
                    .remove(0)
                    .words
            }
            Ruling::Untried(why) => why.to_owned(),
        };
        bail!("cannot write {}/{}: {cause}", write.kind, write.name)
    }

    fn send(&self, writes: &[&Write], query: &str) -> Result<Vec<Ruling>> {
        let Connection { client, runtime } = self.connection()?;
        runtime.run(async {
            let served = discover(client, writes).await?;
            let rulings = stream::iter(writes).map(async |write| {
                let resources = served.get(write.api_version.as_str());
                match resources.and_then(|resources| request_for(write, resources, query)) {
                    Some(request) => send(client, request).await,
                    None => Ok(Ruling::Untried("the cluster does not serve their kind yet")),
                }
            });
            rulings.buffered(CONCURRENT_REQUESTS).try_collect().await
        })
    }
}

/// The resource list of each API version that the writes use.
async fn discover<'a>(client: &Client, writes: &[&'a Write]) -> Result<HashMap<&'a str, Value>> {
    let versions: BTreeSet<_> = writes.iter().map(|it| it.api_version.as_str()).collect();
    let lists =
        stream::iter(versions).map(async |version| match client.discover(version).await? {
            Reply::Found(list) => Ok((version, list)),
            Reply::NotFound | Reply::Forbidden => Ok((version, Value::Null)),
        });
    lists.buffered(CONCURRENT_REQUESTS).try_collect().await
}

fn request_for(write: &Write, resources: &Value, query: &str) -> Option<Request<Vec<u8>>> {
    let resource = resources["resources"]
        .items()
        .iter()
        .find(|it| it["kind"] == write.kind.as_str() && is_possible_name(it["name"].text()))?;
    let mut url = api_root(&write.api_version);
    let mut body = write.body.clone();
    if resource["namespaced"] == true {
        url += &format!("/namespaces/{}", path_segment(&write.namespace)?);
    } else if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
        metadata.shift_remove("namespace");
    }
    url += &format!("/{}", escape(resource["name"].text()));
    if write.verb != Verb::Create {
        url += &format!("/{}", path_segment(&write.name)?);
    }
    let (method, content_type, options) = match write.verb {
        Verb::Create => (Method::POST, JSON, ""),
        Verb::Replace => (Method::PUT, JSON, ""),
        Verb::Delete => (Method::DELETE, JSON, ""),
        Verb::StrategicPatch => (Method::PATCH, "application/strategic-merge-patch+json", ""),
        Verb::MergePatch => (Method::PATCH, "application/merge-patch+json", ""),
        Verb::Apply => (
            Method::PATCH,
            "application/apply-patch+yaml",
            "&fieldValidation=Strict&force=false",
        ),
        Verb::ForcedApply => (
            Method::PATCH,
            "application/apply-patch+yaml",
            "&fieldValidation=Strict&force=true",
        ),
    };
    Request::builder()
        .method(method)
        .uri(format!("{url}?{query}{options}"))
        .header(header::CONTENT_TYPE, content_type)
        .header(header::ACCEPT, JSON)
        .body(body.to_string().into_bytes())
        .ok()
}

fn path_segment(name: &str) -> Option<String> {
    is_possible_name(name).then(|| escape(name))
}

async fn send(client: &Client, request: Request<Vec<u8>>) -> Result<Ruling> {
    let response = client.server.exchange(&request).await?;
    let body = manifest::read_json(response.body()).unwrap_or_default();
    let (code, message) = (response.status(), body["message"].text());
    Ok(if code.is_success() && body["metadata"].is_object() {
        let warnings = response.headers().get_all(header::WARNING).into_iter();
        // Each is a code, an agent and a quoted text.
        let texts = warnings
            .filter_map(|it| serde_json::from_str(it.to_str().ok()?.splitn(3, ' ').nth(2)?).ok());
        Ruling::Accepted(Arc::new(Object::live(body)), texts.collect())
    } else if code.is_success() || body["kind"] != "Status" {
        Ruling::Untried("something in front of the API server answered")
    } else if code == StatusCode::FORBIDDEN && message.contains("forbidden: User ") {
        Ruling::Untried("these credentials may not write them")
    } else if message.contains("does not support dry run") {
        Ruling::Untried("an admission webhook does not support dry runs")
    } else if matches!(code.as_u16(), 401 | 429 | 502..=504) {
        Ruling::Untried("the API server was unavailable")
    } else {
        Ruling::Refused(body)
    })
}
