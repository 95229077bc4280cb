//! One chart in a namespace of its own, with the pod and the writers that no controller runs here.

use std::fs;

use caulk::manifest::Fields;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::explorer::chart::{
    CHARTS_SECRET, Chart, ISSUED_SECRET, OUTSIDE_SECRET, Place, Way, object,
};
use crate::explorer::target::Target;
use crate::gitops::{argocd, flux};
use crate::support::api::{self, Api};
use crate::support::backend::Backend;
use crate::support::calls::Call;
use crate::support::certificates::{Authority, Pair};
use crate::support::cluster::{Cluster, unique_name};
use crate::support::command::run;
use crate::support::helm::{Helm, Mode};
use crate::support::tools;

pub const NAME: &str = "hook";
pub const METADATA: &str = "apiVersion: v2\nname: hook\nversion: 1.0.0\n";

const GEN_CA: &str = r#"{{- $ca := genCA "generated" 365 }}
{{- $host := printf "hook.%s.svc" .Release.Namespace }}
{{- $pair := genSignedCert $host nil (list $host) 365 $ca }}
"#;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Argocd,
    Flux(Mode),
}

/// A variation on a chart with `genCA`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Twist {
    StringData,
    /// The CA is in one Secret, and the served pair in another.
    SeparateSecret,
    Hook,
    Checksum,
}

pub struct Advice {
    pub text: String,
    pub spec: Value,
}

pub struct Release {
    pub way: Way,
    pub tool: Tool,
    twists: Vec<Twist>,
    place: Place,
    helm: Helm,
    api: Api,
    backend: Backend,
    /// The pair that the chart ships, or whose CA it ships.
    fixed: Pair,
    /// The generation of the Deployment that the pod runs.
    generation: u64,
}

impl Release {
    pub fn new(tool: Tool, way: Way, twists: &[Twist]) -> Self {
        let (cluster, backend) = (Cluster::shared(), Backend::start());
        let (namespace, api) = (unique_name("gitops"), cluster.api());
        crate::support::cert_manager::define_kinds(&api);
        api.create_namespace(&namespace);
        let mode = match tool {
            Tool::Argocd => Mode::Helm3,
            Tool::Flux(mode) => mode,
        };
        let release = Self {
            way,
            tool,
            twists: twists.to_vec(),
            helm: Helm::new(mode, cluster, &namespace),
            fixed: new_pair(&namespace),
            place: Place {
                namespace,
                port: backend.port(),
            },
            api,
            backend,
            generation: 0,
        };
        release.write_chart();
        release
    }

    pub fn change_ca(&mut self) {
        self.fixed = new_pair(&self.place.namespace);
        self.write_chart();
    }

    pub fn advice(&self, flags: &[&str]) -> Advice {
        let tool = match self.tool {
            Tool::Argocd => "argocd",
            Tool::Flux(_) => "flux",
        };
        let names = ["--release", NAME, "--namespace", &self.place.namespace];
        let text = self.caulk(&[&["gitops", tool, "chart"], &names[..], flags].concat());
        let spec = serde_yaml::from_str::<Value>(&text).expect("YAML")["spec"].take();
        Advice { text, spec }
    }

    /// Runs caulk's own step among those that come with Flux's patches.
    pub fn hand_over(&self, advice: &Advice) {
        if self.tool == Tool::Argocd {
            return;
        }
        let mut commands = advice.text.split('`');
        let command = commands.find_map(|own| own.strip_prefix("caulk "));
        let command = command.expect("a step for caulk").replace("RELEASE", NAME);
        let command = command.replace("NAMESPACE", &self.place.namespace) + " --yes";
        self.caulk(&Vec::from_iter(command.split(' ')));
    }

    /// Deploys the chart, and replaces the pod if its template has changed.
    pub fn sync(&mut self, spec: &Value) {
        let rendered = run(self.helm.command("template").args([NAME, "./chart"]));
        let rendered = rendered.succeeds().stdout;
        match (self.tool, self.generation) {
            (Tool::Argocd, _) => argocd::sync(&self.helm, &self.api, parse(&rendered), spec),
            (Tool::Flux(_), 0) => flux::deploy(&self.helm, "install", &rendered, spec),
            (Tool::Flux(_), _) => flux::deploy(&self.helm, "upgrade", &rendered, spec),
        }
        if self.generation == 0 {
            self.backend.stand_behind(&self.get("Service", "hook"));
        }
        let generation = self.rollouts();
        if generation != std::mem::replace(&mut self.generation, generation) {
            self.restart_pod();
        }
    }

    pub fn rollouts(&self) -> u64 {
        let deployment = self.get("Deployment", "hook");
        deployment["metadata"]["generation"].as_u64().unwrap()
    }

    pub fn restart_pod(&self) {
        let mounted = self.mounted_pair();
        let pair = match self.way {
            Way::InImage => Some(self.fixed.clone()),
            Way::Controller(_) => Some(self.issue("controller", None)),
            Way::Rotator if mounted.is_none() => Some(self.issue("rotator", Some(CHARTS_SECRET))),
            _ => mounted,
        };
        if let Some(pair) = pair {
            self.backend.serve(&pair);
        }
    }

