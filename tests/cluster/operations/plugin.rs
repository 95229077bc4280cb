//! `helm caulk`, after `helm plugin install`.

use std::fs;

use serde_json::{Value, json};

use crate::doctor::fixture::diagnosis::assert_says;
use crate::operations::workstation::{
    CHANGE, PLUGINS, Version, Workstation, assert_said_once, assert_stops, on_both_helms,
};
use crate::support::command::run;

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn templates_installs_and_upgrades() {
    on_both_helms(|station| {
        station.install_plugin();

        let template = run(&mut station.deploy(&["caulk", "template"])).succeeds();
        station.assert_corrected(&template);
        assert_said_once(&template, CHANGE);

        assert_said_once(
            &run(&mut station.deploy(&["caulk", "install"])).succeeds(),
            CHANGE,
        );
        assert_eq!(station.web.live_bundle(), "");

        let injected = station.inject();
        let upgrade = run(&mut station.deploy(&["caulk", "upgrade"])).succeeds();
        assert!(upgrade.stdout.contains("REVISION: 2"), "{}", upgrade.stdout);
        assert_eq!(station.web.live_bundle(), injected);
        station.assert_no_temporary_files();
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn works_from_a_plugin_folder_with_a_space_in_its_path() {
    on_both_helms(|station| {
        station.install_plugin();
        fs::rename(station.path("data"), station.path("my data")).unwrap();

        let outcome = run(station
            .deploy(&["caulk", "template"])
            .env("XDG_DATA_HOME", station.path("my data")));

        station.assert_corrected(&outcome.succeeds());
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn another_plugin_can_still_download_values() {
    on_both_helms(|station| {
        station.install_plugin();
        station.script(
            &format!("{PLUGINS}/vault/fetch"),
            "echo 'greeting: from-the-vault'",
        );
        let manifest =
            "name: vault\nversion: 1.0.0\ndownloaders: [{command: fetch, protocols: [vault]}]\n";
        fs::write(station.path(PLUGINS).join("vault/plugin.yaml"), manifest).unwrap();
        station.set_template(&json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "{{ .Values.greeting }}"},
        }));

        let outcome = run(station
            .deploy(&["caulk", "template"])
            .arg("--values=vault://values"))
        .succeeds();

        assert!(
            outcome.stdout.contains("from-the-vault"),
            "{}",
            outcome.stdout
        );
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn doctor_follows_the_namespace_that_helm_takes_from_the_arguments() {
    on_both_helms(|station| {
        station.install_plugin();
        station.install_and_inject();

        let outcome = run(&mut station.helm(&[
            "caulk",
            "doctor",
            "--namespace",
            &station.web.name,
            "--format=json",
        ]));

        let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
        let points = report["trustPoints"].as_array().unwrap();
        assert_eq!(
            points
                .iter()
                .map(|point| &point["object"]["name"])
                .collect::<Vec<_>>(),
            [&station.web.name]
        );
        assert_says(&report["notices"], "only backends in Helm's namespace");
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_failure_of_helms_own_is_passed_on() {
    on_both_helms(|station| {
        station.install_plugin();
        assert_stops(
            &mut station.deploy(&["caulk", "upgrade"]),
            "has no deployed releases",
        );
        station.assert_no_temporary_files();
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_second_post_renderer_is_refused() {
    on_both_helms(|station| {
        station.install_plugin();
        assert_stops(
            station
                .deploy(&["caulk", "template"])
                .arg("--post-renderer=cat"),
            "only one --post-renderer",
        );
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn helm_3_may_not_write_files_that_caulk_has_not_seen() {
    let station = Workstation::new(Version::Helm3);
    station.install_plugin();

    assert_stops(
        station
            .deploy(&["caulk", "template"])
            .arg("--output-dir=out"),
        "without running the post-renderer",
    );

    assert!(!station.path("out").exists());
}
