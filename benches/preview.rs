//! What `caulk plan` costs beside the upgrade itself, and `caulk audit` on a large cluster.
//!
//! Run `scripts/install-test-tools`, then `cargo bench --bench preview`. Needs GNU `time`.

#[path = "../tests/support/mod.rs"]
mod support;

use std::fs;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};

use support::api;
use support::certificates::{base64, unbase64};
use support::cluster::{Cluster, Options};
use support::command::run;
use support::helm::{Helm, Mode};
use support::tools;

const ROUNDS: usize = 5;
const SERVICES: usize = 15;
const RELEASES: usize = 500;
const REVISIONS: usize = 10;

/// Each service is four objects. A README gives a record the weight of an ordinary chart's.
const TEMPLATE: &str = "{{- range $i := until (int .Values.services) }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: app-{{ $i }} }
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app-{{ $i }} }
data: {revision: '{{ $.Release.Revision }}'}
---
apiVersion: v1
kind: Service
metadata: {name: app-{{ $i }} }
spec: {clusterIP: None, selector: {app: app-{{ $i }} }, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app-{{ $i }} }
spec:
  selector: {matchLabels: {app: app-{{ $i }} } }
  template:
    metadata: {labels: {app: app-{{ $i }} } }
    spec:
      serviceAccountName: app-{{ $i }}
      containers: [{name: main, image: 'app:{{ $.Release.Revision }}'}]
{{- end }}
";

fn main() {
    let cluster = Cluster::start(&Options::default());
    for (mode, namespace) in [(Mode::Helm3, "three"), (Mode::Helm4, "four")] {
        plan(&installed(&cluster, mode, namespace, SERVICES));
    }
    audit(&cluster);
}

fn installed(cluster: &Cluster, mode: Mode, namespace: &str, services: usize) -> Helm {
    cluster.api().create_namespace(namespace);
    let helm = Helm::new(mode, cluster, namespace);
    fs::create_dir_all(helm.home().join("chart/templates")).unwrap();
    helm.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: demo\nversion: 1.0.0\n",
    );
    helm.write("chart/values.yaml", format!("services: {services}\n"));
    helm.write("chart/templates/all.yaml", TEMPLATE);
    let notes = (0..6000).map(|_| format!("word-{} ", fastrand::u16(..)));
    helm.write("chart/README.md", notes.collect::<String>());
    run(helm.command("install").args(["r", "./chart"])).succeeds();
    helm
}

fn plan(helm: &Helm) {
    let mut upgrade = helm.command("upgrade");
    upgrade.args(["r", "./chart"]);
    let mut plan = helm.beside(&tools::caulk());
    plan.env("HELM_BIN", upgrade.get_program())
        .arg("plan")
        .args(upgrade.get_args().skip(1));
    let rounds: Vec<_> = (0..ROUNDS)
        .map(|_| [seconds(&mut plan), seconds(&mut upgrade)])
        .collect();
    let [plan, upgrade] = [0, 1].map(|column| median(rounds.iter().map(|it| it[column])));
    println!(
        "{:?}, {} objects: plan {plan:.2} s, upgrade {upgrade:.2} s, {:.2} times \
         (target: at most 2)",
        helm.mode,
        SERVICES * 4,
        plan / upgrade
    );
}

fn seconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    let output = command.output().expect("the program starts");
    assert!(output.status.success(), "{command:?}: {output:?}");
    start.elapsed().as_secs_f64()
}

fn median(samples: impl Iterator<Item = f64>) -> f64 {
    let mut samples: Vec<_> = samples.collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Helm would take an hour to make 5,000 revisions, so they are copies of one that it made.
fn audit(cluster: &Cluster) {
    let (api, helm) = (cluster.api(), installed(cluster, Mode::Helm4, "many", 3));
    let record = api.get(&api::path("Secret", "many", "sh.helm.release.v1.r.v1"));
    let data = unbase64(record["data"]["release"].as_str().unwrap());
    for release in 1..RELEASES {
        for revision in 1..=REVISIONS {
            api.create(&copy(&format!("r{release}"), revision, &data));
        }
    }
    for revision in 2..=REVISIONS {
        api.create(&copy("r", revision, &data));
    }
    let mut timed = helm.beside("time".as_ref());
    timed
        .args(["-f", "%M"])
        .arg(tools::caulk())
        .args(["audit", "-n", "many", "--format=json"]);
    let start = Instant::now();
    let output = timed.output().expect("GNU time is installed");
    let report: Value = serde_json::from_slice(&output.stdout).expect("a report");
    let rows = report["releases"].as_array().unwrap();
    assert_eq!(rows.len(), RELEASES);
    assert!(
        rows.iter()
            .all(|row| row["rollback"][REVISIONS - 1]["verdict"] == "safe")
    );
    let kibibytes: f64 = String::from_utf8_lossy(&output.stderr)
        .trim()
        .parse()
        .unwrap();
    println!(
        "audit, {RELEASES} releases of {REVISIONS} revisions, {} MiB of records: {:.1} s, \
         {:.0} MiB (target: under 256)",
        (data.len() * RELEASES * REVISIONS) >> 20,
        start.elapsed().as_secs_f64(),
        kibibytes / 1024.0
    );
}

fn copy(release: &str, revision: usize, data: &str) -> Value {
    let status = match revision {
        REVISIONS => "deployed",
        _ => "superseded",
    };
    let version = revision.to_string();
    json!({
        "kind": "Secret",
        "type": "helm.sh/release.v1",
        "metadata": {
            "name": format!("sh.helm.release.v1.{release}.v{revision}"),
            "namespace": "many",
            "labels": {"owner": "helm", "name": release, "status": status, "version": version},
        },
        "data": {"release": base64(data)},
    })
}
