//! What `caulk plan` and `caulk upgrade` cost beside plain `helm upgrade`, and how `plan` grows.
//!
//! Run `scripts/install-test-tools`, then `cargo bench --bench preview`. Needs GNU `time`.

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
      volumes: [{name: tls, secret: {secretName: tls, optional: true}}]
{{- end }}
";

/// Two more objects, which caulk has to repair at each upgrade.
const WEBHOOK: &str = r#"{{- $ca := genCA "ca" 365 }}
{{- $pair := genSignedCert "app" nil (list (printf "app-0.%s.svc" .Release.Namespace)) 365 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data: {tls.crt: {{ b64enc $pair.Cert }}, tls.key: {{ b64enc $pair.Key }} }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ .Release.Namespace }} }
webhooks:
  - name: check.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: app-0, namespace: {{ .Release.Namespace }}, port: 80}
      caBundle: {{ b64enc $ca.Cert }}
"#;

fn main() {
    let cluster = Cluster::start(&Options::default());
    for (mode, namespace) in [(Mode::Helm3, "three"), (Mode::Helm4, "four")] {
        let helm = installed(&cluster, mode, namespace, SERVICES);
        compare(&helm, "nothing to repair");
        helm.write("chart/templates/webhook.yaml", WEBHOOK);
        run(helm.command("upgrade").args(["r", "./chart"])).succeeds();
        compare(&helm, "and a genCA webhook");
    }
    for (mode, name) in [(Mode::Helm3, "three"), (Mode::Helm4, "four")] {
        let [small, large] = [125, 1250].map(|services| {
            let namespace = format!("{name}-{services}");
            cost_of_plan(&installed(&cluster, mode, &namespace, services))
        });
        let [seconds, cpu] = [0, 1].map(|column| large[column] / small[column]);
        println!(
            "{mode:?}, caulk plan on 500 and 5,000 objects: {:.1} and {:.1} s, {seconds:.1} times; \
             {cpu:.1} times the CPU (target: at most 12); {:.0} MiB (target: under 256)",
            small[0],
            large[0],
            large[2] / 1024.0,
        );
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
    let flags = ["--qps=1000", "--burst-limit=1000"];
    run(helm.command("install").args(["r", "./chart"]).args(flags)).succeeds();
    helm
}

fn compare(helm: &Helm, case: &str) {
    let mut upgrade = helm.command("upgrade");
    upgrade.args(["r", "./chart"]);
    let mut wrapped = helm.wrapped(&upgrade);
    let mut plan = helm.beside(&tools::caulk());
    plan.env("HELM_BIN", upgrade.get_program())
        .args(["plan", "--fail-on=never"])
        .args(upgrade.get_args().skip(1));
    let rounds: Vec<_> = (0..ROUNDS)
        .map(|_| [&mut plan, &mut wrapped, &mut upgrade].map(seconds))
        .collect();
    let [plan, wrapped, upgrade] =
        [0, 1, 2].map(|column| median(rounds.iter().map(|it| it[column])));
    println!(
        "{:?}, {} objects, {case}: helm upgrade {upgrade:.2} s, caulk plan {:.2} times that \
         (target: at most 1), caulk upgrade {:.2} times (target: at most 1.5)",
        helm.mode,
        SERVICES * 4,
        plan / upgrade,
        wrapped / upgrade
    );
}

/// Seconds in all and of CPU, Helm's included, and the peak KiB of the largest process.
fn cost_of_plan(helm: &Helm) -> [f64; 3] {
    let mut upgrade = helm.command("upgrade");
    upgrade.args(["r", "./chart"]);
    let mut timed = helm.beside("time".as_ref());
    timed
        .env("HELM_BIN", upgrade.get_program())
        .args(["-f", "%e %U %S %M"])
        .arg(tools::caulk())
        .arg("plan")
        .args(upgrade.get_args().skip(1));
    let output = timed.output().expect("GNU time is installed");
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8_lossy(&output.stderr);
    let figures = text.lines().last().unwrap_or_default().split(' ');
    let [elapsed, user, system, kibibytes] =
        Vec::from_iter(figures.flat_map(str::parse::<f64>))[..]
    else {
        panic!("{text}");
    };
    [elapsed, user + system, kibibytes]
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
