//! A kubeconfig with its surroundings, and what the API server saw of those who used it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex, PoisonError};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::certificates::{Authority, Pair};
use crate::support::cluster::{Cluster, Options, User};
use crate::support::command::{isolated, run};
use crate::support::wait::wait_until;
use crate::support::{proxy, tools};

/// Under this name the server shows a self-signed CA certificate.
pub const PINNED: &str = "pinned.test";
/// Under this name it shows a CA certificate that the cluster's CA signed.
pub const CA_AS_SERVER: &str = "intermediate.test";
pub const UNUSED_TOKEN: &str = "stale";

/// Lays the pod's files over the real ones, for one process tree only.
const ENTER_POD: &str = "mount --bind run /var/run && mount --bind hosts /etc/hosts && exec \"$@\"";
/// Both Helm and caulk look for it in the release's namespace.
const WORKLOAD: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {template: {spec: {containers: [{name: web}]}}}
";

const AUDIT_POLICY: &str = "\
apiVersion: audit.k8s.io/v1
kind: Policy
rules: [{level: None, users: ['system:apiserver']}, {level: Metadata}]
";

pub struct Lab {
    pub cluster: Cluster,
    pub pinned: Pair,
    /// The audit log tells runs apart only by their order.
    turn: Mutex<()>,
}

pub static LAB: LazyLock<Lab> = LazyLock::new(|| {
    let authority = Authority::new("test cluster");
    let pinned = Pair::self_signed_ca(PINNED);
    let folder = TempDir::new().unwrap();
    // Only the event for a reply says whom a request impersonated.
    let policy = folder.path().join("policy");
    fs::write(&policy, AUDIT_POLICY).unwrap();
    let mut flags = vec![format!("--audit-policy-file={}", policy.display())];
    for (name, pair) in [
        (PINNED, &pinned),
        (CA_AS_SERVER, &authority.issue_ca(CA_AS_SERVER)),
    ] {
        let path = folder.path().join(name);
        fs::write(&path, format!("{}{}", pair.certificate, pair.key)).unwrap();
        flags.push(format!("--tls-sni-cert-key={0},{0}:{name}", path.display()));
    }
    let cluster = Cluster::start_with(
        authority,
        &Options {
            audit: true,
            flags,
            ..Options::default()
        },
    );
    cluster.api().create(&json!({
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "everyone"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "Group", "name": "system:authenticated"}],
    }));
    Lab {
        cluster,
        pinned,
        turn: Mutex::new(()),
    }
});

/// A request for something in a namespace.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Visit {
    user: String,
    namespace: String,
    through_proxy: bool,
}

impl Visit {
    pub fn by(user: &str) -> Self {
        Self {
            user: user.into(),
            namespace: "default".into(),
            through_proxy: false,
        }
    }

    pub fn within(mut self, namespace: &str) -> Self {
        self.namespace = namespace.into();
        self
    }

    pub fn through_proxy(mut self) -> Self {
        self.through_proxy = true;
        self
    }

    fn of(event: &Value) -> Self {
        let user = event.get("impersonatedUser").unwrap_or(&event["user"]);
        Self {
            user: user["username"].as_str().unwrap().into(),
            namespace: event["objectRef"]["namespace"].as_str().unwrap().into(),
            through_proxy: event["sourceIPs"][0] == proxy::SOURCE.to_string(),
        }
    }
}

#[derive(Clone)]
pub struct Setup {
    config: Value,
    files: Vec<(String, String)>,
    variables: Vec<(String, String)>,
    flags: Vec<String>,
    is_in_pod: bool,
}

impl Setup {
    /// The administrator's kubeconfig, in the file `kubeconfig`.
    pub fn new() -> Self {
        let setup = Self {
            config: LAB.cluster.kubeconfig_content(User::Admin),
            files: Vec::new(),
            variables: Vec::new(),
            flags: Vec::new(),
            is_in_pod: false,
        };
        setup
            .variable("KUBECONFIG", "kubeconfig")
            .file(
                "chart/Chart.yaml",
                "{apiVersion: v2, name: a, version: 1.0.0}",
            )
            .file("chart/templates/web.yaml", WORKLOAD)
    }

    pub fn user(self, settings: Value) -> Self {
        self.set("users", "user", settings)
    }

    pub fn cluster(self, settings: Value) -> Self {
        self.set("clusters", "cluster", settings)
    }

    pub fn context(self, settings: Value) -> Self {
        self.set("contexts", "context", settings)
    }

    fn set(mut self, list: &str, key: &str, settings: Value) -> Self {
        for (name, value) in settings.as_object().unwrap() {
            self.config[list][0][key][name] = value.clone();
        }
        self
    }

