//! The cluster as it would be after an upgrade that has not happened.

use std::sync::Arc;

use super::{Answer, Query, Resource, Snapshot};
use crate::helm::Release;
use crate::manifest::{Inventory, Object};

/// What the cluster would answer to one query.
pub struct Supposed {
    query: Query,
    answer: Answer,
}

impl Supposed {
    /// `release` would be the latest revision of the release `name`.
    pub fn release(namespace: &str, name: &str, release: Release) -> Self {
        let (namespace, name) = (namespace.to_owned(), name.to_owned());
        Self {
            query: Query::Release { namespace, name },
            answer: Answer::Release(Arc::new(release)),
        }
    }

    /// `object`, in `namespace`, would become `after`, or be deleted.
    pub fn object(object: &Object, namespace: Option<&str>, after: Option<Arc<Object>>) -> Self {
        let query = match Resource::of(object.kind()).filter(|it| it.group() == object.group()) {
            Some(resource) => Query::Get {
                resource,
                namespace: namespace.map(str::to_owned),
                name: object.name().to_owned(),
            },
            None => Query::any_kind(object, namespace),
        };
        let answer = after.map_or(Answer::Absent, Answer::Object);
        Self { query, answer }
    }
}

impl Snapshot {
    /// A cluster of which nothing is known but these facts. A later one outranks an earlier one.
    pub fn of_supposed(facts: impl IntoIterator<Item = Supposed>) -> Self {
        Self {
            is_closed: true,
            answers: facts.into_iter().map(|it| (it.query, it.answer)).collect(),
            ..Self::live()
        }
    }

    /// Runs `read` on a copy with these changes. What the copy lacks, this snapshot asks for.
    pub fn supposing<T>(&self, changes: &[Supposed], read: impl FnOnce(&Self) -> T) -> T {
        if changes.is_empty() {
            return read(self);
        }
        let mut copy = Self {
            has_cluster: self.has_cluster,
            is_complete: self.is_complete,
            is_closed: self.is_closed,
            ..Self::default()
        };
        let supposed = changes.iter().map(|change| (&change.query, &change.answer));
        for (query, answer) in self.answers.iter().chain(supposed) {
            if let Some(answer) = changed(query, answer, changes) {
                copy.insert(query.clone(), answer);
            }
        }
        let result = read(&copy);
        self.wanted.borrow_mut().extend(copy.wanted.take());
        result
    }
}

/// `answer` with the changes in it, if it is a whole list. `None` when it cannot be carried over.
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
                    if let Query::Get {
                        resource: kind,
                        namespace: place,
                        name,
                    } = &change.query
                        && kind == resource
                        && (namespace.is_none() || namespace == place)
                    {
                        objects.retain(|old| {
                            old.namespace() != place.as_deref() || old.name() != name
                        });
                        if let Answer::Object(after) = &change.answer {
                            objects.push(after.clone());
                        }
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
