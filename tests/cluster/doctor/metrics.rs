//! `--format prometheus` and the example alerts, in a real Prometheus.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::doctor::fixture::installation::Installation;
use crate::doctor::fixture::listener::{Closed, plain_http};
use crate::support::certificates::Authority;
use crate::support::command::{isolated, run};
use crate::support::tools;
use crate::support::wait::wait_for;

struct Prometheus {
    process: Child,
    port: u16,
}

impl Prometheus {
    /// Scrapes a loopback port, and evaluates the example alerts.
    fn start(home: &Path, target: u16) -> Self {
        let alerts = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/examples/doctor-alerts.yaml");
        let targets = json!([{"targets": [format!("127.0.0.1:{target}")]}]);
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [alerts],
            "scrape_configs": [{"job_name": "caulk", "static_configs": targets}],
        });
        fs::write(home.join("prometheus.yml"), config.to_string()).unwrap();
        let port = Closed::reserve().port();
        let process = isolated(&tools::extra("prometheus"), home)
            .arg(format!("--web.listen-address=127.0.0.1:{port}"))
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { process, port }
    }

    fn alerts(&self) -> Option<Vec<Value>> {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).ok()?;
        stream
            .write_all(b"GET /api/v1/alerts HTTP/1.0\r\n\r\n")
            .ok()?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).ok()?;
        let body: Value = serde_json::from_str(reply.split_once("\r\n\r\n")?.1).ok()?;
        body["data"]["alerts"].as_array().cloned()
    }

    /// The name and object of each alert, once all rules have seen a scrape.
    fn settled_alerts(&self) -> Option<Vec<Value>> {
        let mut raised = Vec::new();
        for alert in self.alerts()? {
            let labels = &alert["labels"];
            if labels["alertname"] == "CaulkIsNotReporting" {
                return None;
            }
            raised.push(json!([labels["alertname"], labels["name"]]));
        }
        raised.sort_by_key(Value::to_string);
        (raised.len() >= 3).then_some(raised)
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Prometheus; run scripts/test"]
fn the_example_alerts_name_what_is_broken_or_about_to_be() {
    let (healthy, (broken, _)) = (Installation::healthy(), Installation::drifted());
    let ending = Installation::new("ending");
    let authority = Authority::valid("CA", time::Duration::days(-9)..time::Duration::days(1));
    ending.running(&authority);
    ending.register(&authority.bundle());
    let flags = [&broken.name, &ending.name, "--format=prometheus"];
    let outcome = run(&mut healthy.doctor(&flags));
    assert_eq!(outcome.code, Some(1));

    let home = healthy.cluster.scratch();
    let prometheus = Prometheus::start(home.path(), plain_http(outcome.stdout.leak()));

    assert_eq!(
        wait_for("the alerts", || prometheus.settled_alerts()),
        [
            json!(["CaulkCallsFail", broken.name]),
            json!(["CaulkCallsWillFail", ending.name]),
            json!(["CaulkCertificateExpires", ending.name]),
        ]
    );
}