    /// Adds a credential helper that answers with `status`, if it is told about the cluster.
    pub fn helper(self, status: Value) -> Self {
        let version = "client.authentication.k8s.io/v1beta1";
        let reply = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
        let script = r#"case $KUBERNETES_EXEC_INFO in *'"server":"https'*) cat "$REPLY";; esac"#;
        self.file("reply", reply.to_string()).user(json!({"exec": {
            "apiVersion": version,
            "command": "sh",
            "args": ["-c", script],
            "env": [{"name": "REPLY", "value": "reply"}],
            "provideClusterInfo": true,
        }}))
    }

    pub fn file(mut self, name: &str, content: impl Into<String>) -> Self {
        self.files.push((name.into(), content.into()));
        self
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(ToString::to_string));
        self
    }

    /// A pod whose service account is the guest.
    pub fn in_pod(mut self) -> Self {
        let (account, cluster) = ("run/secrets/kubernetes.io/serviceaccount", &LAB.cluster);
        self.is_in_pod = true;
        self.file(&format!("{account}/token"), cluster.token(User::Guest))
            .file(&format!("{account}/ca.crt"), cluster.authority.pem())
            .file(&format!("{account}/namespace"), "of-the-pod\n")
            .file("hosts", "127.0.0.1 localhost api.corp.test\n")
            .variable("KUBERNETES_SERVICE_HOST", "127.0.0.1")
            .variable("KUBERNETES_SERVICE_PORT", &cluster.port().to_string())
    }

    #[track_caller]
    pub fn assert_both(&self, expected: Visit) {
        let _turn = LAB.turn.lock().unwrap_or_else(PoisonError::into_inner);
        for helm in [tools::helm3(), tools::helm4()] {
            let (home, earlier) = (self.write(), LAB.cluster.audit_events().len());
            let mut upgrade = self.command(&tools::caulk(), home.path());
            upgrade
                .env("HELM_BIN", helm)
                .arg("upgrade")
                .args(&self.flags);
            run(upgrade.args(DRY_RUN)).succeeds();

            let events = replies_since(earlier);
            let (helms, caulks) = (visits(&events, "Helm/"), visits(&events, "caulk/"));
            assert_eq!(caulks, helms);
            let seen: Vec<_> = helms.into_iter().map(|(visit, _)| visit).collect();
            assert_eq!(seen, std::slice::from_ref(&expected));
        }
    }

    #[track_caller]
    pub fn assert_neither(&self, cause: &str) {
        let home = self.write();
        run(self.command(&tools::helm4(), home.path()).arg("list")).fails_with(cause);
        run(self.command(&tools::caulk(), home.path()).arg("doctor")).fails_with(cause);
    }

    fn write(&self) -> TempDir {
        let home = LAB.cluster.scratch();
        fs::write(home.path().join("kubeconfig"), self.config.to_string()).unwrap();
        for (name, content) in &self.files {
            let path = home.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        home
    }

    fn command(&self, program: &Path, home: &Path) -> Command {
        let mut command = isolated(program, home);
        if self.is_in_pod {
            command = isolated(Path::new("unshare"), home);
            command
                .args(["-rm", "sh", "-c", ENTER_POD, "pod"])
                .arg(program);
        }
        command.envs(self.variables.iter().cloned());
        command
    }
}

const DRY_RUN: [&str; 5] = [
    "web",
    "chart",
    "--install",
    "--dry-run=server",
    "--disable-openapi-validation",
];

/// The events that end the requests which arrived after the first `earlier` events.
fn replies_since(earlier: usize) -> Vec<Value> {
    let mut replies = Vec::new();
    wait_until("each reply to be logged", || {
        let events = LAB.cluster.audit_events().split_off(earlier);
        let (requests, ends): (Vec<_>, Vec<_>) = events
            .into_iter()
            .partition(|event| event["stage"] == "RequestReceived");
        replies = ends;
        replies.retain(|end| {
            requests
                .iter()
                .any(|start| start["auditID"] == end["auditID"])
        });
        replies.len() == requests.len()
    });
    replies
}

/// Each way in which `agent` asked for something in a namespace, with the whole of its identity.
fn visits(events: &[Value], agent: &str) -> BTreeSet<(Visit, String)> {
    let mut visits = BTreeSet::new();
    for event in events {
        let is_agents = event["userAgent"].as_str().unwrap_or("").starts_with(agent);
        if is_agents && event["objectRef"]["namespace"].is_string() {
            // Helm reads its flags twice, and so names each group twice.
            let other = &event["impersonatedUser"];
            let groups = other["groups"].as_array().into_iter().flatten();
            let groups: BTreeSet<_> = groups.map(Value::to_string).collect();
            let identity = format!("{} as {} in {groups:?}", event["user"], other["uid"]);
            visits.insert((Visit::of(event), identity));
        }
    }
    visits
}
