//! The cluster as it would be after an upgrade that has not happened.

use std::sync::Arc;

use super::{Answer, Query, Resource, Snapshot};
use crate::helm::Release;
use crate::manifest::{Inventory, Object};

/// What an upgrade would make of one object.
pub struct Supposed<'a> {
    /// As a manifest has it.
    pub object: &'a Object,
    pub namespace: Option<&'a str>,
    /// `None` when it is deleted.
    pub after: Option<Arc<Object>>,
}

impl Snapshot {
    /// Runs `read` on a copy with these changes, and perhaps a new revision of the release of this
    /// namespace and name. What the copy lacks, this snapshot asks for.
    pub fn supposing<T>(
        &self,
        changes: &[Supposed],
        release: Option<(&str, &str, Release)>,
        read: impl FnOnce(&Self) -> T,
    ) -> T {
        let mut copy = Self {
            has_cluster: self.has_cluster,
            is_complete: self.is_complete,
            ..Self::default()
        };
        for (query, answer) in &self.answers {
            copy.answers
                .extend(changed(query, answer, changes).map(|answer| (query.clone(), answer)));
        }
        for change in changes {
            let answer = change.after.clone().map_or(Answer::Absent, Answer::Object);
            copy.insert(change.query(), answer);
        }
        if let Some((namespace, name, release)) = release {
            copy = copy.with_release(namespace, name, release, None);
        }
        let result = read(&copy);
        self.wanted.borrow_mut().extend(copy.wanted.take());
        result
    }
}

impl Supposed<'_> {
    fn resource(&self) -> Option<&'static Resource> {
        Resource::of(self.object.kind()).filter(|it| it.group() == self.object.group())
    }

    fn query(&self) -> Query {
        match self.resource() {
            Some(resource) => Query::Get {
                resource,
                namespace: self.namespace.map(str::to_owned),
                name: self.object.name().to_owned(),
            },
            None => Query::any_kind(self.object, self.namespace),
        }
    }
}

/// `None` for an answer that cannot be carried over.
fn changed(query: &Query, answer: &Answer, changes: &[Supposed]) -> Option<Answer> {
    Some(match answer {
        Answer::Objects(listed) => {
            let mut objects = listed.shared_objects().to_vec();
            if let Query::List {
                resource,
                namespace,
                selector,
            } = query
                && selector.is_empty()
            {
                for change in changes {
                    let is_in_scope =
                        namespace.is_none() || namespace.as_deref() == change.namespace;
                    if is_in_scope && change.resource() == Some(resource) {
                        let name = (change.namespace, change.object.name());
                        objects.retain(|old| (old.namespace(), old.name()) != name);
                        objects.extend(change.after.clone());
                    }
                }
            }
            Answer::Objects(Inventory::new(objects, listed.namespace()))
        }
        Answer::Object(object) => Answer::Object(object.clone()),
        Answer::Release(release) => Answer::Release(release.clone()),
        Answer::Absent => Answer::Absent,
        Answer::Hidden(what) => Answer::Hidden(what.clone()),
        Answer::Served(_) => return None,
    })
}
