//! A secret is planted in every input, and sought in all that every command prints or reports.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::doctor::fixture::cluster;
use crate::doctor::fixture::installation::{BUNDLE, TLS_SECRET};
use crate::doctor::fixture::listener::Closed;
use crate::operations::workstation::{RELEASE, on_both_helms};
use crate::support::certificates::{Authority, base64};
use crate::support::cluster::User;
use crate::support::command::{isolated, run};
use crate::support::stub::{self, Stub, response};
use crate::support::{api, tools};

const CANARY: &str = "hush7f3a9c0b1d2e4";
const FORMATS: [&str; 8] = [
    "human", "concise", "json", "sarif", "github", "gitlab", "junit", "markdown",
];
const WEBHOOK: &str = "\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: web}
webhooks:
- name: web.example.com
  clientConfig: {caBundle: Cg==, service: {name: web, namespace: apps}}
";

/// What a private file may look like to a reader that expects something else.
const PRIVATE_FILES: [&str; 8] = [
    "TOKEN=CANARY\n",
    "token: \"CANARY\n",
    "token: *CANARY\n",
    "token: !CANARY x\n",
    "- CANARY\n",
    "\"CANARY\"\n",
    "{\"version\": \"CANARY\", \"findings\": \"CANARY\"}\n",
    "rules: CANARY\nname: [CANARY]\nresources: CANARY\nclusters: CANARY\n",
];

/// Seeks a piece of the secret, as text and in each of its three forms within base64.
#[track_caller]
fn assert_hidden(output: &str, origin: &str) {
    let pieces = [0, 1, 2].map(|start| base64(&CANARY[start..start + 9]));
    for piece in pieces.iter().map(String::as_str).chain([&CANARY[2..11]]) {
        assert!(!output.contains(piece), "{origin} showed it:\n{output}");
    }
}

struct Nest {
    home: TempDir,
    helm: PathBuf,
    variables: Vec<(&'static str, String)>,
}

impl Nest {
    fn new() -> Self {
        let nest = Self {
            home: TempDir::new().unwrap(),
            helm: "no-such-helm".into(),
            variables: Vec::new(),
        };
        nest.plant("tree/webhook.yaml", WEBHOOK);
        nest
    }

    fn plant(&self, name: &str, text: &str) {
        let path = self.home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let text = text.replace("ENCODED", &base64(CANARY));
        fs::write(path, text.replace("CANARY", CANARY)).unwrap();
    }

    fn link(&self, name: &str, target: &str) {
        let home = self.home.path();
        symlink(home.join(target), home.join(name)).unwrap();
    }

    /// Runs `caulk LINE` in the folder `tree`, at the loudest log level. Returns what it said.
    #[track_caller]
    fn check(&self, line: &str) -> String {
        let mut command = isolated(&tools::caulk(), self.home.path());
        command
            .current_dir(self.home.path().join("tree"))
            .args(line.replace("CANARY", CANARY).split(' '))
            .env("CAULK_LOG", "trace")
            .env("HELM_BIN", &self.helm)
            .env("KUBECONFIG", self.home.path().join("kubeconfig"))
            .envs(self.variables.iter().cloned());
        let outcome = run(&mut command);
        assert!(
            matches!(outcome.code, Some(0..=2)),
            "`caulk {line}` crashed"
        );
        assert!(
            !outcome.stderr.contains("Usage:"),
            "`caulk {line}` is wrong"
        );
        let mut output = outcome.stderr;
        // A render's standard output is the manifest, Secrets and all.
        if !line.starts_with("render") {
            output += &outcome.stdout;
        }
        output += &fs::read_to_string(self.home.path().join("report")).unwrap_or_default();
        assert_hidden(&output, &format!("`caulk {line}`"));
        output
    }

    /// `sources` are paths and flags.
    #[track_caller]
    fn check_sources(&self, sources: &str) {
        for format in FORMATS {
            self.check(&format!("lint --format={format} {sources}"));
        }
        for command in [
            "lint --diff",
            "lint --write-baseline=../report",
            "graph",
            "graph --format=mermaid",
            "gitops argocd",
            "gitops flux",
            "lint --fix",
        ] {
            self.check(&format!("{command} {sources}"));
        }
    }

