//! For each form of kubeconfig, Helm and caulk reach the same server, by the same route, as the
//! same user. The API server's audit log is the witness.

mod setup;

use serde_json::{Value, json};

use crate::support::certificates::{Authority, base64};
use crate::support::cluster::User;
use crate::support::command::run;
use crate::support::proxy;
use setup::{CA_AS_SERVER, LAB, PINNED, Setup, UNUSED_TOKEN, Visit};

/// Linux leads this to loopback, but Go does not count it as loopback.
const NOT_LOOPBACK: &str = "0.0.0.0";

fn wrapped(text: &str) -> String {
    let lines: Vec<_> = text
        .as_bytes()
        .chunks(64)
        .map(String::from_utf8_lossy)
        .collect();
    lines.join("\n") + "\n"
}

fn certificate_of(user: &str) -> Value {
    let pair = LAB.cluster.authority.issue(&[user]);
    json!({
        "client-certificate-data": base64(&pair.certificate),
        "client-key-data": base64(&pair.key),
    })
}

fn guest_token() -> String {
    LAB.cluster.token(User::Guest)
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn several_files() {
    let mut rival = LAB.cluster.kubeconfig_content(User::Admin);
    rival["users"][0]["user"]["token"] = guest_token().into();
    Setup::new()
        .file("empty", "")
        .file("bare", "kind: Config\ncurrent-context: \"\"\nusers: null\n")
        .file("rival", rival.to_string())
        .variable("KUBECONFIG", "absent:empty:bare::kubeconfig:rival")
        .assert_both(Visit::by("admin"));
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn empty_settings_are_unset() {
    let empty = json!({
        "token": "", "tokenFile": "", "username": "", "password": "", "as": "",
        "client-certificate": "", "client-certificate-data": "", "client-key-data": "",
        "auth-provider": null,
    });
    Setup::new()
        .user(empty)
        .helper(json!({"token": guest_token(), "clientCertificateData": ""}))
        .cluster(json!({"tls-server-name": "", "proxy-url": "", "certificate-authority": ""}))
        .context(json!({"namespace": ""}))
        .assert_both(Visit::by("guest"));
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn yaml_as_people_save_it() {
    let mut content = LAB.cluster.kubeconfig_content(User::Admin);
    let authority = wrapped(&LAB.cluster.authority.bundle());
    content["clusters"][0]["cluster"]["certificate-authority-data"] = authority.into();
    let yaml = serde_yaml::to_string(&content).unwrap();
    for text in [
        format!("current-context: other\n{yaml}"),
        format!("\u{feff}---\n{yaml}").replace('\n', "\r\n"),
        yaml.replace(
            "    server:",
            "    insecure-skip-tls-verify: no\n    server:",
        ),
        format!("{yaml}---\ncurrent-context: [\n"),
        format!("{content:#}").replace("  ", "\t"),
    ] {
        Setup::new()
            .file("saved", text)
            .variable("KUBECONFIG", "saved")
            .assert_both(Visit::by("admin"));
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_token_file_outranks_a_token() {
    let with_file = Setup::new()
        .file("token", guest_token() + "\n")
        .user(json!({"tokenFile": "token", "token": UNUSED_TOKEN}));
    with_file.assert_both(Visit::by("guest"));
    with_file
        .flags(&["--kube-token", &LAB.cluster.token(User::Admin)])
        .assert_both(Visit::by("guest"));
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn client_certificates() {
    let pair = LAB.cluster.authority.issue_version_1("veteran");
    Setup::new()
        .file("client.crt", pair.certificate)
        .file("client.key", pair.key)
        .user(json!({"token": "", "client-certificate": "client.crt", "client-key": "client.key"}))
        .assert_both(Visit::by("veteran"));
    Setup::new()
        .user(certificate_of("holder"))
        .user(json!({"token": ""}))
        .helper(json!({"token": guest_token()}))
        .assert_both(Visit::by("holder"));
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn credential_helpers() {
    let pair = LAB.cluster.authority.issue(&["helped"]);
    Setup::new()
        .user(json!({"token": ""}))
        .helper(json!({"clientCertificateData": pair.certificate, "clientKeyData": pair.key}))
        .assert_both(Visit::by("helped"));
    Setup::new()
        .user(json!({"token": ""}))
        .helper(json!({"token": guest_token(), "expirationTimestamp": "2001-01-01T00:00:00Z"}))
        .assert_both(Visit::by("guest"));
    Setup::new()
        .helper(json!({"token": guest_token()}))
        .assert_both(Visit::by("admin"));
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn impersonation() {
    let setup = Setup::new().user(json!({"as": "deputy", "as-groups": ["ops"], "as-uid": "7"}));
    setup.assert_both(Visit::by("deputy"));
    setup
        .flags(&[
            "--kube-as-user=other",
            "--kube-as-group=a",
            "--kube-as-group=b",
        ])
        .assert_both(Visit::by("other"));
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn server_certificates_that_are_marked_as_a_ca() {
    let pinned = json!({
        "tls-server-name": PINNED,
        "certificate-authority-data": base64(&LAB.pinned.certificate),
    });
    Setup::new().cluster(pinned).assert_both(Visit::by("admin"));
    Setup::new()
        .cluster(json!({"tls-server-name": CA_AS_SERVER}))
        .assert_both(Visit::by("admin"));
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_server_that_helm_distrusts_is_distrusted() {
    let namesake = Authority::new("test cluster").bundle();
    for cluster in [
        json!({"tls-server-name": PINNED}),
        json!({"tls-server-name": "other.test"}),
        json!({"tls-server-name": CA_AS_SERVER, "certificate-authority-data": namesake}),
        json!({"certificate-authority-data": base64(&LAB.pinned.certificate)}),
        json!({"certificate-authority-data": ""}),
    ] {
        Setup::new().cluster(cluster).assert_neither("certificate");
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn helms_flags() {
    let stale = json!({"server": "https://127.0.0.1:1/", "tls-server-name": "other.test"});
    Setup::new()
        .cluster(stale)
        .flags(&["--kube-apiserver", &LAB.cluster.url])
        .assert_both(Visit::by("admin"));
    Setup::new()
        .cluster(json!({"certificate-authority-data": Authority::new("wrong").bundle()}))
        .flags(&["--kube-insecure-skip-tls-verify"])
        .assert_both(Visit::by("admin"));
    Setup::new()
        .flags(&[
            "--stderrthreshold",
            "2",
            "--log-dir",
            ".",
            "--log-file",
            "log",
        ])
        .flags(&["--log-file-max-size", "1", "--namespace", "apps"])
        .assert_both(Visit::by("admin").within("apps"));
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_proxy_url_is_always_used() {
    let port = LAB.cluster.port();
    for url in [
        format!("http://{}@127.0.0.1:{}", proxy::LOGIN, proxy::http(port)),
        format!("socks5://{}@127.0.0.1:{}", proxy::LOGIN, proxy::socks(port)),
    ] {
        Setup::new()
            .cluster(json!({"proxy-url": url}))
            .variable("HTTPS_PROXY", &url)
            .variable("NO_PROXY", "*")
            .assert_both(Visit::by("admin").through_proxy());
    }
}

fn behind_a_proxy(host: &str) -> Setup {
    let port = LAB.cluster.port();
    let server = format!("https://{host}:{port}");
    let proxy = format!("{}@127.0.0.1:{}", proxy::LOGIN, proxy::http(port));
    Setup::new()
        .cluster(json!({"server": server, "tls-server-name": "localhost"}))
        .variable("HTTPS_PROXY", "")
        .variable("https_proxy", &format!("http://{proxy}"))
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_proxy_from_the_environment() {
    behind_a_proxy("127.0.0.1").assert_both(Visit::by("admin"));
    for exceptions in ["other.test, 0.0.0.0 ,", "0.0.0.0/8"] {
        behind_a_proxy(NOT_LOOPBACK)
            .variable("NO_PROXY", exceptions)
            .assert_both(Visit::by("admin"));
    }
    behind_a_proxy(NOT_LOOPBACK)
        .variable("no_proxy", "other.test,, 0.0.0.0:1,")
        .assert_both(Visit::by("admin").through_proxy());
}

#[test]
#[ignore = "needs etcd, kube-apiserver, Helm and user namespaces; run scripts/test"]
fn in_a_pod() {
    if run(std::process::Command::new("unshare").args(["-rm", "true"])).code != Some(0) {
        return eprintln!("skipped: this machine allows no user namespaces");
    }
    let pod = Setup::new().in_pod();
    pod.assert_both(Visit::by("admin").within("of-the-pod"));
    pod.clone()
        .variable("POD_NAMESPACE", "given")
        .assert_both(Visit::by("admin").within("given"));
    pod.clone()
        .context(json!({"namespace": "default"}))
        .assert_both(Visit::by("admin"));
    pod.variable("KUBECONFIG", "absent")
        .assert_both(Visit::by("guest").within("of-the-pod"));

    // Only in a pod of our own making does a name lead to loopback.
    let named = behind_a_proxy("api.corp.test").in_pod();
    named
        .clone()
        .variable("NO_PROXY", "corp.test")
        .assert_both(Visit::by("admin").within("of-the-pod"));
    named
        .variable("NO_PROXY", ".api.corp.test")
        .assert_both(Visit::by("admin").within("of-the-pod").through_proxy());
}
