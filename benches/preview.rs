//! What `caulk plan` costs beside the upgrade itself.
//!
//! Run `scripts/install-test-tools`, then `cargo bench --bench preview`.

#[path = "../tests/support/mod.rs"]
mod support;

use std::fs;
use std::process::Command;
use std::time::Instant;

use support::cluster::{Cluster, Options};
use support::command::run;
use support::helm::{Helm, Mode};
use support::tools;

const ROUNDS: usize = 5;
const SERVICES: usize = 15;

/// Each service is four objects.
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
