//! The same histories on real Helm and a real API server, so that the model cannot drift from the
//! truth.

use std::time::Duration;
use std::{fs, thread};

use caulk::repair::Options;
use serde_json::{Value, json};

use crate::explorer::chart::{Chart, Place, RESTARTED_AT, Way, object};
use crate::explorer::history::History;
use crate::explorer::model::{Model, rollout_status};
use crate::explorer::pairs::Pairs;
use crate::explorer::stage::{Cluster, Deploy, Stage, Tool};
use crate::explorer::target::{Target, bundle_paths};
use crate::support::api::{self, Api};
use crate::support::backend::Backend;
use crate::support::certificates::Pair;
use crate::support::cluster::{self, unique_name};
use crate::support::command::run;
use crate::support::helm::{Helm, Mode};

const GEN_CA: &str = r#"{{- $ca := genCA "generated" 365 }}
{{- $host := printf "hook.%s.svc" .Release.Namespace }}
{{- $pair := genSignedCert $host nil (list $host) 365 $ca }}
"#;

/// Real Helm on a real API server.
pub struct Real<'a> {
    pub helm: Helm,
    api: Api,
    place: &'a Place,
    pairs: &'a Pairs,
    is_installed: bool,
}

/// After each event, the model and the cluster must agree on whether Helm succeeded, on how many CAs
/// each bundle holds, on whether the pods are rolling, and on whether a real call goes through.
pub fn replay(history: &History, tool: Tool) {
    let (server, backend) = (cluster::Cluster::shared(), Backend::start());
    let place = Place {
        namespace: unique_name("history"),
        port: backend.port(),
    };
    let (pairs, options, api) = (Pairs::new(&place), Options::default(), server.api());
    let real = Real::new(server, history.start.mode, &place, &pairs);
    let mut real = Stage::install(real, history.start, tool, &place, &pairs);
    let model = Model::new(history.start.mode, &options, &place, &pairs);
    let mut model = Stage::install(model, history.start, tool, &place, &pairs);

    connect(&api, &backend, &place);
    // This waits for the last write to an APIService's status, which a `--force` would run into.
    backend.serve(real.served.as_ref().expect("a running pod"));
    _ = history.start.target.call(&place).make(&api, &backend);
    for (index, &event) in history.events.iter().enumerate() {
        real.play(event);
        model.play(event);
        let step = format!("{tool:?}, after step {} of {history:?}", index + 1);
        assert_eq!(state_of(&real), state_of(&model), "{step}");
        backend.serve(real.served.as_ref().expect("a running pod"));
        let call = history.start.target.call(&place).make(&api, &backend);
        assert_eq!(call.is_ok(), model.calls_work(), "{call:?}, {step}");
    }
    // An APIService without its backend would slow down discovery for every later test.
    let target = history.start.target;
    api.delete(&api::path(target.kind(), "", &target.name(&place)))
        .unwrap();
}

/// Puts `backend` behind the release's Service.
pub fn connect(api: &Api, backend: &Backend, place: &Place) {
    backend.stand_behind(&api.get(&api::path("Service", &place.namespace, "hook")));
    // An APIService is available only with an endpoint. The API server dials the cluster IP.
    api.create(&json!({
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"name": "hook", "namespace": place.namespace, "labels": {"kubernetes.io/service-name": "hook"}},
        "addressType": "IPv4",
        "endpoints": [{"addresses": ["192.0.2.1"], "conditions": {"ready": true}}],
        "ports": [{"name": "", "port": place.port}],
    }));
}

/// Gives the Deployment the ready ReplicaSet that `--atomic` waits for, once Helm has begun.
fn satisfy_wait(api: &Api, namespace: &str) {
    let pending = "?labelSelector=status%20in%20(pending-upgrade,pending-rollback)";
    if api.get(&(api::collection("Secret", namespace) + pending))["items"][0].is_null() {
        return;
    }
    let path = api::path("Deployment", namespace, "hook");
    let deployment = api.get(&path);
    let (metadata, spec) = (&deployment["metadata"], &deployment["spec"]);
    let name = format!("hook-{}", metadata["generation"]);
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "hook", "uid": metadata["uid"], "controller": true});
    let labels = &spec["template"]["metadata"]["labels"];
    let set = json!({
        "metadata": {"name": name, "labels": labels, "ownerReferences": [owner]},
        "spec": {"selector": spec["selector"], "template": spec["template"]},
    });
    _ = api.post(&api::collection("ReplicaSet", namespace), &set);
    for (path, status) in [
        (
            api::path("ReplicaSet", namespace, &name),
            json!({"observedGeneration": 1, "replicas": 1, "readyReplicas": 1}),
        ),
        (path, json!({"observedGeneration": metadata["generation"]})),
    ] {
        api.merge(
            "kube-controller-manager",
            &format!("{path}/status"),
            &json!({"status": status}),
        );
    }
}

fn state_of<C: Cluster>(stage: &Stage<C>) -> (bool, Vec<usize>, bool) {
    let mut sizes: Vec<_> = stage
        .bundles()
        .iter()
        .map(|bundle| bundle.matches("BEGIN CERTIFICATE").count())
        .collect();
    sizes.sort_unstable();
    (stage.helm_succeeded, sizes, stage.has_pending_rollout())
}

impl<'a> Real<'a> {
    pub fn new(server: &cluster::Cluster, mode: Mode, place: &'a Place, pairs: &'a Pairs) -> Self {
        let api = server.api();
        crate::support::cert_manager::define_kinds(&api);
        api.create_namespace(&place.namespace);
        let helm = Helm::new(mode, server, &place.namespace);
        Self {
            helm,
            api,
            place,
            pairs,
            is_installed: false,
        }
    }

