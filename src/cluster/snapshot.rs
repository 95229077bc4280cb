//! What is known of a cluster so far, as plain data.

mod instances;
pub mod supposing;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;
use std::sync::Arc;

use super::Served;
use super::resource::Resource;
use crate::helm::Release;
use crate::manifest::{Fields, Inventory, Object};

/// The result of looking something up in the cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Seen<T> {
    Found(T),
    Absent,
    /// Offline, or forbidden.
    Hidden,
    /// Not fetched yet. A result that depends on this is thrown away.
    Pending,
}

impl<T> Seen<T> {
    /// What was found, if anything.
    pub fn found(self) -> Option<T> {
        match self {
            Self::Found(value) => Some(value),
            _ => None,
        }
    }

    /// Whether the cluster has said that there is no such thing.
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    /// Whether the answer has yet to be fetched.
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Pending)
    }

    /// Whether the cluster has answered, either way.
    pub fn is_known(&self) -> bool {
        matches!(self, Self::Found(_) | Self::Absent)
    }

    /// Looks inside what was found. Finding nothing there makes it absent.
    pub fn and_then<U>(self, inner: impl FnOnce(T) -> Option<U>) -> Seen<U> {
        match self {
            Self::Found(value) => inner(value).map_or(Seen::Absent, Seen::Found),
            Self::Absent => Seen::Absent,
            Self::Hidden => Seen::Hidden,
            Self::Pending => Seen::Pending,
        }
    }
}

/// A TLS handshake to make, in order to see a serving certificate.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Handshake {
    pub route: Route,
    pub host: String,
}

/// How to reach a backend for a handshake.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Route {
    Forward {
        namespace: String,
        pod: String,
        port: u16,
    },
    Direct(SocketAddr),
}

/// Something that a decision has asked of the cluster.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Query {
    Get {
        resource: &'static Resource,
        namespace: Option<String>,
        name: String,
    },
    List {
        resource: &'static Resource,
        namespace: Option<String>,
        selector: String,
    },
    GetAnyKind {
        api_version: String,
        kind: String,
        namespace: Option<String>,
        name: String,
    },
    Discovery {
        api_version: String,
    },
    Instances {
        crd: String,
        versions: Vec<String>,
    },
    SecretNames {
        namespace: String,
    },
    Release {
        namespace: String,
        name: String,
    },
    Revision {
        namespace: String,
        name: String,
        revision: u64,
    },
    Handshake(Handshake),
    Guard,
}

impl Query {
    fn any_kind(object: &Object, namespace: Option<&str>) -> Self {
        Self::GetAnyKind {
            api_version: object.api_version().to_owned(),
            kind: object.kind().to_owned(),
            namespace: namespace.map(str::to_owned),
            name: object.name().to_owned(),
        }
    }
}

/// The cluster's answer to a [`Query`].
pub(super) enum Answer {
    Object(Arc<Object>),
    Objects(Inventory),
    Release(Arc<Release>),
    Served(Served),
    Absent,
    /// Says what could not be read.
    Hidden(String),
}

/// The answers fetched so far, and the queries that are still open.
#[derive(Default)]
pub struct Snapshot {
    has_cluster: bool,
    /// What it does not hold does not exist.
    is_complete: bool,
    /// What it does not hold cannot be seen.
    is_closed: bool,
    answers: HashMap<Query, Answer>,
    wanted: RefCell<BTreeSet<Query>>,
}

impl Snapshot {
    /// Shows nothing and asks for nothing.
    pub fn offline() -> Self {
        Self::default()
    }

    /// Starts empty, and notes what it is asked for.
    pub fn live() -> Self {
        Self {
            has_cluster: true,
            ..Self::default()
        }
    }

    /// A whole cluster as plain data, on which decisions can be tested without a server.
    pub fn of_objects(objects: Vec<Arc<Object>>) -> Self {
        let mut snapshot = Self {
            is_complete: true,
            ..Self::live()
        };
        let mut by_kind = HashMap::<_, Vec<_>>::new();
        for object in objects {
            match Resource::of(object.kind()) {
                Some(resource) => by_kind.entry(resource).or_default().push(object),
                None => snapshot.insert(
                    Query::any_kind(&object, object.namespace()),
                    Answer::Object(object),
                ),
            }
        }
        for (resource, objects) in by_kind {
            let query = Query::List {
                resource,
                namespace: None,
                selector: String::new(),
            };
            snapshot.insert(query, Answer::Objects(Inventory::new(objects, None)));
        }
        snapshot
    }

    /// Adds a release to [`Self::of_objects`], with the revisions before its last manifest's,
    /// latest first.
    pub fn with_release(
        mut self,
        namespace: &str,
        name: &str,
        release: Release,
        earlier: impl IntoIterator<Item = Inventory>,
    ) -> Self {
        let (namespace, name) = (namespace.to_owned(), name.to_owned());
        for (revision, earlier) in (1..release.revision).rev().zip(earlier) {
            let query = Query::Revision {
                namespace: namespace.clone(),
                name: name.clone(),
                revision,
            };
            self.insert(query, Answer::Objects(earlier));
        }
        self.insert(
            Query::Release { namespace, name },
            Answer::Release(Arc::new(release)),
        );
        self
    }