    /// Expects each command that needs the cluster to fail with `cause`.
    #[track_caller]
    fn check_connection(&self, kubeconfig: &Value, cause: &str) {
        self.plant("kubeconfig", &kubeconfig.to_string());
        for line in [
            "doctor",
            "doctor --format=json",
            "graph --live",
            "lint --live --format=sarif webhook.yaml",
            "disown web",
            "render --live --report=../report --format=junit webhook.yaml",
        ] {
            let output = self.check(line);
            assert!(output.contains(cause), "`caulk {line}`: {output}");
        }
    }
}

#[test]
fn in_a_manifest() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\n  uid: x\n";
    let flow = "{apiVersion: v1, kind: Secret, metadata: {name: db, uid: x}";
    let key = "-----BEGIN PRIVATE KEY-----\nCANARYCANARY\n-----END PRIVATE KEY-----\n";
    for manifest in [
        format!("{secret}data: {{a: ENCODED, tls.crt: ENCODED}}\nstringData: {{b: CANARY}}\n"),
        format!("{secret}  annotations: {{last-applied: CANARY}}\nstringData: CANARY\n"),
        format!("{secret}stringData:\n  a: CANARY: b\n"),
        format!("{flow}, stringData: {{a: CANARY}}}}\n"),
        format!("{flow},\n data: {{a: ENCODED}}}}\n---\n{WEBHOOK}"),
        format!("{WEBHOOK}---\n{flow}, stringData: {{a: [CANARY"),
        WEBHOOK.replace("Cg==", &base64(key.replace("CANARY", CANARY))),
        WEBHOOK.replace(
            "caBundle: Cg==, service: {name: web, namespace: apps}",
            "url: 'https://a:CANARY@b/'",
        ),
    ] {
        let nest = Nest::new();
        nest.plant("tree/app.yaml", &manifest);
        for format in FORMATS {
            nest.check(&format!(
                "render app.yaml --report=../report --format={format}"
            ));
        }
        nest.check("render webhook.yaml --previous=app.yaml");
        nest.check_sources("app.yaml");
    }
}

#[test]
fn in_a_file_that_a_flag_names() {
    let nest = Nest::new();
    for content in PRIVATE_FILES {
        nest.plant("private", content);
        for line in [
            "render webhook.yaml --config=../private",
            "render webhook.yaml --previous=../private",
            "render webhook.yaml --ca-file=../private --ca-key=../private",
            "render ../private",
            "lint ../private",
            "lint --baseline=../private",
            "doctor --kubeconfig=../private",
        ] {
            nest.check(line);
        }
    }
}