    pub fn write_chart(&self, chart: &Chart, has_failing_hook: bool) {
        fs::create_dir_all(self.helm.home().join("chart/templates")).expect("a writable folder");
        self.helm.write(
            "chart/Chart.yaml",
            "apiVersion: v2\nname: hook\nversion: 1.0.0\n",
        );
        self.helm.write(
            "chart/templates/all.yaml",
            self.template(chart, has_failing_hook),
        );
    }

    fn template(&self, chart: &Chart, has_failing_hook: bool) -> String {
        let (mut text, data) = if chart.way == Way::GenCa {
            let data = json!({
                "ca.crt": "{{ $ca.Cert | b64enc }}",
                "tls.crt": "{{ $pair.Cert | b64enc }}",
                "tls.key": "{{ $pair.Key | b64enc }}",
            });
            (GEN_CA.to_owned(), data)
        } else {
            (String::new(), self.pairs.fixed[chart.edition].secret_data())
        };
        let mut objects = chart.objects(self.place, &data);
        if has_failing_hook {
            let mut hook = object(
                "v1",
                "ConfigMap",
                "failure",
                json!({"data": {"not a key": ""}}),
            );
            hook["metadata"]["annotations"] = json!({"helm.sh/hook": "post-upgrade"});
            objects.push(hook);
        }
        for object in objects {
            text += &format!(
                "---\n{}",
                serde_yaml::to_string(&object).expect("plain data")
            );
        }
        text
    }

    fn path(&self, kind: &str, name: &str) -> String {
        api::path(kind, &self.place.namespace, name)
    }
}

impl Cluster for Real<'_> {
    fn deploy(&mut self, chart: &Chart, how: Deploy) -> bool {
        self.write_chart(chart, how.has_failing_hook);
        let verb = if std::mem::replace(&mut self.is_installed, true) {
            "upgrade"
        } else {
            "install"
        };
        let mut command = self.helm.command(verb);
        command.args(["hook", "./chart", "--disable-openapi-validation"]);
        if how.tool == Tool::Wrapper {
            // The model goes on where caulk would stop.
            command.arg("--fail-on=never");
        }
        if how.tool == Tool::PostRenderer {
            command.args(["--no-prepare", "--fail-on=never"]);
        }
        if how.is_atomic {
            command
                .args(self.helm.mode.atomic_flags())
                .arg("--timeout=20s");
        }
        if how.tool != Tool::Plain {
            command = self.helm.wrapped(&command);
        }
        let outcome = thread::scope(|scope| {
            let (api, namespace) = (&self.api, &self.place.namespace);
            let helm = scope.spawn(|| run(&mut command));
            while how.is_atomic && !helm.is_finished() {
                satisfy_wait(api, namespace);
                thread::sleep(Duration::from_millis(100));
            }
            helm.join().expect("no panic")
        });
        _ = self
            .api
            .delete(&api::collection("ReplicaSet", &self.place.namespace));
        let is_refused = ["conflict occurred", "unable to parse bytes as PEM"]
            .iter()
            .any(|words| outcome.stderr.contains(words));
        assert_eq!(
            outcome.code != Some(0),
            is_refused || how.has_failing_hook,
            "{}",
            outcome.stderr
        );
        if how.is_atomic {
            outcome.stderr.contains("has been rolled back")
        } else {
            !is_refused
        }
    }

    fn roll_back(&mut self, tool: Tool) -> bool {
        let mut command = self.helm.command("rollback");
        command.arg("hook");
        if tool == Tool::Wrapper {
            command = self.helm.wrapped(&command);
        }
        run(&mut command).code == Some(0)
    }

    fn read<T>(&self, kind: &str, name: &str, read: impl FnOnce(&Value) -> T) -> Option<T> {
        self.api
            .try_get(&self.path(kind, name))
            .ok()
            .as_ref()
            .map(read)
    }

    fn write_bundles(&mut self, manager: &'static str, target: Target, bundle: &str) {
        let path = self.path(target.kind(), &target.name(self.place));
        for field in bundle_paths(&self.api.get(&path)) {
            self.api.set(manager, &path, &field.pointer(), bundle);
        }
    }

    fn write_secret(&mut self, manager: &'static str, name: &str, pair: &Pair) {
        if self.read("Secret", name, |_| ()).is_none() {
            let mut secret = object("v1", "Secret", name, json!({}));
            secret["metadata"]["namespace"] = self.place.namespace.as_str().into();
            self.api.create(&secret);
        }
        self.api.merge(
            manager,
            &self.path("Secret", name),
            &json!({"data": pair.secret_data()}),
        );
    }

    fn mark_restart(&mut self, step: usize) {
        let metadata = json!({"annotations": {RESTARTED_AT: step.to_string()}});
        let patch = json!({"spec": {"template": {"metadata": metadata}}});
        self.api
            .merge("kubectl-rollout", &self.path("Deployment", "hook"), &patch);
    }

    fn report_rollout(&mut self, revision: usize, is_finished: bool) {
        const MANAGER: &str = "kube-controller-manager";
        let path = self.path("Deployment", "hook");
        let annotations = json!({"deployment.kubernetes.io/revision": revision.to_string()});
        let deployment = self.api.merge(
            MANAGER,
            &path,
            &json!({"metadata": {"annotations": annotations}}),
        );
        let status = rollout_status(
            deployment["metadata"]["generation"]
                .as_u64()
                .expect("a number"),
            is_finished,
        );
        self.api.merge(
            MANAGER,
            &format!("{path}/status"),
            &json!({"status": status}),
        );
    }
}