    /// False offline.
    pub fn has_cluster(&self) -> bool {
        self.has_cluster
    }

    /// One object of a kind that caulk knows.
    pub fn get(&self, kind: &str, namespace: Option<&str>, name: &str) -> Seen<&Object> {
        let Some(resource) = Resource::of(kind) else {
            return Seen::Hidden;
        };
        if !self.has_cluster || resource.namespaced && namespace.is_none() {
            return Seen::Hidden;
        }
        let namespace = if resource.namespaced { namespace } else { None };
        for scope in [None, namespace] {
            let whole_list = Query::List {
                resource,
                namespace: scope.map(str::to_owned),
                selector: String::new(),
            };
            if let Some(Answer::Objects(all)) = self.answers.get(&whole_list) {
                return all
                    .find(kind, namespace, name)
                    .map_or(Seen::Absent, Seen::Found);
            }
        }
        self.object(Query::Get {
            resource,
            namespace: namespace.map(str::to_owned),
            name: name.to_owned(),
        })
    }

    /// The cluster's version of a rendered object, of whatever kind.
    pub fn live_version(&self, object: &Object, namespace: Option<&str>) -> Seen<&Object> {
        if Resource::of(object.kind()).is_some_and(|resource| resource.group() == object.group()) {
            self.get(object.kind(), namespace, object.name())
        } else {
            self.object(Query::any_kind(object, namespace))
        }
    }

    /// The objects of a kind that match a label selector; without a namespace, from all.
    pub fn list(&self, kind: &str, namespace: Option<&str>, selector: &str) -> Seen<&Inventory> {
        let Some(resource) = Resource::of(kind) else {
            return Seen::Hidden;
        };
        self.objects(Query::List {
            resource,
            namespace: namespace.map(str::to_owned),
            selector: selector.to_owned(),
        })
    }

    /// Whether the cluster is known not to serve the API version and kind of `object`.
    pub fn lacks_api_of(&self, object: &Object) -> bool {
        let api_version = object.api_version().to_owned();
        match self.object(Query::Discovery { api_version }) {
            Seen::Found(list) => {
                let mut resources = list.value["resources"].items().iter();
                !resources.any(|resource| resource["kind"] == object.kind())
            }
            seen => seen.is_absent() && !self.is_complete,
        }
    }

    /// The Secrets of a namespace, without their data.
    pub fn secret_names(&self, namespace: &str) -> Seen<&Inventory> {
        self.objects(Query::SecretNames {
            namespace: namespace.to_owned(),
        })
    }

    /// What Helm will compare the release's next manifest with.
    pub fn release(&self, namespace: &str, name: &str) -> Seen<&Release> {
        let query = Query::Release {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        };
        self.ask(query).and_then(|answer| match answer {
            Answer::Release(release) => Some(release.as_ref()),
            _ => None,
        })
    }

    /// The manifest and hooks of one revision.
    pub fn revision(&self, namespace: &str, name: &str, revision: u64) -> Seen<&Inventory> {
        self.objects(Query::Revision {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            revision,
        })
    }

    /// The MutatingAdmissionPolicy of `caulk guard`, if it is there and bound.
    pub fn guard(&self) -> Option<&Object> {
        self.object(Query::Guard).found()
    }

    /// The chain that was served, or why none was seen.
    pub fn handshake(&self, handshake: Handshake) -> Seen<&Served> {
        let answer = self.ask(Query::Handshake(handshake));
        answer.and_then(|answer| match answer {
            Answer::Served(served) => Some(served),
            _ => None,
        })
    }

    /// What could not be read, for the user to know.
    pub fn blind_spots(&self) -> BTreeSet<&str> {
        let hidden = self.answers.values().filter_map(|answer| match answer {
            Answer::Hidden(what) => Some(what.as_str()),
            _ => None,
        });
        hidden.collect()
    }

    fn object(&self, query: Query) -> Seen<&Object> {
        self.ask(query).and_then(|answer| match answer {
            Answer::Object(object) => Some(object.as_ref()),
            _ => None,
        })
    }

    fn objects(&self, query: Query) -> Seen<&Inventory> {
        self.ask(query).and_then(|answer| match answer {
            Answer::Objects(objects) => Some(objects),
            _ => None,
        })
    }

    fn ask(&self, query: Query) -> Seen<&Answer> {
        match self.answers.get(&query) {
            Some(Answer::Absent) => Seen::Absent,
            Some(Answer::Hidden(_)) => Seen::Hidden,
            Some(answer) => Seen::Found(answer),
            None if self.is_complete => Seen::Absent,
            None if self.has_cluster && !self.is_closed => {
                self.wanted.borrow_mut().insert(query);
                Seen::Pending
            }
            None => Seen::Hidden,
        }
    }

    /// The queries that have gone unanswered since the last call.
    pub(super) fn take_wanted(&mut self) -> BTreeSet<Query> {
        self.wanted.take()
    }

    /// Stores an answer.
    pub(super) fn insert(&mut self, query: Query, answer: Answer) {
        self.answers.insert(query, answer);
    }
}
