//! The only code that talks to an API server, and the only async code.
//!
//! Everything else reads a [`Snapshot`], which notes what it was asked for and
//! did not have. [`Cluster::settle`] fetches that and runs the reader again,
//! so only the objects that a decision depends on are ever read.

mod client;
mod connect;
mod handshake;
mod resource;
mod snapshot;
mod transport;

use std::cell::OnceCell;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use client::Client;
pub use connect::Kubeconfig;
use snapshot::{Answer, Query};
pub use snapshot::{Handshake, Route, Seen, Snapshot};

use crate::helm::{KubeFlags, Storage};
use crate::manifest::Object;

const CONCURRENT_REQUESTS: usize = 32;
/// Higher, so that silent backends wait out one time-out together.
const CONCURRENT_HANDSHAKES: usize = 256;

/// Connects on first use.
pub struct Cluster {
    flags: KubeFlags,
    connection: OnceCell<Connection>,
}

struct Connection {
    client: Client,
    runtime: Runtime,
}

/// Does not wait, when dropped, for a credential helper that hangs.
struct Runtime(Option<tokio::runtime::Runtime>);

impl Runtime {
    fn run<T>(&self, future: impl Future<Output = Result<T>>) -> Result<T> {
        self.0.as_ref().context("the runtime has shut down")?.block_on(future)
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
    pub fn new(flags: KubeFlags) -> Self {
        Self { flags, connection: OnceCell::new() }
    }

    fn connection(&self) -> Result<&Connection> {
        if let Some(connection) = self.connection.get() {
            return Ok(connection);
        }
        let runtime = Runtime(Some(tokio::runtime::Builder::new_current_thread().enable_all().build()?));
        let client = runtime.run(Client::connect(&self.flags))?;
        Ok(self.connection.get_or_init(|| Connection { client, runtime }))
    }

    /// Runs `read` until `snapshot` holds everything that it asks for.
    pub fn settle<T>(&self, snapshot: &mut Snapshot, read: impl Fn(&Snapshot) -> T) -> Result<T> {
        loop {
            let result = read(snapshot);
            let wanted = snapshot.take_wanted();
            if wanted.is_empty() {
                return Ok(result);
            }
            let Connection { client, runtime } = self.connection()?;
            let storage = Storage::of_driver(self.flags.driver.as_deref());
            let fetch = |queries: Vec<Query>, at_once| {
                let answer =
                    move |query| async move { client.answer(&query, storage).await.map(|answer| (query, answer)) };
                stream::iter(queries).map(answer).buffer_unordered(at_once).try_collect::<Vec<(Query, Answer)>>()
            };
            let (handshakes, requests) = wanted.into_iter().partition(|query| matches!(query, Query::Handshake(_)));
            let both = futures_util::future::try_join(
                fetch(requests, CONCURRENT_REQUESTS),
                fetch(handshakes, CONCURRENT_HANDSHAKES),
            );
            let (requests, handshakes) = runtime.run(both)?;
            requests.into_iter().chain(handshakes).for_each(|(query, answer)| snapshot.insert(query, answer));
        }
    }

    /// Sets fields of a live object, unless it has changed since it was read.
    pub fn update(&self, object: &Object, fields: &[(String, Value)]) -> Result<()> {
        let Connection { client, runtime } = self.connection()?;
        runtime.run(client.update(object, fields))
    }
}
