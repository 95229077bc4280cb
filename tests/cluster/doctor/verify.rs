//! The check after an upgrade. Each test plays the controllers in the pauses between its looks.

use std::fs;
use std::ops::ControlFlow;
use std::time::Duration;

use caulk::cluster::Cluster;
use caulk::commands::upgrade::verification::{Verification, verify};
use caulk::helm::KubeFlags;
use serde_json::json;

use crate::doctor::fixture::account::{Account, rule};
use crate::doctor::fixture::installation::{BUNDLE, DEPLOYMENT, Installation};
use crate::support::api;
use crate::support::certificates::Authority;
use crate::support::cluster::User;
use crate::support::command::run;
use crate::support::helm::{Helm, Mode};
use crate::support::tools;

const RELEASE: &str = "web";

fn installed(bundle: impl Fn(&Authority) -> String) -> (Installation<'static>, Authority) {
    let (web, authority) = (Installation::new("web"), Authority::new("web CA"));
    web.running(&authority);
    let helm = Helm::new(Mode::Helm3, web.cluster, &web.name);
    let chart = web.chart(&bundle(&authority));
    helm.deploy("install", RELEASE, &chart, &json!({}))
        .succeeds();
    (web, authority)
}

fn connect(kubeconfig: std::path::PathBuf) -> Cluster {
    Cluster::new(KubeFlags {
        kubeconfig: vec![kubeconfig],
        ..KubeFlags::default()
    })
}

/// Looks once, and once more after `meanwhile` unless the release has passed.
fn verified(web: &Installation, meanwhile: impl FnOnce(&Verification)) -> Verification {
    let cluster = connect(web.cluster.kubeconfig(User::Admin));
    let mut meanwhile = Some(meanwhile);
    let result = verify(&cluster, &web.name, RELEASE, Duration::MAX, |so_far, _| {
        let Some(meanwhile) = meanwhile.take() else {
            return ControlFlow::Break(());
        };
        meanwhile(so_far);
        ControlFlow::Continue(())
    });
    result.unwrap()
}

fn counts(result: &Verification) -> [usize; 3] {
    [&result.working, &result.failing, &result.unknown].map(|backends| backends.len())
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_working_release_passes_at_once_whatever_its_neighbours_do() {
    let ((web, _), _neighbour) = (installed(Authority::bundle), Installation::drifted());

    let result = verified(&web, |_| panic!("there is nothing to wait for"));

    assert_eq!(counts(&result), [1, 0, 0]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn it_waits_for_a_writer() {
    let (web, authority) = installed(|_| String::new());

    let result = verified(&web, |so_far| {
        assert_eq!((counts(so_far), so_far.awaited.len()), ([0, 1, 0], 1));
        web.api.set(
            "controller",
            &web.configuration_path(),
            BUNDLE,
            authority.bundle(),
        );
    });

    assert_eq!(counts(&result), [1, 0, 0]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn pods_that_are_about_to_be_replaced_prove_nothing() {
    let (web, _) = installed(Authority::bundle);
    let path = api::path("Deployment", &web.name, DEPLOYMENT) + "/status";
    let roll = |replicas: u8| {
        let status = json!({"observedGeneration": 1, "replicas": replicas, "updatedReplicas": 1});
        web.api
            .merge("controller", &path, &json!({"status": status}));
    };
    roll(2);

    let result = verified(&web, |so_far| {
        assert_eq!((counts(so_far), so_far.awaited.len()), ([0, 0, 1], 1));
        web.backend.serve(&web.issue(&Authority::new("another CA")));
        roll(1);
    });

    assert_eq!(counts(&result), [0, 1, 0]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_secret_alone_verifies_nothing() {
    let (web, _) = installed(Authority::bundle);
    let readable = [
        "secrets",
        "services",
        "pods",
        "deployments",
        "validatingwebhookconfigurations",
    ];
    let account = Account::with_rules(web.cluster, &[rule(&["get", "list"], &readable)]);
    let cluster = connect(account.kubeconfig());

    let result = verify(&cluster, &web.name, RELEASE, Duration::ZERO, |_, _| {
        panic!("the time is over")
    });

    assert_eq!(counts(&result.unwrap()), [0, 0, 1]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_configuration_made_at_run_time_belongs_to_the_release_of_its_service() {
    let (web, _) = Installation::drifted();
    let chart = web.chart("");
    let path = api::path("Service", &web.name, &web.service);
    let service = json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": web.service},
        "spec": web.api.get(&path)["spec"],
    });
    fs::write(chart.join("templates/webhook.yaml"), service.to_string()).unwrap();
    Helm::new(Mode::Helm3, web.cluster, &web.name)
        .deploy("install", RELEASE, &chart, &json!({}))
        .flags(&["--take-ownership"])
        .succeeds();

    let result = verified(&web, |_| ());

    assert_eq!(counts(&result), [0, 1, 0]);
    assert_eq!(result.report.findings[0].rule.name, "ca-mismatch");
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn the_flag_fails_an_upgrade_after_which_calls_fail() {
    for helm in [tools::helm3(), tools::helm4()] {
        let (web, authority) = (Installation::new("web"), Authority::new("web CA"));
        web.running(&authority);
        let chart = web.chart(&authority.bundle());
        let deploy = |verb: &str| {
            let mut caulk = web.caulk();
            caulk
                .env("HELM_BIN", &helm)
                .args([verb, RELEASE])
                .arg(&chart);
            caulk.args(["-n", &web.name, "--disable-openapi-validation"]);
            // Helm waits for nothing here, so this only cuts the check short.
            run(caulk.args(["--verify", "--timeout=1s"]))
        };

        let installed = deploy("install").succeeds();
        assert!(
            installed
                .stderr
                .contains(&format!("verified {}/", web.name))
        );
        web.call().unwrap();

        web.backend.serve(&web.issue(&Authority::new("another CA")));
        let upgraded = deploy("upgrade").fails_with("calls would fail");
        assert_eq!(upgraded.code, Some(1));
        assert!(upgraded.stderr.contains("ca-mismatch"));
        web.call().unwrap_err();

        // Without a pod, a Service on loopback is dialled directly.
        let pod = api::path("Pod", &web.name, "server-0");
        web.api
            .delete(&format!("{pod}?gracePeriodSeconds=0"))
            .unwrap();
        web.backend.serve(&web.issue(&authority));
        deploy("upgrade").succeeds();
    }
}
