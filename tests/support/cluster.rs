//! A throw-away Kubernetes API: etcd and kube-apiserver, with no nodes, and by default no controllers.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::api::Api;
use super::certificates::{Authority, base64};
use super::server::{Server, free_ports};
use super::tools;
use super::wait::wait_until;

/// All of 127/8 is local on Linux, so whoever listens on a Service's cluster IP is its backend.
const SERVICE_RANGE: &str = "127.1.0.0/16";

#[derive(Debug, Clone, Copy)]
pub enum User {
    Admin,
    /// Has no rights until a test binds a role to it.
    Guest,
}

impl User {
    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Guest => "guest",
        }
    }
}

#[derive(Default)]
pub struct Options {
    /// Record every request for [`Cluster::audit_events`].
    pub audit: bool,
    /// Run the controllers of workloads and service accounts, and the garbage collector.
    pub controllers: bool,
    /// Run the oldest kube-apiserver that caulk supports.
    pub oldest: bool,
    /// More flags for kube-apiserver.
    pub flags: Vec<String>,
}

pub struct Cluster {
    pub url: String,
    pub authority: Authority,
    /// Random, so that other users of this machine cannot guess the tokens.
    secret: String,
    folder: PathBuf,
    servers: Vec<Server>,
}

impl Cluster {
    /// The cluster of this test binary. Tests on it keep apart through [`unique_name`].
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(&Options::default()));
        &SHARED
    }

    /// A private cluster, which costs a few seconds.
    pub fn start(options: &Options) -> Self {
        Self::start_with(Authority::new("test cluster"), options)
    }

    pub fn start_with(authority: Authority, options: &Options) -> Self {
        let (etcd, mut kube_apiserver) = (tools::etcd(), tools::kube_apiserver());
        if options.oldest {
            kube_apiserver = tools::oldest("kube-apiserver");
        }
        let [etcd_port, peer_port, port] = free_ports();
        let mut cluster = Self {
            url: format!("https://127.0.0.1:{port}"),
            authority,
            secret: format!("{:032x}", fastrand::u128(..)),
            folder: TempDir::with_prefix("caulk-cluster-")
                .expect("a temporary folder")
                .keep(),
            servers: Vec::new(),
        };
        cluster.write_server_files();
        cluster.servers = vec![
            Server::start(&etcd, &etcd_flags(etcd_port, peer_port), &cluster.folder),
            Server::start(
                &kube_apiserver,
                &api_server_flags(port, etcd_port, options),
                &cluster.folder,
            ),
        ];
        cluster.wait_until_ready();
        if options.controllers {
            let flags = [
                "--kubeconfig=admin.kubeconfig",
                "--controllers=deployment,replicaset,statefulset,serviceaccount,garbagecollector",
                "--leader-elect=false",
                "--secure-port=0",
            ];
            let program = tools::kube_controller_manager();
            let manager = Server::start(&program, &flags.map(String::from), &cluster.folder);
            cluster.servers.push(manager);
        }
        cluster
    }

    pub fn port(&self) -> u16 {
        self.url
            .rsplit(':')
            .next()
            .and_then(|port| port.parse().ok())
            .expect("a port in the URL")
    }

    pub fn api(&self) -> Api {
        self.api_as(User::Admin)
    }

    pub fn api_as(&self, user: User) -> Api {
        Api::connect(&self.url, self.authority.der(), &self.token(user))
    }

    pub fn token(&self, user: User) -> String {
        format!("{}-{}", user.name(), self.secret)
    }

    /// A kubeconfig file whose only context is called `test`.
    pub fn kubeconfig(&self, user: User) -> PathBuf {
        self.folder.join(format!("{}.kubeconfig", user.name()))
    }

    /// What [`Self::kubeconfig`] holds, for tests that need a variation.
    pub fn kubeconfig_content(&self, user: User) -> Value {
        let cluster =
            json!({"server": self.url, "certificate-authority-data": base64(self.authority.pem())});
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user.name(), "user": {"token": self.token(user)}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user.name()}}],
        })
    }

    /// A folder that goes away with the cluster at the latest, even if the test is killed.
    pub fn scratch(&self) -> TempDir {
        TempDir::with_prefix_in("scratch-", &self.folder).expect("a temporary folder")
    }

    /// One event for each request received so far. Needs [`Options::audit`].
    pub fn audit_events(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.folder.join("audit.log"))
            .expect("the cluster keeps an audit log");
        let whole_lines = log
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        whole_lines
            .map(|line| serde_json::from_str(line).expect("an audit event"))
            .collect()
    }

    fn write_server_files(&self) {
        let write = |name: &str, content: &str| {
            fs::write(self.folder.join(name), content).expect("a writable folder")
        };
        let pair = self.authority.issue(&["127.0.0.1", "localhost"]);
        write("tls.crt", &pair.certificate);
        write("tls.key", &pair.key);
        write("ca.crt", &pair.authority);
        let (admin, guest) = (self.token(User::Admin), self.token(User::Guest));
        write(
            "tokens.csv",
            &format!("{admin},admin,admin,system:masters\n{guest},guest,guest\n"),
        );
        // An event for the request's arrival is written before its reply, so a test never has to
        // wait for it.
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["ResponseStarted", "ResponseComplete"],
            "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}],
        });
        write("audit-policy.json", &policy.to_string());
        for user in [User::Admin, User::Guest] {
            write(
                &format!("{}.kubeconfig", user.name()),
                &self.kubeconfig_content(user).to_string(),
            );
        }
    }

    fn wait_until_ready(&self) {
        let api = self.api();
        for path in ["/readyz", "/api/v1/namespaces/default"] {
            wait_until("the API server to start", || {
                self.servers.iter().for_each(Server::assert_running);
                api.try_get(path).is_ok()
            });
        }
    }
}

/// A name that no other test in this binary has.
pub fn unique_name(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{prefix}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

fn etcd_flags(port: u16, peer_port: u16) -> Vec<String> {
    let (url, peer_url) = (
        format!("http://127.0.0.1:{port}"),
        format!("http://127.0.0.1:{peer_port}"),
    );
    vec![
        "--data-dir=etcd".into(),
        "--unsafe-no-fsync".into(),
        format!("--listen-client-urls={url}"),
        format!("--advertise-client-urls={url}"),
        format!("--listen-peer-urls={peer_url}"),
        format!("--initial-advertise-peer-urls={peer_url}"),
        format!("--initial-cluster=default={peer_url}"),
    ]
}

fn api_server_flags(port: u16, etcd_port: u16, options: &Options) -> Vec<String> {
    let mut flags = vec![
        format!("--etcd-servers=http://127.0.0.1:{etcd_port}"),
        format!("--secure-port={port}"),
        format!("--service-cluster-ip-range={SERVICE_RANGE}"),
    ];
    let fixed = [
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--tls-cert-file=tls.crt",
        "--tls-private-key-file=tls.key",
        "--client-ca-file=ca.crt",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=tls.crt",
        "--service-account-signing-key-file=tls.key",
    ];
    flags.extend(fixed.map(String::from));
    if options.audit {
        flags.extend(
            [
                "--audit-policy-file=audit-policy.json",
                "--audit-log-path=audit.log",
            ]
            .map(String::from),
        );
    }
    flags.extend_from_slice(&options.flags);
    flags
}
