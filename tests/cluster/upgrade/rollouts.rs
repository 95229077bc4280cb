//! Upgrades and rollbacks that replace pods, under a real kube-controller-manager.

use std::sync::atomic::Ordering;

use caulk::manifest::Fields;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::api;
use crate::support::command::run;
use crate::support::helm::Mode;
use crate::support::tools;
use crate::support::wait::wait_until;
use crate::upgrade::release::Release;
use crate::upgrade::rollback::roll_back;
use crate::upgrade::running::{failed_calls, failed_calls_with, trusted_cas, wait_for_rollout};

matrix!(control_plain_helm_fails_calls: helm3);
fn control_plain_helm_fails_calls(mode: Mode) {
    let failed = failed_calls(mode, |release, node| {
        release.upgrade().succeeds();
        wait_until("a call to fail", || {
            node.calls.lock().unwrap().iter().any(Result::is_err)
        });
    });
    assert!(failed[0].contains("x509"), "{failed:?}");
}

matrix!(a_rotation_its_end_and_a_rollback: helm3, helm4);
fn a_rotation_its_end_and_a_rollback(mode: Mode) {
    let failed = failed_calls(mode, |release, _| {
        release.upgrade().wrapped().flags(&["--rotate"]).succeeds();
        wait_for_rollout(release);
        assert_eq!(trusted_cas(release), 2);
        release.upgrade().wrapped().succeeds();
        assert_eq!(trusted_cas(release), 1);
        roll_back(release, &["1"]).succeeds();
        wait_for_rollout(release);
    });
    assert_eq!(failed, [""; 0]);
}

matrix!(a_rotation_that_helm_rolls_back: helm3, helm4);
fn a_rotation_that_helm_rolls_back(mode: Mode) {
    let failed = failed_calls(mode, |release, _| {
        release.set(json!({"tag": "missing"}));
        let upgrade = release.upgrade().wrapped().flags(mode.atomic_flags());
        upgrade
            .flags(&["--rotate", "--timeout=3s"])
            .fails_with("UPGRADE FAILED");
        wait_for_rollout(release);
    });
    assert_eq!(failed, [""; 0]);
}

matrix!(a_rotation_that_fails_before_the_bundle: helm3);
fn a_rotation_that_fails_before_the_bundle(mode: Mode) {
    let failed = failed_calls(mode, |release, _| {
        release.set(json!({"invalidIngress": true}));
        let upgrade = release.upgrade().wrapped();
        upgrade
            .flags(&["--rotate", "--accept=refused-upgrade"])
            .fails_with("UPGRADE FAILED");
        wait_for_rollout(release);
    });
    assert_eq!(failed, [""; 0]);
}

matrix!(an_undone_rollout_retires_no_ca: helm3, helm4);
fn an_undone_rollout_retires_no_ca(mode: Mode) {
    let failed = failed_calls(mode, |release, node| {
        node.is_full.store(true, Ordering::SeqCst);
        release.upgrade().wrapped().flags(&["--rotate"]).succeeds();
        wait_until("a new pod", || {
            release.live("Deployment")["status"]["replicas"] == 3
        });
        let mut kubectl = release.helm.beside(&tools::kubectl());
        kubectl.args(["rollout", "undo", "deployment", &release.name]);
        run(kubectl.args(["-n", &release.helm.namespace])).succeeds();
        wait_for_rollout(release);

        release.upgrade().wrapped().succeeds();
        assert_eq!(trusted_cas(release), 2);
        node.is_full.store(false, Ordering::SeqCst);
        wait_for_rollout(release);
    });
    assert_eq!(failed, [""; 0]);
}

fn uids_of(release: &Release, kind: &str) -> Vec<Value> {
    let list = release
        .api
        .get(&api::collection(kind, &release.helm.namespace));
    list["items"]
        .items()
        .iter()
        .map(|it| it["metadata"]["uid"].clone())
        .collect()
}

#[track_caller]
fn wait_until_gone(release: &Release, old: &[Value]) {
    wait_until("the old pods to go", || {
        let present = [uids_of(release, "Pod"), uids_of(release, "ReplicaSet")].concat();
        !present.iter().any(|it| old.contains(it))
    });
    wait_for_rollout(release);
}

matrix!(a_recreated_workload_fails_no_call_and_leaves_no_old_pod: helm3, helm4);
fn a_recreated_workload_fails_no_call_and_leaves_no_old_pod(mode: Mode) {
    for kind in ["Deployment", "StatefulSet"] {
        let failed = failed_calls_with(json!({"workload": kind}), mode, |release, _| {
            let old = [uids_of(release, "Pod"), uids_of(release, "ReplicaSet")].concat();
            release.set(json!({"labelKey": "app.kubernetes.io/name"}));
            release
                .upgrade()
                .wrapped()
                .flags(&["--recreate"])
                .succeeds();
            wait_until_gone(release, &old);
        });
        assert_eq!(failed, [""; 0], "{kind}");
    }
}

matrix!(old_pods_serve_until_a_later_command_finds_their_successors_ready: helm3);
fn old_pods_serve_until_a_later_command_finds_their_successors_ready(mode: Mode) {
    let failed = failed_calls(mode, |release, node| {
        let old = [uids_of(release, "Pod"), uids_of(release, "ReplicaSet")].concat();
        node.is_full.store(true, Ordering::SeqCst);
        release.set(json!({"labelKey": "name"}));
        let upgrade = release.upgrade().wrapped();
        let said = upgrade
            .flags(&["--recreate", "--timeout=1s"])
            .succeeds()
            .stderr;
        assert!(said.contains("the old pods go on serving"), "{said}");

        node.is_full.store(false, Ordering::SeqCst);
        wait_for_rollout(release);
        release
            .upgrade()
            .wrapped()
            .flags(&["--recreate"])
            .succeeds();
        wait_until_gone(release, &old);
    });
    assert_eq!(failed, [""; 0]);
}

matrix!(after_a_stuck_plain_upgrade_doctors_advice_ends_the_outage: helm3);
fn after_a_stuck_plain_upgrade_doctors_advice_ends_the_outage(mode: Mode) {
    let failed = failed_calls(mode, |release, node| {
        let pods = release
            .api
            .get(&api::collection("Pod", &release.helm.namespace));
        let started: Timestamp = pods["items"][0]["metadata"]["creationTimestamp"]
            .text()
            .parse()
            .unwrap();
        wait_until("a later second", || {
            Timestamp::now().as_second() > started.as_second() + 1
        });
        release.set(json!({"tag": "missing"}));
        release.upgrade().succeeds();
        wait_until("a new pod", || {
            release.live("Deployment")["status"]["replicas"] == 3
        });

        let doctor = ["doctor", &release.name, "--probe=direct", "--format=json"];
        let report = run(&mut release.helm.caulk(&doctor)).stdout;
        let advice = format!("`caulk rollback {} -n", release.name);
        assert!(report.contains(&advice), "{report}");
        let audit = run(&mut release.helm.caulk(&["audit", "--format=json"])).stdout;
        let audit: Value = serde_json::from_str(&audit).unwrap();
        assert_eq!(audit["releases"][0]["rollback"][0]["verdict"], "unknown");

        roll_back(release, &[]).succeeds();
        wait_for_rollout(release);
        node.calls.lock().unwrap().clear();
    });
    assert_eq!(failed, [""; 0]);
}
