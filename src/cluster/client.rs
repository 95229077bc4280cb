//! Turns the queries of a snapshot into requests to the API server.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use http::{Request, header};
use serde_json::{Value, json};

use super::resource::{Resource, api_root, collection_url, escape, is_possible_name};
use super::server::{Reply, Server};
use super::snapshot::{Answer, Query};
use super::{guard, handshake, instances};
use crate::helm::{KubeFlags, Record, Release, Storage};
use crate::manifest::{Fields, Inventory, Object};

pub const FIELD_MANAGER: &str = "caulk";
const PAGE_SIZE: usize = 500;
/// CRDs carry their schemas, often a megabyte each.
const CRD_PAGE_SIZE: usize = 50;
pub(super) const JSON: &str = "application/json";
pub(super) const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

/// Reads and updates objects on one API server.
pub struct Client {
    pub(super) server: Server,
}

impl<T> Reply<T> {
    /// The snapshot's form of this reply. `what` names the thing that was asked for.
    fn into_answer(self, what: &str, found: impl FnOnce(T) -> Answer) -> Answer {
        match self {
            Self::Found(value) => found(value),
            Self::NotFound => Answer::Absent,
            Self::Forbidden => forbidden(what),
        }
    }
}

/// The answer for a read of `what` that RBAC forbids.
pub(super) fn forbidden(what: &str) -> Answer {
    Answer::Hidden(format!("reading {what} is forbidden"))
}

impl Client {
    /// A client for the cluster that Helm's flags select. It makes no request yet.
    pub async fn connect(flags: &KubeFlags) -> Result<Self> {
        let server = Server::connect(flags).await?;
        Ok(Self { server })
    }

