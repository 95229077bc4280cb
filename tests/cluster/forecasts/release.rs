//! A release of any objects, in a namespace of its own.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::fixtures::objects::{Objects, namespaced, workload};
use crate::fixtures::report::{Report, text};
use crate::support::api::{self, Api};
use crate::support::cluster::{Cluster, unique_name};
use crate::support::command::run;
use crate::support::helm::{Deploy, Helm, Mode};
use crate::support::tools;

pub struct Release {
    helm: Helm,
    pub api: Api,
}

impl Release {
    /// Every object is named `web`. One that is cluster-scoped takes its name from the namespace.
    pub fn install(mode: Mode, objects: &Objects) -> Self {
        let (cluster, namespace) = (Cluster::shared(), unique_name("forecast"));
        let release = Self {
            helm: Helm::new(mode, cluster, &namespace),
            api: cluster.api(),
        };
        release.api.create_namespace(&namespace);
        fs::create_dir_all(release.helm.home().join("chart/templates")).expect("a writable folder");
        let chart = "{apiVersion: v2, name: chart, version: 1.0.0}";
        release.helm.write("chart/Chart.yaml", chart);
        release.deploy("install", objects).succeeds();
        release
    }

    pub fn upgrade(&self, objects: &Objects) -> Deploy<'_> {
        self.deploy("upgrade", objects)
    }

    /// The one finding of `rule` on the upgrade to `objects`.
    #[track_caller]
    pub fn forecast(&self, rule: &str, objects: &Objects) -> Value {
        let found = self.findings(rule, objects);
        assert_eq!(found.len(), 1, "{found:#?}");
        found[0].clone()
    }

    pub fn findings(&self, rule: &str, objects: &Objects) -> Vec<Value> {
        self.write(objects);
        let mut lint = self.helm.beside(&tools::caulk());
        lint.args(["lint", "chart", "--live", "--release=r", "--format=json"])
            .args(["--namespace", &self.helm.namespace])
            .env("HELM_BIN", tools::helm4());
        let report = Report::of(&run(&mut lint));
        assert_eq!(report.errors(), "");
        let findings = report.findings().iter();
        findings.filter(|it| it["rule"] == rule).cloned().collect()
    }

    /// Pastes the command in a finding's help into a shell.
    #[track_caller]
    pub fn follow(&self, finding: &Value) {
        let mut quoted = text(&finding["help"]).split('`');
        let command = quoted.find_map(|part| part.strip_prefix("kubectl "));
        let script = format!("\"$0\" {}", command.expect("a command"));
        let mut shell = self.helm.beside(Path::new("/bin/sh"));
        run(shell.args(["-c", &script]).arg(tools::kubectl())).succeeds();
    }

    pub fn path(&self, kind: &str) -> String {
        let namespace = &self.helm.namespace;
        let name = match kind {
            "CustomResourceDefinition" => format!("widgets.{namespace}.example.com"),
            "ValidatingWebhookConfiguration" | "ClusterRole" => namespace.clone(),
            _ => "web".to_owned(),
        };
        api::path(kind, namespace, &name)
    }

    pub fn live(&self, kind: &str) -> Value {
        self.api.get(&self.path(kind))
    }

    fn deploy(&self, verb: &'static str, objects: &Objects) -> Deploy<'_> {
        self.write(objects);
        self.helm.deploy(verb, "r", Path::new("chart"), &json!({}))
    }

    fn write(&self, objects: &Objects) {
        let namespace = &self.helm.namespace;
        let yaml = objects.yaml().replace("NAMESPACE", namespace);
        let yaml = yaml.replace("namespace: apps", &format!("namespace: {namespace}"));
        self.helm.write("chart/templates/all.yaml", yaml);
    }
}

pub fn deployment() -> Objects {
    Objects(vec![workload("Deployment", "web", "default")])
        .set("Deployment/spec/selector/matchLabels/app", "web")
}

pub fn secret(fields: Value) -> Objects {
    Objects(vec![namespaced("v1", "Secret", "web", fields)])
}

pub fn with_variables(names: &[&str]) -> Objects {
    let variables = names.iter().map(|name| json!({"name": name, "value": "x"}));
    deployment().set_pod("containers/0/env", Value::from_iter(variables))
}
