//! A cluster with what has been read of it, or no cluster at all.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::cluster::{Cluster, Snapshot, Supposed};
use crate::input::Inputs;
use crate::trust::Graph;

/// Runs decisions on a snapshot of the cluster, and fetches what they ask for.
pub struct Session<'a> {
    cluster: Option<&'a Cluster>,
    snapshot: Snapshot,
    /// Changes that decisions see, although they have not been made.
    supposed: Vec<Supposed>,
}

impl<'a> Session<'a> {
    /// Sessions share the process's one `cluster`, and so its connection.
    pub fn new(cluster: Option<&'a Cluster>) -> Self {
        let snapshot = if cluster.is_some() {
            Snapshot::live()
        } else {
            Snapshot::offline()
        };
        Self::starting_from(cluster, snapshot)
    }

    /// A session that knows what `snapshot` holds, and without a `cluster` nothing more.
    pub fn starting_from(cluster: Option<&'a Cluster>, snapshot: Snapshot) -> Self {
        Self {
            cluster,
            snapshot,
            supposed: Vec::new(),
        }
    }

    /// The result of `read` once everything that it looks at has been fetched.
    pub fn read<T>(&mut self, read: impl Fn(&Snapshot) -> T) -> Result<T> {
        let read = |snapshot: &Snapshot| snapshot.supposing(&self.supposed, &read);
        match self.cluster {
            Some(cluster) => cluster.fetch_until_complete(&mut self.snapshot, read),
            None => Ok(read(&self.snapshot)),
        }
    }

    /// The same for a question about the graph of `inputs`.
    pub fn inspect<T>(&mut self, inputs: &Inputs, ask: impl Fn(&Graph) -> T) -> Result<T> {
        self.read(|snapshot| ask(&Graph::build(inputs.context(snapshot))))
    }

    /// From here on, decisions see the cluster as if these changes had been made.
    pub fn suppose(&mut self, changes: impl IntoIterator<Item = Supposed>) {
        self.supposed.extend(changes);
    }

    /// What could not be read so far.
    pub fn blind_spots(&self) -> BTreeSet<&str> {
        self.snapshot.blind_spots()
    }

    /// The same, as notices for a report.
    pub fn blind_spot_notices(&self) -> BTreeSet<String> {
        self.blind_spots()
            .into_iter()
            .map(|what| format!("{what}; caulk went on without it"))
            .collect()
    }
}
