//! A release whose pods run under a real kube-controller-manager, with calls all the while.

use std::sync::LazyLock;
use std::sync::atomic::Ordering;
use std::thread;

use serde_json::{Value, json};

use crate::support::backend::Backend;
use crate::support::certificates::unbase64;
use crate::support::cluster::{Cluster, Options};
use crate::support::helm::Mode;
use crate::support::node::Node;
use crate::support::wait::wait_until;
use crate::upgrade::release::Release;
use crate::upgrade::webhook::WEBHOOK;

pub static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    Cluster::start(&Options {
        controllers: true,
        ..Options::default()
    })
});

/// Ends the node's thread, after a panic too.
struct Running<'a>(&'a Node);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.is_stopped.store(true, Ordering::SeqCst);
    }
}

/// Installs two replicas of the `genca` chart with plain Helm, and returns the calls that fail
/// during `history` or right after it.
pub fn failed_calls(mode: Mode, history: impl FnOnce(&mut Release, &Node)) -> Vec<String> {
    failed_calls_with(json!({}), mode, history)
}

/// The same with more `values`.
pub fn failed_calls_with(
    values: Value,
    mode: Mode,
    history: impl FnOnce(&mut Release, &Node),
) -> Vec<String> {
    let (backend, node) = (Backend::start(), Node::default());
    let defaults =
        json!({"port": backend.port(), "paused": false, "replicas": 2, "workload": "Deployment"});
    let mut release = Release::on(&CLUSTER, mode, "genca", defaults);
    release.set(values);
    release.install().succeeds();
    backend.stand_behind(&release.live("Service"));
    let namespace = release.helm.namespace.clone();
    thread::scope(|scope| {
        let _running = Running(&node);
        scope.spawn(|| node.run(&CLUSTER.api(), &namespace, &backend));
        wait_for_rollout(&release);
        wait_until("the first call", || backend.calls() > 0);
        history(&mut release, &node);
        let so_far = node.calls.lock().unwrap().len();
        wait_until("more calls", || {
            node.calls.lock().unwrap().len() > so_far + 10
        });
    });
    let calls = node.calls.into_inner().unwrap().into_iter();
    calls.filter_map(Result::err).collect()
}

pub fn wait_for_rollout(release: &Release) {
    wait_until("the rollout", || {
        let deployment = release.live(release.values["workload"].as_str().unwrap());
        let status = &deployment["status"];
        status["observedGeneration"] == deployment["metadata"]["generation"]
            && ["replicas", "updatedReplicas", "readyReplicas"]
                .iter()
                .all(|it| status[it] == release.values["replicas"])
    });
}

pub fn trusted_cas(release: &Release) -> usize {
    let bundle = &release.live(WEBHOOK)["webhooks"][0]["clientConfig"]["caBundle"];
    unbase64(bundle.as_str().unwrap())
        .matches("BEGIN CERTIFICATE")
        .count()
}
