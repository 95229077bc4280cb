//! How `caulk audit` grows: with the objects of one release, and with the number of releases.
//!
//! Run `scripts/install-test-tools`, then `cargo bench --bench audit`. Needs GNU `time`.

#[path = "../tests/support/mod.rs"]
mod support;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Instant;

use serde_json::{Value, json};

use support::api;
use support::cluster::{Cluster, Options};
use support::command::run;
use support::helm::{Helm, Mode};
use support::tools;

const ROUNDS: usize = 3;
const NAMESPACES: usize = 50;
const RELEASES_IN_EACH: usize = 10;
const REVISIONS: usize = 10;

/// Each service is four objects. Every tenth serves a webhook, all from one `genCA` pair.
const TEMPLATE: &str = r#"{{- $all := until (int .Values.services) }}
{{- $hosts := list }}
{{- range $i := $all }}{{ if eq (mod $i 10) 9 }}
{{- $hosts = append $hosts (printf "app-%d.%s.svc" $i $.Release.Namespace) }}
{{- end }}{{ end }}
{{- $ca := dict }}
{{- if $hosts }}
{{- $ca = genCA "ca" 365 }}
{{- $pair := genSignedCert "app" nil $hosts 365 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data: {tls.crt: {{ $pair.Cert | b64enc }}, tls.key: {{ $pair.Key | b64enc }} }
{{- end }}
{{- range $i := $all }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: app-{{ $i }} }
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app-{{ $i }} }
---
apiVersion: v1
kind: Service
metadata: {name: app-{{ $i }} }
spec: {selector: {app: app-{{ $i }} }, ports: [{port: 443}]}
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
      containers: [{name: main, image: app}]
{{- if eq (mod $i 10) 9 }}
      volumes: [{name: tls, secret: {secretName: tls}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ $.Release.Namespace }}-{{ $i }} }
webhooks:
  - name: check.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: app-{{ $i }}, namespace: {{ $.Release.Namespace }} }
      caBundle: {{ $ca.Cert | b64enc }}
{{- end }}
{{- end }}
"#;

/// What one audit took.
struct Cost {
    /// Seconds of CPU, in caulk itself and in Helm.
    own: f64,
    helm: f64,
    /// The peak of the largest process.
    mebibytes: f64,
    rows: Vec<Value>,
}

fn main() {
    let cluster = Cluster::start(&Options::default());
    many_releases(&cluster);
    for (mode, name) in [(Mode::Helm3, "three"), (Mode::Helm4, "four")] {
        let [small, large] = [200, 2000].map(|services| {
            let helm = installed(&cluster, mode, &format!("{name}-{services}"), services);
            let rounds = (0..ROUNDS).map(|_| audit(&helm, &["-n", &helm.namespace]));
            let cost = rounds.min_by(|a, b| a.own.total_cmp(&b.own)).unwrap();
            assert_ne!(cost.rows[0]["plainUpgrade"], "safe");
            cost
        });
        println!(
            "{mode:?}, 821 and 8,201 objects: {:.2} and {:.2} s of CPU in caulk, {:.1} times; \
             with Helm's, {:.1} times (target: at most 12)",
            small.own,
            large.own,
            large.own / small.own,
            (large.own + large.helm) / (small.own + small.helm),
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
    // A README gives a record the weight of an ordinary chart's.
    let notes = (0..6000).map(|_| format!("word-{} ", fastrand::u16(..)));
    helm.write("chart/README.md", notes.collect::<String>());
    let flags = [
        "--qps=1000",
        "--burst-limit=1000",
        "--disable-openapi-validation",
    ];
    run(helm.command("install").args(["r", "./chart"]).args(flags)).succeeds();
    helm
}

fn audit(helm: &Helm, scope: &[&str]) -> Cost {
    let (timed_helm, log) = (
        helm.home().join("timed-helm"),
        helm.home().join("helm.times"),
    );
    let program = helm.command("upgrade").get_program().display().to_string();
    let script = format!(
        "#!/bin/sh\nexec time -qf '%U %S' -ao {} {program} \"$@\"\n",
        log.display()
    );
    fs::write(&timed_helm, script).unwrap();
    fs::set_permissions(&timed_helm, fs::Permissions::from_mode(0o700)).unwrap();
    fs::write(&log, "").unwrap();

    let mut timed = helm.beside("time".as_ref());
    timed.args(["-qf", "%U %S %M"]).arg(tools::caulk());
    timed
        .args(["audit", "--format=json"])
        .args(scope)
        .env("HELM_BIN", timed_helm);
    let output = timed.output().expect("GNU time is installed");
    let mut report: Value = serde_json::from_slice(&output.stdout).expect("a report");
    let [user, system, kibibytes] = numbers(&String::from_utf8_lossy(&output.stderr))[..] else {
        panic!("{output:?}");
    };
    let helm = numbers(&fs::read_to_string(log).unwrap()).iter().sum();
    Cost {
        own: user + system - helm,
        helm,
        mebibytes: kibibytes / 1024.0,
        rows: serde_json::from_value(report["releases"].take()).unwrap(),
    }
}

fn numbers(text: &str) -> Vec<f64> {
    let words = text.split_whitespace();
    words.map(|word| word.parse().expect(text)).collect()
}

/// Helm would take an hour to make 5,000 revisions, so most are copies of one that it made.
fn many_releases(cluster: &Cluster) {
    let (api, mut last) = (cluster.api(), None);
    for number in 0..NAMESPACES {
        let helm = installed(cluster, Mode::Helm4, &format!("many-{number}"), 3);
        let path = api::path("Secret", &helm.namespace, "sh.helm.release.v1.r.v1");
        let record = api.get(&path);
        api.delete(&path).unwrap();
        for release in 0..RELEASES_IN_EACH {
            for revision in 1..=REVISIONS {
                api.create(&copy(&record, &format!("r{release}"), revision));
            }
        }
        last = Some(helm);
    }
    let start = Instant::now();
    let Cost {
        rows, mebibytes, ..
    } = audit(&last.unwrap(), &["-A"]);
    assert_eq!(rows.len(), NAMESPACES * RELEASES_IN_EACH);
    for row in &rows {
        assert_eq!(row["plainUpgrade"], "safe", "{row:#}");
    }
    println!(
        "{} releases of {REVISIONS} revisions: {:.0} s, {mebibytes:.0} MiB (target: under 256)",
        rows.len(),
        start.elapsed().as_secs_f64(),
    );
}

fn copy(record: &Value, release: &str, revision: usize) -> Value {
    let status = match revision {
        REVISIONS => "deployed",
        _ => "superseded",
    };
    let version = revision.to_string();
    json!({
        "kind": "Secret",
        "type": record["type"],
        "metadata": {
            "name": format!("sh.helm.release.v1.{release}.v{revision}"),
            "namespace": record["metadata"]["namespace"],
            "labels": {"owner": "helm", "name": release, "status": status, "version": version},
        },
        "data": record["data"],
    })
}
