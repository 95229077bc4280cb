//! Requests to the API server.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use http::{Request, header};
use serde_json::{Value, json};

use super::resource::{Resource, api_root, escape, is_possible_name};
use super::snapshot::{Answer, Query};
use super::{Kubeconfig, handshake, transport};
use crate::helm::{KubeFlags, Record, Release, Storage};
use crate::manifest::{Fields, Inventory, Object};

pub const FIELD_MANAGER: &str = "caulk";
const TIMEOUT: Duration = Duration::from_secs(30);
const PAGE_SIZE: usize = 500;
/// CRDs carry their schemas, often a megabyte each.
const CRD_PAGE_SIZE: usize = 50;
const JSON: &str = "application/json";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

pub struct Client {
    kube: kube::Client,
    server: String,
}

enum Reply<T> {
    Found(T),
    NotFound,
    Forbidden,
}

impl<T> Reply<T> {
    fn into_answer(self, what: impl FnOnce() -> String, found: impl FnOnce(T) -> Answer) -> Answer {
        match self {
            Self::Found(value) => found(value),
            Self::NotFound => Answer::Absent,
            Self::Forbidden => Answer::Hidden(format!("reading {} is forbidden", what())),
        }
    }
}

impl Client {
    pub async fn connect(flags: &KubeFlags) -> Result<Self> {
        let mut config = Kubeconfig::read(flags)?.resolve().await?;
        // Our own limit covers connecting too, and its message names it.
        config.connect_timeout = None;
        let server = config
            .cluster_url
            .to_string()
            .trim_end_matches('/')
            .to_owned();
        // This runs the credential helper, which blocks.
        let building = tokio::task::spawn_blocking(|| {
            transport::open(config).map_err(|error| describe(&error))
        });
        let kube = match tokio::time::timeout(TIMEOUT, building).await {
            Ok(built) => {
                built?.map_err(|cause| anyhow!("cannot get credentials for {server}: {cause}"))?
            }
            Err(_) => {
                bail!("the credential helper for {server} did not finish within the limit of 30 s")
            }
        };
        Ok(Self { kube, server })
    }

    pub async fn answer(&self, query: &Query, storage: Option<Storage>) -> Result<Answer> {
        let scoped = |what: &str, namespace: Option<&str>| {
            namespace.map_or(what.to_owned(), |namespace| {
                format!("{what} in {namespace}")
            })
        };
        let objects = |objects| Answer::Objects(Inventory::new(objects, None));
        Ok(match query {
            Query::Get {
                name, namespace, ..
            } if !namespace
                .iter()
                .chain([name])
                .all(|name| is_possible_name(name)) =>
            {
                Answer::Absent
            }
            Query::Get {
                resource,
                namespace,
                name,
            } => {
                let reply = self
                    .get(&resource.object_url(namespace.as_deref(), name), JSON)
                    .await?;
                let what = || scoped(&format!("{}/{name}", resource.kind), namespace.as_deref());
                reply.into_answer(what, |value| Answer::Object(tidy(value, resource)))
            }
            Query::List {
                resource,
                namespace,
                selector,
            } => {
                let reply = self
                    .list(resource, namespace.as_deref(), selector, JSON)
                    .await?;
                reply.into_answer(|| scoped(resource.plural, namespace.as_deref()), objects)
            }
            Query::SecretNames { namespace } => {
                let reply = self
                    .list(
                        resource("Secret")?,
                        Some(namespace),
                        "owner!=helm",
                        METADATA_ONLY,
                    )
                    .await?;
                reply.into_answer(|| scoped("the names of Secrets", Some(namespace)), objects)
            }
            Query::Release { namespace, name } => match storage {
                Some(storage) => self.release(storage, namespace, name).await?,
                None => {
                    Answer::Hidden("HELM_DRIVER keeps release records outside the cluster".into())
                }
            },
            Query::Revision {
                namespace,
                name,
                revision,
            } => match storage {
                Some(storage) => self.revision(storage, namespace, name, *revision).await?,
                None => Answer::Absent,
            },
            Query::GetAnyKind {
                api_version,
                kind,
                namespace,
                name,
            } => {
                let reply = self
                    .get_any_kind(api_version, kind, namespace.as_deref(), name)
                    .await?;
                let what = || scoped(&format!("{kind}/{name}"), namespace.as_deref());
                reply.into_answer(what, |value| Answer::Object(Arc::new(Object::live(value))))
            }
            Query::Handshake(wanted) => {
                Answer::Served(handshake::served_chain(&self.kube, wanted).await)
            }
        })
    }

