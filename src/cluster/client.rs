//! Turns what a decision asks for into requests to the API server.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use http::{Request, header};
use serde_json::{Value, json};

use super::handshake;
use super::resource::{Resource, api_root, escape, is_possible_name};
use super::server::{Reply, Server};
use super::snapshot::{Answer, Query};
use crate::helm::{KubeFlags, Record, Release, Storage};
use crate::manifest::{Fields, Inventory, Object};

pub const FIELD_MANAGER: &str = "caulk";
const PAGE_SIZE: usize = 500;
/// CRDs carry their schemas, often a megabyte each.
const CRD_PAGE_SIZE: usize = 50;
pub(super) const JSON: &str = "application/json";
pub(super) const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

pub struct Client {
    pub(super) server: Server,
}

impl<T> Reply<T> {
    /// `what` names the thing that was asked for.
    fn into_answer(self, what: &str, found: impl FnOnce(T) -> Answer) -> Answer {
        match self {
            Self::Found(value) => found(value),
            Self::NotFound => Answer::Absent,
            Self::Forbidden => forbidden(what),
        }
    }
}

fn forbidden(what: &str) -> Answer {
    Answer::Hidden(format!("reading {what} is forbidden"))
}

impl Client {
    pub async fn connect(flags: &KubeFlags) -> Result<Self> {
        let server = Server::connect(flags).await?;
        Ok(Self { server })
    }

    pub async fn answer(&self, query: &Query, storage: Option<Storage>) -> Result<Answer> {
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
                let what = scoped(&format!("{}/{name}", resource.kind), namespace.as_deref());
                reply.into_answer(&what, |value| Answer::Object(tidy(value, resource)))
            }
            Query::List {
                resource,
                namespace,
                selector,
            } => {
                let reply = self
                    .list(resource, namespace.as_deref(), selector, JSON)
                    .await?;
                reply.into_answer(&scoped(resource.plural, namespace.as_deref()), objects)
            }
            Query::Instances { crd, versions } => {
                super::instances::sample(self, crd, versions).await?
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
                reply.into_answer(&scoped("the names of Secrets", Some(namespace)), objects)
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
                let what = scoped(&format!("{kind}/{name}"), namespace.as_deref());
                reply.into_answer(&what, |value| Answer::Object(Arc::new(Object::live(value))))
            }
            Query::Handshake(wanted) => {
                Answer::Served(handshake::served_chain(&self.server.kube().await?, wanted).await)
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
        // Superseded revisions are most of a history, and matter only when none is deployed.
        let (kind, all) = (resource(storage.kind())?, Record::selector(name));
        let mut reply = self
            .list(
                kind,
                Some(namespace),
                &format!("{all},status!=superseded"),
                JSON,
            )
            .await?;
        if let Reply::Found(records) = &reply
            && !records.iter().any(|it| Record::status_of(it) == "deployed")
        {
            reply = self.list(kind, Some(namespace), &all, JSON).await?;
        }
        let records = match reply {
            Reply::Found(records) => records,
            Reply::NotFound => return Ok(Answer::Absent),
            Reply::Forbidden => {
                return Ok(forbidden(&format!("Helm's release records in {namespace}")));
            }
        };
        let records: Vec<_> = records.iter().map(Arc::as_ref).collect();
        match Release::current(&records) {
            Ok(Some(release)) => Ok(Answer::Release(Arc::new(release))),
            Ok(None) => Ok(Answer::Absent),
            Err(error) if Record::is_past_a_limit(&error) => Err(error),
            Err(error) => Ok(Answer::Hidden(format!("{error:#}"))),
        }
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
        match Record::decode(&tidy(stored, kind)).and_then(|record| record.objects()) {
            Ok(objects) => Ok(Answer::Objects(objects)),
            Err(error) if Record::is_past_a_limit(&error) => Err(error),
            Err(_) => Ok(Answer::Absent),
        }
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

    pub(super) async fn list(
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
        let mut tokens = HashSet::new();
        loop {
            let mut page = match self.get(&url, accept).await? {
                Reply::Found(page) => page,
                Reply::NotFound => return Ok(Reply::NotFound),
                Reply::Forbidden => return Ok(Reply::Forbidden),
            };
            match page.get_mut("items").map(Value::take) {
                Some(Value::Array(items)) => {
                    objects.extend(items.into_iter().map(|item| tidy(item, resource)));
                }
                Some(Value::Null) => {}
                _ => return Err(self.server.not_an_api()),
            }
            match page["metadata"]["continue"].non_empty() {
                Some(token) if !tokens.insert(token.to_owned()) => {
                    bail!("the cluster's list of {} never ends", resource.plural)
                }
                Some(token) => url = format!("{first_page}&continue={}", escape(token)),
                None => return Ok(Reply::Found(objects)),
            }
        }
    }

    pub(super) async fn get(&self, url: &str, accept: &str) -> Result<Reply<Value>> {
        self.server
            .send(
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
            .server
            .send(request)
            .await
            .with_context(|| format!("cannot update {object}"))?
        {
            Reply::Found(updated) => Ok(tidy(updated, resource)),
            Reply::NotFound => bail!("cannot update {object}: it has been deleted"),
            Reply::Forbidden => bail!("cannot update {object}: it is forbidden"),
        }
    }
}

fn scoped(what: &str, namespace: Option<&str>) -> String {
    match namespace {
        Some(namespace) => format!("{what} in {namespace}"),
        None => what.to_owned(),
    }
}

fn objects(objects: Vec<Arc<Object>>) -> Answer {
    Answer::Objects(Inventory::new(objects, None))
}

pub(super) fn resource(kind: &str) -> Result<&'static Resource> {
    Resource::of(kind).with_context(|| format!("caulk does not know the kind {kind}"))
}

/// Items of a list come without their type.
pub(super) fn tidy(mut value: Value, resource: &Resource) -> Arc<Object> {
    if let Value::Object(fields) = &mut value {
        fields.insert("kind".into(), resource.kind.into());
        fields.insert("apiVersion".into(), resource.api_version.into());
    }
    Arc::new(Object::live(value))
}