#[test]
fn behind_a_link_in_a_checkout() {
    for name in [".caulk.yaml", "app.yaml", "kustomization.yaml"] {
        let nest = Nest::new();
        nest.link(&format!("tree/{name}"), "private");
        // In a file of the user's choosing, the name of an unknown key is worth showing.
        for content in PRIVATE_FILES.into_iter().chain(["CANARY: x\n"]) {
            nest.plant("private", content);
            nest.check("lint");
            nest.check("lint --diff --format=json");
        }
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn in_a_chart_and_its_values() {
    for helm in [tools::helm3(), tools::helm4()] {
        let nest = Nest {
            helm,
            ..Nest::new()
        };
        let secret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\n  uid: x\n\
                      stringData: {a: {{ .Values.a }}, b: {{ .Values.b }}, c: CANARY}\n";
        nest.plant(
            "tree/web/Chart.yaml",
            "{apiVersion: v2, name: a, version: 1.0.0}",
        );
        nest.plant("tree/web/values.yaml", "a: CANARY\nb: x\n");
        nest.plant("tree/web/templates/db.yaml", secret);
        nest.plant("tree/web/templates/webhook.yaml", WEBHOOK);
        nest.plant("private", "b: CANARY\n");
        nest.check_sources("web --values=../private --set=a=CANARY");

        nest.link("tree/web/values-prod.yaml", "private");
        for content in PRIVATE_FILES {
            nest.plant("private", content);
            nest.check("lint web --values=web/values-prod.yaml");
        }
        nest.check("lint web --set=a=[CANARY");
    }
}

#[test]
fn in_a_kubeconfig() {
    let (nest, closed) = (Nest::new(), Closed::reserve());
    let host = format!("127.0.0.1:{}", closed.port());
    let damaged_key = base64(format!("-----BEGIN {CANARY}\n{CANARY}"));
    let certificate = Authority::new("client").bundle();
    let oidc = json!({"name": "oidc", "config": {"id-token": "a.CANARY.b"}});
    for (user, cause) in [
        (json!({"token": "CANARY"}), "cannot reach"),
        (json!({"token": "CANARY\u{1}"}), "control character"),
        (
            json!({"username": "a", "password": "CANARY"}),
            "cannot reach",
        ),
        (json!({"tokenFile": "CANARY"}), "tokenFile"),
        (json!({"as-groups": "CANARY"}), "wrong type"),
        (json!({"auth-provider": oidc}), "OIDC"),
        (json!({"client-certificate-data": "CANARY"}), "base64"),
        (
            json!({"client-certificate-data": certificate, "client-key-data": damaged_key}),
            "client key",
        ),
    ] {
        let mut kubeconfig = stub::kubeconfig(&format!("https://{host}"));
        kubeconfig["users"][0]["user"] = user;
        nest.check_connection(&kubeconfig, cause);
    }
    for (server, cause) in [
        (format!("https://a:CANARY@{host}/?b=CANARY"), "cannot reach"),
        (format!("https://a:/CANARY@{host}"), "not a URL"),
    ] {
        nest.check_connection(&stub::kubeconfig(&server), cause);
        let mut kubeconfig = stub::kubeconfig(&format!("https://{host}"));
        kubeconfig["clusters"][0]["cluster"]["proxy-url"] = server.into();
        nest.check_connection(&kubeconfig, cause);
    }
}

#[test]
fn in_the_environment() {
    let (mut nest, closed) = (Nest::new(), Closed::reserve());
    let url = format!("https://a:{CANARY}@127.0.0.1:{}", closed.port());
    nest.variables = vec![
        ("HELM_KUBEAPISERVER", url),
        ("HELM_KUBETOKEN", CANARY.into()),
    ];
    nest.check_connection(&json!({}), "cannot reach");
}

#[test]
fn from_a_credential_helper() {
    let (nest, closed) = (Nest::new(), Closed::reserve());
    let mut kubeconfig = stub::kubeconfig(&format!("https://127.0.0.1:{}", closed.port()));
    for (script, cause) in [
        ("echo CANARY; exit 1", "failed"),
        ("echo CANARY", "no ExecCredential"),
        (
            r#"echo '{"status": {"token": "CANARY'"#,
            "no ExecCredential",
        ),
        (
            r#"echo '{"status": {"token": ["CANARY"]}}'"#,
            "no ExecCredential",
        ),
        (r#"echo '{"status": {"token": "CANARY"}}'"#, "cannot reach"),
    ] {
        let variable = json!({"name": "KEY", "value": "CANARY"});
        let exec = json!({"command": "sh", "args": ["-c", script], "env": [variable]});
        kubeconfig["users"][0]["user"] = json!({"exec": exec});
        nest.check_connection(&kubeconfig, cause);
    }
}

#[test]
fn in_the_page_of_a_gateway() {
    for status in ["200 OK", "400 Bad Request", "404 Not Found"] {
        let server = Stub::start(move |_, _| response(status, format!("Bearer {CANARY}")));
        Nest::new().check_connection(&stub::kubeconfig(&server.url()), &server.url());
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn in_a_cluster_and_its_release_records() {
    on_both_helms(|station| {
        let (web, mut nest) = (&station.web, Nest::new());
        nest.helm = station.helm_program();
        let authority = Authority::new("right CA");
        web.running(&authority);
        let secret = api::path("Secret", &web.name, TLS_SECRET);
        let data = json!({"data": {"password": base64(CANARY), "tls.key": base64(CANARY)}});
        web.api.merge("test", &secret, &data);
        let values = format!("--set=password={CANARY}");
        run(station.deploy(&["install"]).arg(&values)).succeeds();
        web.api.set(
            "injector",
            &web.configuration_path(),
            BUNDLE,
            authority.bundle(),
        );
        let mut upgrade = station.through_caulk("upgrade", &[]);
        let upgrade = run(upgrade.arg(&values).env("CAULK_LOG", "trace")).succeeds();
        assert_hidden(&upgrade.stderr, "an upgrade");
        for (verb, flag) in [
            ("plan", "--format=human"),
            ("plan", "--format=json"),
            ("upgrade", "--prepare"),
        ] {
            let mut caulk = station.command(&tools::caulk());
            caulk
                .args(station.deploy(&[verb]).get_args())
                .args([flag, &values])
                .env("HELM_BIN", station.helm_program())
                .env("CAULK_LOG", "trace");
            let outcome = run(&mut caulk);
            assert!(matches!(outcome.code, Some(0 | 1)), "{}", outcome.stderr);
            assert_hidden(&(outcome.stdout + &outcome.stderr), verb);
        }

        let kubeconfig = cluster().kubeconfig_content(User::Admin);
        nest.plant("kubeconfig", &kubeconfig.to_string());
        nest.plant("tree/live.yaml", &web.configuration("Cg==").to_string());
        let scope = format!("--namespace={}", web.name);
        for format in FORMATS {
            let output = nest.check(&format!("doctor --format={format} {}", web.name));
            assert!(!output.contains(&cluster().token(User::Admin)));
        }
        for format in ["human", "json"] {
            assert!(
                nest.check(&format!("audit {scope} --format={format}"))
                    .contains(RELEASE)
            );
        }
        assert!(
            nest.check(&format!("rollback {RELEASE} 1 {scope}"))
                .contains("success")
        );
        nest.check_sources(&format!("--live {scope} --release={RELEASE} live.yaml"));
        nest.check(&format!(
            "disown {RELEASE} {scope} --yes --backup=../backup"
        ));

        let record = api::path("Secret", &web.name, "sh.helm.release.v1.web.v4");
        for damaged in [CANARY.to_owned(), base64(format!("{{\"config\": {CANARY}"))] {
            web.api
                .set("test", &record, "/data/release", base64(damaged));
            nest.check(&format!(
                "render --live {scope} --release={RELEASE} live.yaml"
            ));
            nest.check(&format!("disown {RELEASE} {scope}"));
            nest.check(&format!("audit {scope}"));
            nest.check(&format!("rollback {RELEASE} {scope}"));
        }
    });
}
