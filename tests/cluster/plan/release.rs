//! The release `r` of a chart with one template, in a namespace of its own.

use std::fs;
use std::path::Path;
use std::process::Command;

use caulk::manifest::Fields;
use serde_json::{Value, json};

use crate::support::api::{self, Api};
use crate::support::cluster::{Cluster, unique_name};
use crate::support::command::{Outcome, run};
use crate::support::helm::{Deploy, Helm, Mode};
use crate::support::tools;

pub struct Release {
    pub helm: Helm,
    pub api: Api,
}

/// The Deployment `web`. `container` holds more fields of its container, in flow style.
pub fn deployment(container: &str) -> String {
    format!(
        "---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web}}
spec:
  replicas: 1
  selector: {{matchLabels: {{app: web}}}}
  template:
    metadata: {{labels: {{app: web}}}}
    spec:
      containers: [{{name: main, image: 'app:1', {container}}}]
"
    )
}

pub fn secret(name: &str, data: &str) -> String {
    format!("---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\ndata:\n  {data}\n")
}

/// A CRD whose group is named after the namespace. The first version is the stored one.
pub fn crd(versions: &[&str]) -> String {
    let mut text = "---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.{{ .Release.Namespace }}.example.com
spec:
  group: {{ .Release.Namespace }}.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
"
    .to_owned();
    for version in versions {
        let is_stored = *version == versions[0];
        text += &format!(
            "    - name: {version}
      served: true
      storage: {is_stored}
      schema: {{openAPIV3Schema: {{type: object}}}}
"
        );
    }
    text
}

/// A webhook that matches nothing, under a CA that the chart makes anew at each render.
pub const GENCA: &str = r#"
{{- $ca := genCA "ca" 365 }}
{{- $host := printf "web.%s.svc" .Release.Namespace }}
{{- $pair := genSignedCert "web" nil (list $host) 365 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data:
  tls.crt: {{ $pair.Cert | b64enc }}
  tls.key: {{ $pair.Key | b64enc }}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: app, volumeMounts: [{name: tls, mountPath: /tls}]}]
      volumes: [{name: tls, secret: {secretName: tls}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ .Release.Namespace }}
webhooks:
  - name: check.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        name: web
        namespace: {{ .Release.Namespace }}
      caBundle: {{ $ca.Cert | b64enc }}
"#;

/// The webhook of [`GENCA`] alone, with this line in place of its bundle.
pub fn webhook(bundle: &str) -> String {
    let template = GENCA.split("---").last().unwrap();
    template.replace("caBundle: {{ $ca.Cert | b64enc }}", bundle)
}

impl Release {
    pub fn installed(mode: Mode, template: &str) -> Self {
        Self::installed_on(Cluster::shared(), mode, template)
    }

    pub fn installed_on(cluster: &Cluster, mode: Mode, template: &str) -> Self {
        let (api, namespace) = (cluster.api(), unique_name("space"));
        api.create_namespace(&namespace);
        let helm = Helm::new(mode, cluster, &namespace);
        fs::create_dir_all(helm.home().join("chart/templates")).unwrap();
        helm.write(
            "chart/Chart.yaml",
            "apiVersion: v2\nname: demo\nversion: 1.0.0\n",
        );
        let release = Self { helm, api };
        release.change_to(template);
        release.deploy("install").succeeds();
        release
    }

    pub fn change_to(&self, template: &str) {
        self.helm.write("chart/templates/all.yaml", template);
    }

    /// Gives the chart a library, which Helm's record will lack.
    pub fn add_library(&self, helpers: &str) {
        fs::create_dir_all(self.helm.home().join("chart/charts/lib/templates")).unwrap();
        let metadata = "apiVersion: v2\nname: lib\nversion: 1.0.0\ntype: library\n";
        self.helm.write("chart/charts/lib/Chart.yaml", metadata);
        self.helm
            .write("chart/charts/lib/templates/_all.tpl", helpers);
    }

    /// Lets `manager` write the CA of `bundle` into the release's webhook. Returns its path.
    pub fn inject(&self, manager: &str, bundle: &str) -> String {
        let path = self.path("ValidatingWebhookConfiguration", &self.helm.namespace);
        self.api
            .set(manager, &path, "/webhooks/0/clientConfig/caBundle", bundle);
        path
    }