    /// Fetches what `query` asks for. `storage` is where Helm keeps its release records.
    pub async fn answer(&self, query: &Query, storage: Option<Storage>) -> Result<Answer> {
        Ok(match query {
            Query::Get {
                resource,
                namespace,
                name,
            } => {
                let namespace = namespace.as_deref();
                if !is_possible_name(name) || !namespace.is_none_or(is_possible_name) {
                    return Ok(Answer::Absent);
                }
                let url = resource.object_url(namespace, name);
                let reply = self.get(&url, JSON).await?;
                let what = scoped(&format!("{}/{name}", resource.kind), namespace);
                reply.into_answer(&what, |value| Answer::Object(tidy(value, resource)))
            }
            Query::List {
                resource,
                namespace,
                selector,
            } => {
                let namespace = namespace.as_deref();
                let reply = self.list(resource, namespace, selector, JSON).await?;
                reply.into_answer(&scoped(&resource.plural(), namespace), objects)
            }
            Query::Instances { crd, versions } => instances::sample(self, crd, versions).await?,
            Query::SecretNames { namespace } => {
                let (secrets, namespace) = (resource("Secret")?, Some(namespace.as_str()));
                let list = self.list(secrets, namespace, "owner!=helm", METADATA_ONLY);
                let what = scoped("the names of Secrets", namespace);
                list.await?.into_answer(&what, objects)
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
            Query::Discovery { api_version } => {
                let reply = self.discover(api_version).await?;
                reply.into_answer(api_version, |list| {
                    Answer::Object(Arc::new(Object::live(list)))
                })
            }
            Query::GetAnyKind {
                api_version,
                kind,
                namespace,
                name,
            } => {
                let namespace = namespace.as_deref();
                let reply = self
                    .get_any_kind(api_version, kind, namespace, name)
                    .await?;
                let what = scoped(&format!("{kind}/{name}"), namespace);
                reply.into_answer(&what, |value| Answer::Object(Arc::new(Object::live(value))))
            }
            Query::Guard => guard::installed(self).await?,
            Query::Handshake(wanted) => {
                Answer::Served(handshake::served_chain(&self.server.kube().await?, wanted).await)
            }
        })
    }

    async fn release(&self, storage: Storage, namespace: &str, name: &str) -> Result<Answer> {
        let fits_a_label = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        if !name.bytes().all(fits_a_label) {
            return Ok(Answer::Absent);
        }
        // Superseded revisions are most of a history, and matter only when none is deployed.
        let (kind, all) = (resource(storage.kind())?, Record::selector(name));
        let current = format!("{all},status!=superseded");
        let mut reply = self.list(kind, Some(namespace), &current, JSON).await?;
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

    /// The objects of an earlier revision. They are optional, so unreadable counts as absent.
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

    /// The list of the resources of an API version.
    pub(super) async fn discover(&self, api_version: &str) -> Result<Reply<Value>> {
        if !api_version.splitn(2, '/').all(is_possible_name) {
            return Ok(Reply::NotFound);
        }
        self.get(&api_root(api_version), JSON).await
    }

    /// Gets an object of a kind that is not built in, after API discovery of its resource.
    async fn get_any_kind(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Reply<Value>> {
        if !namespace.into_iter().chain([name]).all(is_possible_name) {
            return Ok(Reply::NotFound);
        }
        let listed = match self.discover(api_version).await? {
            Reply::Found(listed) => listed,
            other => return Ok(other),
        };
        let mut resources = listed["resources"].items().iter();
        let Some(found) =
            resources.find(|found| found["kind"] == kind && is_possible_name(found["name"].text()))
        else {
            return Ok(Reply::NotFound);
        };
        let namespace = namespace.filter(|_| found["namespaced"] == true);
        let collection = collection_url(api_version, namespace, found["name"].text());
        let url = format!("{collection}/{}", escape(name));
        self.get(&url, JSON).await
    }

    /// Every page of the objects that match a label selector.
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
        let (collection, selector) = (resource.collection_url(namespace), escape(selector));
        let first_page = format!("{collection}?limit={limit}&labelSelector={selector}");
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
                    bail!("the cluster's list of {} never ends", resource.plural())
                }
                Some(token) => url = format!("{first_page}&continue={}", escape(token)),
                None => return Ok(Reply::Found(objects)),
            }
        }
    }

    /// Sends one GET request, with `accept` as its `Accept` header.
    pub(super) async fn get(&self, url: &str, accept: &str) -> Result<Reply<Value>> {
        let request = Request::get(url).header(header::ACCEPT, accept);
        self.server.send(request.body(Vec::new())?).await
    }

    /// Sets `fields`, given by JSON pointer, unless the object has changed since it was read.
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
        let url = resource.object_url(object.namespace(), object.name());
        let request = Request::patch(format!("{url}?fieldManager={FIELD_MANAGER}"))
            .header(header::CONTENT_TYPE, "application/json-patch+json")
            .body(serde_json::to_vec(&patch)?)?;
        let reply = self.server.send(request).await;
        match reply.with_context(|| format!("cannot update {object}"))? {
            Reply::Found(updated) => Ok(tidy(updated, resource)),
            Reply::NotFound => bail!("cannot update {object}: it has been deleted"),
            Reply::Forbidden => bail!("cannot update {object}: it is forbidden"),
        }
    }

    /// Creates `object`, or deletes it. Either may be repeated after a lost reply.
    pub async fn set_existence(&self, object: &Object, exists: bool) -> Result<()> {
        let url = resource(object.kind())?.object_url(object.namespace(), object.name());
        let request = if exists {
            Request::patch(format!("{url}?fieldManager={FIELD_MANAGER}"))
                .header(header::CONTENT_TYPE, "application/apply-patch+yaml")
                .body(serde_json::to_vec(&*object.value)?)?
        } else {
            Request::delete(url).body(Vec::new())?
        };
        match self.server.send(request).await? {
            Reply::Forbidden => bail!("writing {object} is forbidden"),
            Reply::NotFound if exists => bail!("the namespace of {object} does not exist"),
            _ => Ok(()),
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

/// The built-in resource of `kind`, or an error that names the kind.
pub(super) fn resource(kind: &str) -> Result<&'static Resource> {
    Resource::of(kind).with_context(|| format!("caulk does not know the kind {kind}"))
}

/// A live object with its `kind` and `apiVersion` set, which the items of a list lack.
pub(super) fn tidy(mut value: Value, resource: &Resource) -> Arc<Object> {
    if let Value::Object(fields) = &mut value {
        fields.insert("kind".into(), resource.kind.into());
        fields.insert("apiVersion".into(), resource.api_version.into());
    }
    Arc::new(Object::live(value))
}
