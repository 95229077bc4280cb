//! The only code that talks to an API server, and the only async code.
//!
//! Everything else reads a [`Snapshot`], which notes what it was asked for and
//! did not have. [`Cluster::fetch_until_complete`] fetches that and runs the reader again,
//! so only the objects that a decision depends on are ever read.

mod address;
mod capabilities;
mod client;
mod credential_helper;
mod credentials;
mod dry_run;
mod failure;
pub mod guard;
mod handshake;
mod instances;
mod kubeconfig;
mod pod;
mod proxy;
mod records;
mod refusal;
mod resource;
mod server;
mod snapshot;
mod tls;
mod transport;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use client::Client;
pub use client::FIELD_MANAGER;
pub use dry_run::{DryRunResult, Ruling, Verb, Write};
pub use handshake::{Served, Unserved};
pub use kubeconfig::Kubeconfig;
pub use records::ReleaseName;
pub use refusal::{Refusal, harmless, refusals};
pub use snapshot::supposing::Supposed;
use snapshot::{Answer, Query};
pub use snapshot::{Handshake, Route, Seen, Snapshot};

use crate::helm::{KubeFlags, Storage};
use crate::manifest::{Fields, Object};

const RETRIES: usize = 4;
const CONCURRENT_REQUESTS: usize = 32;
/// Higher, so that silent backends wait out one time-out together.
const CONCURRENT_HANDSHAKES: usize = 256;

/// The cluster could not be read at all.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Unreachable(anyhow::Error);

/// Connects on first use, and once: threads share the connection, or the reason for having none.
pub struct Cluster {
    flags: KubeFlags,
    connection: OnceLock<Result<Connection>>,
}

struct Connection {
    client: Client,
    runtime: Runtime,
}

/// Does not wait, when dropped, for a credential helper that hangs.
struct Runtime(Option<tokio::runtime::Runtime>);

impl Runtime {
    fn run<T>(&self, future: impl Future<Output = Result<T>>) -> Result<T> {
        self.0
            .as_ref()
            .context("the runtime has shut down")?
            .block_on(future)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl Cluster {
    /// The cluster that `flags` name. Nothing is sent yet.
    pub fn new(flags: KubeFlags) -> Self {
        Self {
            flags,
            connection: OnceLock::new(),
        }
    }

    /// Where Helm keeps its records. `None` for outside the cluster.
    pub fn storage(&self) -> Option<Storage> {
        Storage::of_driver(self.flags.driver.as_deref())
    }

    fn connection(&self) -> Result<&Connection> {
        let connection = self
            .connection
            .get_or_init(|| Connection::open(&self.flags));
        connection.as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    /// Runs `read` until `snapshot` holds everything that it asks for.
    pub fn fetch_until_complete<T>(
        &self,
        snapshot: &mut Snapshot,
        read: impl Fn(&Snapshot) -> T,
    ) -> Result<T> {
        loop {
            let result = read(snapshot);
            let wanted = snapshot.take_wanted();
            if wanted.is_empty() {
                return Ok(result);
            }
            for (query, answer) in self.fetch(wanted).map_err(Unreachable)? {
                snapshot.insert(query, answer);
            }
        }
    }

    fn fetch(&self, wanted: BTreeSet<Query>) -> Result<Vec<(Query, Answer)>> {
        let Connection { client, runtime } = self.connection()?;
        let storage = self.storage();
        let (handshakes, requests) = wanted
            .into_iter()
            .partition(|query| matches!(query, Query::Handshake(_)));
        let (mut answers, served) = runtime.run(futures_util::future::try_join(
            answer_all(client, storage, requests, CONCURRENT_REQUESTS),
            answer_all(client, storage, handshakes, CONCURRENT_HANDSHAKES),
        ))?;
        answers.extend(served);
        Ok(answers)
    }

    /// Sets fields of a live object, unless it has changed since it was read.
    pub fn update(&self, object: &Object, fields: &[(String, Value)]) -> Result<()> {
        let Connection { client, runtime } = self.connection()?;
        runtime.run(client.update(object, fields)).map(drop)
    }

    /// Creates `object`, unless it is there.
    pub fn create(&self, object: &Object) -> Result<()> {
        let Connection { client, runtime } = self.connection()?;
        runtime.run(client.set_existence(object, true))
    }

    /// Deletes `object`, unless it is gone.
    pub fn delete(&self, object: &Object) -> Result<()> {
        let Connection { client, runtime } = self.connection()?;
        runtime.run(client.set_existence(object, false))
    }

    /// Like [`Self::update`], but leaves the fields without an owner. If caulk owned them, the next
    /// server-side apply that changes one would conflict.
    pub fn update_without_owning(&self, object: &Object, fields: &[(String, Value)]) -> Result<()> {
        let Connection { client, runtime } = self.connection()?;
        let updated = runtime.run(client.update(object, fields))?;
        let mut outcome = self.drop_own_manager(&updated);
        // A controller may answer the first write before the second has arrived.
        for _ in 0..RETRIES {
            if outcome.is_ok() {
                break;
            }
            let current = self.fetch_until_complete(&mut Snapshot::live(), |snapshot| {
                snapshot
                    .get(object.kind(), object.namespace(), object.name())
                    .found()
                    .cloned()
            })?;
            outcome = current.map_or(Ok(()), |current| self.drop_own_manager(&current));
        }
        outcome.context("the change was made, but caulk still owns the field")
    }

    fn drop_own_manager(&self, object: &Object) -> Result<()> {
        let mut managers = object.value["metadata"]["managedFields"].items().to_vec();
        managers.retain(|entry| entry["manager"] != FIELD_MANAGER);
        if managers.is_empty() {
            // The server ignores an empty list, and takes this to mean one.
            managers.push(json!({}));
        }
        self.update(
            object,
            &[("/metadata/managedFields".into(), managers.into())],
        )
    }
}

impl Connection {
    fn open(flags: &KubeFlags) -> Result<Self> {
        let runtime = Runtime(Some(
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?,
        ));
        let client = runtime.run(Client::connect(flags))?;
        Ok(Self { client, runtime })
    }
}

async fn answer_all(
    client: &Client,
    storage: Option<Storage>,
    queries: Vec<Query>,
    at_once: usize,
) -> Result<Vec<(Query, Answer)>> {
    let answers = stream::iter(queries).map(async |query| {
        let answer = client.answer(&query, storage).await?;
        Ok((query, answer))
    });
    answers.buffer_unordered(at_once).try_collect().await
}
