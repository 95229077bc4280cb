//! Stands in for a node under a real kube-controller-manager: it starts the pods of one namespace,
//! and has the API server call in turn each ready one that its Service selects.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use caulk::manifest::Fields;
use caulk::trust::has_all;
use serde_json::{Value, json};

use super::api::{self, Api};
use super::backend::Backend;
use super::calls::{PROBE_LABEL, admit};
use super::certificates::Pair;

/// From a pod's start, when it reads its Secret, until it is ready.
const START_UP: Duration = Duration::from_millis(500);
const INTERVAL: Duration = Duration::from_millis(50);

/// A pod whose image has the tag `missing` never starts.
#[derive(Default)]
pub struct Node {
    /// No new pod starts meanwhile.
    pub is_full: AtomicBool,
    pub is_stopped: AtomicBool,
    /// The outcome of each call since this was last emptied.
    pub calls: Mutex<Vec<Result<(), String>>>,
}

impl Node {
    /// Runs until it is stopped.
    pub fn run(&self, api: &Api, namespace: &str, backend: &Backend) {
        let mut started = BTreeMap::<String, (Instant, Pair)>::new();
        while !self.is_stopped.load(Ordering::SeqCst) {
            let services = api.get(&api::collection("Service", namespace));
            let (selector, mut has_endpoint) = (&services["items"][0]["spec"]["selector"], false);
            for pod in api.get(&api::collection("Pod", namespace))["items"].items() {
                let uid = pod["metadata"]["uid"].text();
                let is_selected = has_all(selector, &pod["metadata"]["labels"]);
                match started.get(uid) {
                    None => started.extend(
                        self.start(api, namespace, pod)
                            .map(|it| (uid.into(), (Instant::now(), it))),
                    ),
                    Some(_) if pod["status"]["phase"] == "Running" && !is_selected => {}
                    Some((_, pair)) if pod["status"]["phase"] == "Running" => {
                        has_endpoint = true;
                        backend.serve(pair);
                        let call = admit(api, namespace, PROBE_LABEL).map(drop);
                        self.calls.lock().unwrap().push(call);
                    }
                    Some((since, _)) if since.elapsed() >= START_UP => report_ready(api, pod),
                    Some(_) => {}
                }
            }
            if !has_endpoint && backend.calls() > 0 {
                self.calls
                    .lock()
                    .unwrap()
                    .push(Err("the Service has no ready pod".into()));
            }
            thread::sleep(INTERVAL);
        }
    }

    /// The pair that the pod reads, if it can start.
    fn start(&self, api: &Api, namespace: &str, pod: &Value) -> Option<Pair> {
        let image = pod["spec"]["containers"][0]["image"].text();
        if image.ends_with(":missing") || self.is_full.load(Ordering::SeqCst) {
            return None;
        }
        let name = pod["spec"]["volumes"][0]["secret"]["secretName"].text();
        let secret = api.try_get(&api::path("Secret", namespace, name)).ok()?;
        Some(Pair::from_secret(&secret))
    }
}

fn report_ready(api: &Api, pod: &Value) {
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": jiff::Timestamp::now().to_string()});
    let status = json!({"status": {"phase": "Running", "conditions": [ready]}});
    let metadata = &pod["metadata"];
    let path = api::path("Pod", metadata["namespace"].text(), metadata["name"].text());
    // It may have been deleted since.
    _ = api.send(
        http::Method::PATCH,
        &format!("{path}/status"),
        "application/merge-patch+json",
        Some(&status),
    );
}