    async fn release(&self, storage: Storage, namespace: &str, name: &str) -> Result<Answer> {
        if !name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        {
            return Ok(Answer::Absent);
        }
        // Superseded revisions are most of a history, and matter only when there is nothing else.
        let (kind, all) = (resource(storage.kind())?, Record::selector(name));
        let mut reply = self
            .list(
                kind,
                Some(namespace),
                &format!("{all},status!=superseded"),
                JSON,
            )
            .await?;
        if matches!(&reply, Reply::Found(records) if records.is_empty()) {
            reply = self.list(kind, Some(namespace), &all, JSON).await?;
        }
        let current = |records: Vec<Arc<Object>>| match Release::current(
            &records.iter().map(Arc::as_ref).collect::<Vec<_>>(),
        ) {
            Ok(release) => {
                release.map_or(Answer::Absent, |release| Answer::Release(Arc::new(release)))
            }
            Err(error) => Answer::Hidden(format!("{error:#}")),
        };
        Ok(reply.into_answer(|| format!("Helm's release records in {namespace}"), current))
    }

    /// An earlier revision only refines a decision, so one that cannot be read counts as absent.
    async fn revision(
        &self,
        storage: Storage,
        namespace: &str,
        name: &str,
        revision: u64,
    ) -> Result<Answer> {
        let kind = resource(storage.kind())?;
        let url = kind.object_url(Some(namespace), &Record::name_of(name, revision));
        let Reply::Found(stored) = self.get(&url, JSON).await? else {
            return Ok(Answer::Absent);
        };
        let objects = Record::decode(&tidy(stored, kind)).and_then(|record| record.objects());
        Ok(objects.map_or(Answer::Absent, Answer::Objects))
    }

