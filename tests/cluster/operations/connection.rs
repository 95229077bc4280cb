//! caulk reaches the cluster as Helm does, and as the same user.
//!
//! An upgrade keeps the injector's bundle only if caulk has read it, so that is the proof of a
//! connection.

use std::fs;

use serde_json::{Value, json};

use crate::doctor::fixture::account::{Account, rule};
use crate::doctor::fixture::cluster;
use crate::doctor::fixture::installation::TLS_SECRET;
use crate::doctor::fixture::listener::{Silent, proxy_to};
use crate::operations::workstation::{Workstation, assert_said_once, assert_stops, on_both_helms};
use crate::support::certificates::{Authority, base64};
use crate::support::cluster::User;
use crate::support::command::run;

fn use_credential_helper(station: &Workstation, body: &str) {
    let helper = station.script("credential-helper", body);
    let exec = json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": helper,
        "interactiveMode": "Never",
    });
    station.edit_kubeconfig(|config| config["users"][0]["user"] = json!({"exec": exec}));
}

fn credential(token: &str) -> Value {
    json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "status": {"token": token},
    })
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_client_certificate_is_presented() {
    on_both_helms(|station| {
        let (injected, account) = (
            station.install_and_inject(),
            Account::unrestricted(cluster()),
        );
        let pair = cluster().authority.issue(&[&account.user]);
        let user = json!({
            "client-certificate-data": base64(&pair.certificate),
            "client-key-data": base64(&pair.key),
        });
        station.edit_kubeconfig(|config| config["users"][0]["user"] = user);

        run(&mut station.through_caulk("upgrade", &[])).succeeds();

        assert_eq!(station.web.live_bundle(), injected);
        assert!(!account.requests_beside_helms().is_empty());
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn the_proxy_in_the_kubeconfig_is_used() {
    on_both_helms(|station| {
        let (injected, direct) = (station.install_and_inject(), Silent::start());
        station.edit_kubeconfig(|config| {
            let entry = &mut config["clusters"][0]["cluster"];
            entry["server"] = format!("https://127.0.0.1:{}", direct.port()).into();
            entry["proxy-url"] = format!("http://127.0.0.1:{}", proxy_to(cluster().port())).into();
        });

        run(&mut station.through_caulk("upgrade", &[])).succeeds();

        assert_eq!(station.web.live_bundle(), injected);
        assert_eq!(direct.connections(), 0);
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_credential_helper_is_run() {
    on_both_helms(|station| {
        let (injected, account) = (
            station.install_and_inject(),
            Account::unrestricted(cluster()),
        );
        use_credential_helper(station, &format!("echo '{}'", credential(&account.token)));

        run(&mut station.through_caulk("upgrade", &[])).succeeds();

        assert_eq!(station.web.live_bundle(), injected);
        assert!(!account.requests_beside_helms().is_empty());
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_credential_helper_that_fails_is_quoted_without_its_token() {
    on_both_helms(|station| {
        use_credential_helper(
            station,
            &format!(
                "echo '{}'; echo 'log in first' >&2; exit 1",
                credential("hunter2")
            ),
        );

        assert_stops(
            &mut station.through_caulk("template", &["--live"]),
            "log in first",
        );

        let outcome = run(&mut station.render(&["--live"])).fails_with("credential-helper");
        assert!(!outcome.stderr.contains("hunter2"), "{}", outcome.stderr);
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn the_server_and_token_on_helms_command_line_outrank_the_kubeconfig() {
    on_both_helms(|station| {
        let (injected, current) = (station.install_and_inject(), Silent::start());
        station.install_plugin();
        station.point_kubeconfig_at(current.port());

        for mut upgrade in [
            station.through_caulk("upgrade", &[]),
            station.deploy(&["caulk", "upgrade"]),
        ] {
            let account = Account::unrestricted(cluster());
            run(upgrade.args([
                "--kube-apiserver",
                &cluster().url,
                "--kube-token",
                &account.token,
            ]))
            .succeeds();
            assert_eq!(station.web.live_bundle(), injected);
            assert!(!account.requests_beside_helms().is_empty());
        }
        assert_eq!(current.connections(), 0);
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn helms_flags_are_enough_without_any_kubeconfig() {
    on_both_helms(|station| {
        let injected = station.install_and_inject();
        fs::remove_file(station.path("kubeconfig")).unwrap();
        fs::write(station.path("cluster.pem"), cluster().authority.pem()).unwrap();
        let token = cluster().token(User::Admin);
        let flags = [
            "--kube-apiserver",
            &cluster().url,
            "--kube-token",
            &token,
            "--kube-ca-file",
            "cluster.pem",
        ];

        run(station.through_caulk("upgrade", &[]).args(flags)).succeeds();

        assert_eq!(station.web.live_bundle(), injected);
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_secret_that_the_impersonated_user_may_not_read_is_done_without() {
    on_both_helms(|station| {
        station.web.running(&Authority::new("the injector's CA"));
        let resources = [
            "configmaps",
            "services",
            "deployments",
            "namespaces",
            "validatingwebhookconfigurations",
        ];
        let deployer = Account::with_rules(cluster(), &[rule(&["*"], &resources)]);
        // Helm would otherwise need Secrets for its own records.
        run(station.deploy(&["install"]).env("HELM_DRIVER", "configmap")).succeeds();
        let injected = station.inject();

        let mut upgrade = station.through_caulk("upgrade", &[]);
        let outcome = run(upgrade
            .env("HELM_DRIVER", "configmap")
            .args(["--kube-as-user", &deployer.user]))
        .succeeds();

        let notice = format!(
            "reading Secret/{TLS_SECRET} in {} is forbidden; caulk went on without it",
            station.web.name
        );
        assert_said_once(&outcome, &notice);
        assert_eq!(station.web.live_bundle(), injected);
    });
}