    /// Everything outside the pod that supplies a certificate does so, and the pod loads it.
    pub fn let_writers_act(&self) {
        let pair = match self.way {
            Way::CertManager(_) => self.issue("cert-manager-cainjector", Some(ISSUED_SECRET)),
            Way::HiddenJob => self.issue("kube-webhook-certgen", Some(OUTSIDE_SECRET)),
            Way::OutsideOperator => self.issue("operator", None),
            Way::OutsideSecret(_) => {
                self.store("secrets-operator", OUTSIDE_SECRET, &self.fixed);
                self.fixed.clone()
            }
            _ => return,
        };
        self.backend.serve(&pair);
    }

    pub fn call(&self) -> Result<usize, String> {
        let namespace = self.place.namespace.clone();
        Call::Admission { namespace }.make(&self.api, &self.backend)
    }

    #[track_caller]
    pub fn assert_works(&self, when: &str) {
        if let Err(error) = self.call() {
            let (tool, way, twists) = (self.tool, self.way, &self.twists);
            panic!("{tool:?} with {way:?} {twists:?} fails {when}: {error}");
        }
    }

    fn caulk(&self, arguments: &[&str]) -> String {
        let mut command = self.helm.beside(&tools::caulk());
        command.env("HELM_BIN", self.helm.command("template").get_program());
        run(command.args(arguments)).succeeds().stdout
    }

    /// Makes a pair, and writes its CA into the bundle as `manager`.
    fn issue(&self, manager: &str, secret: Option<&str>) -> Pair {
        let pair = new_pair(&self.place.namespace);
        if let Some(secret) = secret {
            self.store(manager, secret, &pair);
        }
        let path = api::path(Target::Webhook.kind(), "", &self.place.namespace);
        let field = "/webhooks/0/clientConfig/caBundle";
        self.api.set(manager, &path, field, pair.bundle());
        pair
    }

    fn store(&self, manager: &str, name: &str, pair: &Pair) {
        let mut secret = object("v1", "Secret", name, json!({"data": pair.secret_data()}));
        secret["metadata"]["namespace"] = self.place.namespace.as_str().into();
        self.api.apply(manager, &secret);
    }

    fn mounted_pair(&self) -> Option<Pair> {
        let name = Chart::new(Target::Webhook, self.way).mounted_secret()?;
        let path = api::path("Secret", &self.place.namespace, name);
        let mut secret = self.api.try_get(&path).ok()?;
        secret["data"]["tls.crt"].non_empty()?;
        // A pod needs no CA.
        secret["data"]["ca.crt"] = "".into();
        Some(Pair::from_secret(&secret))
    }

    fn get(&self, kind: &str, name: &str) -> Value {
        self.api.get(&api::path(kind, &self.place.namespace, name))
    }

    fn write_chart(&self) {
        let (mut text, mut data) = (String::new(), self.fixed.secret_data());
        if self.way == Way::GenCa {
            text += GEN_CA;
            data = json!({
                "ca.crt": "{{ $ca.Cert | b64enc }}",
                "tls.crt": "{{ $pair.Cert | b64enc }}",
                "tls.key": "{{ $pair.Key | b64enc }}",
            });
        }
        let mut objects = Chart::new(Target::Webhook, self.way).objects(&self.place, &data);
        for &twist in &self.twists {
            apply(twist, &mut objects);
        }
        for object in objects {
            text += "---\n";
            text += &serde_yaml::to_string(&object).expect("plain data");
        }
        // A text of several lines brings its own quotes.
        let text = text
            .replace("'{{ (", "{{ (")
            .replace("| quote }}'", "| quote }}");
        fs::create_dir_all(self.helm.home().join("chart/templates")).expect("a writable folder");
        self.helm.write("chart/Chart.yaml", METADATA);
        self.helm.write("chart/templates/all.yaml", text);
    }
}

fn apply(twist: Twist, objects: &mut Vec<Value>) {
    let kind = match twist {
        Twist::Checksum => "Deployment",
        _ => "Secret",
    };
    let target = objects.iter_mut().find(|own| own["kind"] == kind).unwrap();
    match twist {
        Twist::StringData => {
            target.as_object_mut().unwrap().remove("data");
            target["stringData"] = json!({
                "tls.crt": "{{ ($pair.Cert) | quote }}",
                "tls.key": "{{ ($pair.Key) | quote }}",
            });
        }
        Twist::SeparateSecret => {
            let authority = target["data"].as_object_mut().unwrap().remove("ca.crt");
            let data = json!({"ca.crt": authority, "ca.key": "{{ $ca.Key | b64enc }}"});
            objects.push(object("v1", "Secret", "authority", json!({"data": data})));
        }
        Twist::Hook => target["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-install"}),
        Twist::Checksum => {
            target["spec"]["template"]["metadata"]["annotations"] =
                json!({"checksum/tls": "{{ $pair.Cert | sha256sum }}"});
        }
    }
}

fn new_pair(namespace: &str) -> Pair {
    Authority::new("test").issue(&[&format!("hook.{namespace}.svc")])
}

fn parse(manifest: &str) -> Vec<Value> {
    let documents = serde_yaml::Deserializer::from_str(manifest);
    let values = documents.map(|document| Value::deserialize(document).expect("YAML"));
    values.filter(Value::is_object).collect()
}