    /// Asks the server what the kind's resource is called.
    async fn get_any_kind(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Reply<Value>> {
        let mut names = api_version.splitn(2, '/').chain(namespace).chain([name]);
        if !names.all(is_possible_name) {
            return Ok(Reply::NotFound);
        }
        let root = api_root(api_version);
        let listed = match self.get(&root, JSON).await? {
            Reply::Found(listed) => listed,
            other => return Ok(other),
        };
        let mut resources = listed["resources"].items().iter();
        let Some(found) =
            resources.find(|found| found["kind"] == kind && is_possible_name(found["name"].text()))
        else {
            return Ok(Reply::NotFound);
        };
        let scope = match namespace {
            Some(namespace) if found["namespaced"] == true => {
                format!("/namespaces/{}", escape(namespace))
            }
            _ => String::new(),
        };
        self.get(
            &format!(
                "{root}{scope}/{}/{}",
                escape(found["name"].text()),
                escape(name)
            ),
            JSON,
        )
        .await
    }

    async fn list(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        selector: &str,
        accept: &str,
    ) -> Result<Reply<Vec<Arc<Object>>>> {
        if !namespace.is_none_or(is_possible_name) {
            return Ok(Reply::NotFound);
        }
        let limit = if resource.kind == "CustomResourceDefinition" {
            CRD_PAGE_SIZE
        } else {
            PAGE_SIZE
        };
        let first_page = format!(
            "{}?limit={limit}&labelSelector={}",
            resource.collection_url(namespace),
            escape(selector)
        );
        let mut url = first_page.clone();
        let mut objects = Vec::new();
        loop {
            let mut page = match self.get(&url, accept).await? {
                Reply::Found(page) => page,
                Reply::NotFound => return Ok(Reply::NotFound),
                Reply::Forbidden => return Ok(Reply::Forbidden),
            };
            if let Some(Value::Array(items)) = page.get_mut("items").map(Value::take) {
                objects.extend(items.into_iter().map(|item| tidy(item, resource)));
            }
            match page["metadata"]["continue"].non_empty() {
                Some(token) => url = format!("{first_page}&continue={}", escape(token)),
                None => return Ok(Reply::Found(objects)),
            }
        }
    }

    async fn get(&self, url: &str, accept: &str) -> Result<Reply<Value>> {
        self.send(
            Request::get(url)
                .header(header::ACCEPT, accept)
                .body(Vec::new())?,
        )
        .await
    }

    pub async fn update(&self, object: &Object, fields: &[(String, Value)]) -> Result<Arc<Object>> {
        let version = json!({
            "op": "replace",
            "path": "/metadata/resourceVersion",
            "value": object.value["metadata"]["resourceVersion"],
        });
        let changes = fields
            .iter()
            .map(|(pointer, value)| json!({"op": "add", "path": pointer, "value": value}));
        let patch: Value = [version].into_iter().chain(changes).collect();
        let resource = resource(object.kind())?;
        let url = format!(
            "{}?fieldManager={FIELD_MANAGER}",
            resource.object_url(object.namespace(), object.name())
        );
        let request = Request::patch(url)
            .header(header::CONTENT_TYPE, "application/json-patch+json")
            .body(serde_json::to_vec(&patch)?)?;
        match self
            .send(request)
            .await
            .with_context(|| format!("cannot update {object}"))?
        {
            Reply::Found(updated) => Ok(tidy(updated, resource)),
            Reply::NotFound => bail!("cannot update {object}: it has been deleted"),
            Reply::Forbidden => bail!("cannot update {object}: it is forbidden"),
        }
    }

    async fn send(&self, request: Request<Vec<u8>>) -> Result<Reply<Value>> {
        let server = &self.server;
        let Ok(outcome) = tokio::time::timeout(TIMEOUT, self.kube.request_text(request)).await
        else {
            bail!("the cluster at {server} did not answer within the limit of 30 s");
        };
        match outcome {
            Ok(body) => Ok(Reply::Found(parse_object(&body).with_context(|| {
                format!("the reply from {server} is not a JSON object")
            })?)),
            Err(kube::Error::Api(status)) => match status.code {
                404 => Ok(Reply::NotFound),
                403 => Ok(Reply::Forbidden),
                401 => bail!(
                    "the cluster at {server} refused the credentials (Unauthorized); they may have expired"
                ),
                409 => bail!("it has changed since it was read; run the command again"),
                code => bail!(
                    "the cluster at {server} answered {code}: {}",
                    status.message
                ),
            },
            Err(error) if is_cut_off(&error) => {
                bail!("lost the connection to the cluster at {server}")
            }
            Err(error) => bail!("cannot reach the cluster at {server}: {}", describe(&error)),
        }
    }
}

/// Deep CRD schemas pass serde_json's own limit. The API server has a limit too.
fn parse_object(body: &str) -> Option<Value> {
    let mut reader = serde_json::Deserializer::from_str(body);
    reader.disable_recursion_limit();
    serde::Deserialize::deserialize(&mut reader)
        .ok()
        .filter(Value::is_object)
}

fn resource(kind: &str) -> Result<&'static Resource> {
    Resource::of(kind).with_context(|| format!("caulk does not know the kind {kind}"))
}

/// Items of a list come without their type.
fn tidy(mut value: Value, resource: &Resource) -> Arc<Object> {
    if let Value::Object(fields) = &mut value {
        fields.insert("kind".into(), resource.kind.into());
        fields.insert("apiVersion".into(), resource.api_version.into());
    }
    Arc::new(Object::live(value))
}

/// The TLS library describes a server that went away in words meant for programmers.
pub(super) fn is_cut_off(error: &(dyn Error + 'static)) -> bool {
    let mut kinds = causes(error).filter_map(|cause| cause.downcast_ref().map(io::Error::kind));
    kinds.any(|kind| {
        matches!(
            kind,
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe
        )
    })
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// The innermost cause, which is the one that a person can act on.
pub(super) fn describe(error: &(dyn Error + 'static)) -> String {
    // The library's own message would include the helper's standard output, which may be a token.
    if let Some(kube::client::AuthError::AuthExecRun { cmd, out }) =
        causes(error).find_map(|cause| cause.downcast_ref())
    {
        return format!(
            "the credential helper {cmd} failed ({}): {}",
            out.status,
            String::from_utf8_lossy(&out.stderr).trim()
        );
    }
    let innermost = causes(error).last().unwrap_or(error);
    if causes(error).any(|cause| cause.is::<kube::client::AuthError>()) {
        format!("the credential helper or token is unusable: {innermost}")
    } else {
        innermost.to_string()
    }
}
