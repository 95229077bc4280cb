//! What `caulk doctor` costs on a large cluster: requests, by the audit log, and time lost to
//! silent backends.
//!
//! Run `scripts/install-test-tools`, then `cargo bench --bench doctor`.

#[path = "../tests/cluster/doctor/fixture/mod.rs"]
mod fixture;
#[path = "../tests/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use fixture::account::Account;
use fixture::installation::Installation;
use fixture::listener::Silent;
use support::certificates::{Authority, base64};
use support::cluster::{Cluster, unique_name};

/// The size of the cluster at each step. Each grows one thing: trust points, Secrets, then
/// backends.
const STEPS: [Size; 5] = [
    Size {
        points: 50,
        secrets: 0,
        backends: 5,
    },
    Size {
        points: 460,
        secrets: 0,
        backends: 5,
    },
    Size {
        points: 460,
        secrets: 5000,
        backends: 5,
    },
    Size {
        points: 480,
        secrets: 5000,
        backends: 10,
    },
    Size {
        points: 500,
        secrets: 5000,
        backends: 20,
    },
];
const SILENT_BACKENDS: [usize; 3] = [0, 1, 5];
const TIMED_RUNS: usize = 3;

#[derive(Clone, Copy)]
struct Size {
    points: usize,
    secrets: usize,
    backends: usize,
}

fn main() {
    let cluster = fixture::private_cluster();
    let mut estate = Estate::new(&cluster);

    println!("trust points  unrelated Secrets  backends  requests  for Secrets");
    for size @ Size {
        points,
        secrets,
        backends,
    } in STEPS
    {
        estate.grow_to(size);
        let account = Account::unrestricted(&cluster);
        assert_eq!(estate.examine(&account).healthy, points);
        let requests = account.requests();
        let for_secrets = requests
            .iter()
            .filter(|request| request.resource == "secrets")
            .count();
        println!(
            "{points:12}  {secrets:17}  {backends:8}  {:8}  {for_secrets:11}",
            requests.len()
        );
    }

    println!(
        "\nsilent backends  unknown trust points  best of {TIMED_RUNS} \
         (a handshake's time-out is 5 s)"
    );
    let account = Account::unrestricted(&cluster);
    for count in SILENT_BACKENDS {
        estate.silence(count);
        let Run { time, healthy } = (0..TIMED_RUNS)
            .map(|_| estate.examine(&account))
            .min()
            .unwrap();
        println!(
            "{count:15}  {:20}  {:7.2} s",
            estate.points - healthy,
            time.as_secs_f64()
        );
    }
}

/// Healthy backends, each in its own namespace, with trust points and unrelated Secrets spread over
/// them.
struct Estate<'a> {
    cluster: &'a Cluster,
    authority: Authority,
    backends: Vec<Installation<'a>>,
    silent: Vec<Silent>,
    points: usize,
    secrets: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    time: Duration,
    healthy: usize,
}

impl<'a> Estate<'a> {
    fn new(cluster: &'a Cluster) -> Self {
        let authority = Authority::new("benchmark CA");
        Self {
            cluster,
            authority,
            backends: Vec::new(),
            silent: Vec::new(),
            points: 0,
            secrets: 0,
        }
    }

    fn grow_to(&mut self, size: Size) {
        while self.backends.len() < size.backends {
            let backend = Installation::on(self.cluster, "web");
            backend.running(&self.authority);
            self.backends.push(backend);
        }
        // The newest backends come first, so that each gets a trust point.
        let in_turn = || self.backends.iter().rev().cycle();
        for backend in in_turn().take(size.points - self.points) {
            let mut configuration = backend.configuration(&self.authority.bundle());
            configuration["metadata"]["name"] = unique_name("point").into();
            backend.api.create(&configuration);
        }
        for backend in in_turn().take(size.secrets - self.secrets) {
            backend.store(
                &unique_name("unrelated"),
                &json!({"password": base64([b'x'; 1024])}),
            );
        }
        (self.points, self.secrets) = (size.points, size.secrets);
    }

    /// Gives each of the first `count` backends a replica that never answers.
    fn silence(&mut self, count: usize) {
        for backend in &self.backends[self.silent.len()..count] {
            let listener = Silent::start();
            backend.add_pod("silent", listener.port());
            self.silent.push(listener);
        }
    }

    fn examine(&self, account: &Account) -> Run {
        let mut doctor = self.backends[0].caulk();
        doctor
            .args(["doctor", "--format=json"])
            .env("KUBECONFIG", account.kubeconfig());
        let started = Instant::now();
        let output = doctor.output().expect("caulk starts");
        let time = started.elapsed();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let report: Value = serde_json::from_slice(&output.stdout).expect("a JSON report");
        let points = report["trustPoints"].as_array().expect("trust points");
        Run {
            time,
            healthy: points
                .iter()
                .filter(|point| point["verdict"] == "healthy")
                .count(),
        }
    }
}
