//! A cluster with what has been read of it, or no cluster at all.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::cluster::{Cluster, Snapshot};

pub struct Session<'a> {
    cluster: Option<&'a Cluster>,
    snapshot: Snapshot,
}

impl<'a> Session<'a> {
    /// Sessions share the process's one `cluster`, and so its connection.
    pub fn new(cluster: Option<&'a Cluster>) -> Self {
        let snapshot = if cluster.is_some() {
            Snapshot::live()
        } else {
            Snapshot::offline()
        };
        Self { cluster, snapshot }
    }

    /// A session that knows only what `snapshot` holds already.
    pub fn of_snapshot(snapshot: Snapshot) -> Self {
        Self {
            cluster: None,
            snapshot,
        }
    }

    /// The result of `read` once everything that it looks at has been fetched.
    pub fn read<T>(&mut self, read: impl Fn(&Snapshot) -> T) -> Result<T> {
        match self.cluster {
            Some(cluster) => cluster.fetch_until_complete(&mut self.snapshot, read),
            None => Ok(read(&self.snapshot)),
        }
    }

    /// What could not be read so far.
    pub fn blind_spots(&self) -> BTreeSet<&str> {
        self.snapshot.blind_spots()
    }

    pub fn blind_spot_notices(&self) -> BTreeSet<String> {
        self.blind_spots()
            .into_iter()
            .map(|what| format!("{what}; caulk went on without it"))
            .collect()
    }
}