    pub fn upgrade(&self) -> Deploy<'_> {
        self.deploy("upgrade")
    }

    pub fn deploy(&self, verb: &'static str) -> Deploy<'_> {
        self.helm
            .deploy(verb, "r", Path::new("./chart"), &json!({}))
    }

    pub fn path(&self, kind: &str, name: &str) -> String {
        api::path(kind, &self.helm.namespace, name)
    }

    /// `caulk plan`, with the Helm and the flags that [`Self::upgrade`] uses.
    pub fn plan_command(&self) -> Command {
        let upgrade = self.helm.command("upgrade");
        let mut command = self.helm.beside(&tools::caulk());
        command
            .env("HELM_BIN", upgrade.get_program())
            .args(["plan", "r", "./chart", "--disable-openapi-validation"])
            .args(upgrade.get_args().skip(1));
        command
    }

    #[track_caller]
    pub fn plan(&self, flags: &[&str]) -> Value {
        let outcome = run(self.plan_command().args(flags).args(["--format", "json"]));
        let plan = json_of(&outcome);
        let is_safe = plan["outcome"]["withCaulk"] == "safe";
        assert_eq!(outcome.code, Some(i32::from(!is_safe)));
        plan
    }

    /// Checks plan's verdict on plain Helm, and that Helm then fails just when it is `refused`.
    #[track_caller]
    pub fn foresees(&self, verdict: &str, words: &str) -> Value {
        let plan = self.plan(&[]);
        assert_eq!(plan["outcome"]["plain"], verdict, "{plan:#}");
        let reasons = plan["reasons"]["plain"].to_string();
        assert!(reasons.contains(words), "{plan:#}");
        if verdict == "refused" {
            self.upgrade().fails_with("UPGRADE FAILED");
        } else {
            self.upgrade().succeeds();
        }
        plan
    }

    /// Runs the command that the plan's first reason advises.
    #[track_caller]
    pub fn follow_advice(&self, plan: &Value) {
        let help = plan["reasons"]["withCaulk"][0]["help"].as_str().unwrap();
        let mut quoted = help.split('`');
        let line = quoted.find(|it| it.starts_with("kubectl ")).expect(help);
        let words = shlex::split(line).unwrap();
        run(self.helm.beside(&tools::kubectl()).args(&words[1..])).succeeds();
    }

    /// Runs the plan's `next` command in a shell, after checking that it ends with `flags`.
    #[track_caller]
    pub fn follow_next(&self, plan: &Value, flags: &str) -> Outcome {
        let next = plan["next"].as_str().expect("a next command");
        assert!(next.ends_with(flags), "{next}");
        let script = format!("caulk() {{ \"$0\" \"$@\"; }}; {next}");
        let mut shell = self.helm.beside(Path::new("sh"));
        shell.env("HELM_BIN", self.helm.command("upgrade").get_program());
        run(shell.args(["-c", &script]).arg(tools::caulk())).succeeds()
    }

    /// Upgrades to `template` with plain Helm, which applies it and then fails.
    pub fn fail_upgrade_to(&self, template: &str) {
        let hook = "---
apiVersion: v1
kind: ConfigMap
metadata: {name: failure, annotations: {helm.sh/hook: post-upgrade}}
data: {not a key: ''}
";
        self.change_to(&format!("{template}\n{hook}"));
        self.upgrade().fails_with("post-upgrade hooks failed");
    }

    #[track_caller]
    pub fn audit(&self) -> Value {
        let mut command = self.helm.beside(&tools::caulk());
        command.env("HELM_BIN", self.helm.command("upgrade").get_program());
        command.args(["audit", "--format=json", "-n", &self.helm.namespace]);
        json_of(&run(&mut command))["releases"][0].take()
    }
}

/// Each of the plan's objects, as `ACTION KIND/NAME`.
pub fn objects_of(plan: &Value) -> Vec<String> {
    let objects = plan["objects"].items().iter();
    objects
        .map(|it| {
            format!(
                "{} {}/{}",
                it["action"].text(),
                it["kind"].text(),
                it["name"].text()
            )
        })
        .collect()
}

#[track_caller]
pub fn json_of(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.stdout).expect("a JSON report")
}
