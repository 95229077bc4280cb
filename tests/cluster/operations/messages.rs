//! Helm hides a post-renderer's standard error, and yet each message reaches the user, once.

use crate::doctor::fixture::listener::Closed;
use crate::operations::workstation::{
    CHANGE, Workstation, assert_said_once, assert_stops, on_both_helms,
};
use crate::support::command::run;
use crate::support::tools;

/// Checks `caulk render` alone, as a post-renderer, and under `helm caulk`.
fn assert_stops_everywhere(station: &Workstation, flag: &str, cause: &str) {
    assert_eq!(assert_stops(&mut station.render(&[flag]), cause), Some(2));
    assert_stops(&mut station.through_caulk("template", &[flag]), cause);
    station.install_plugin();
    assert_stops(
        station
            .deploy(&["caulk", "template"])
            .arg(format!("--post-renderer-args={flag}")),
        cause,
    );
    station.assert_no_temporary_files();
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn an_unreachable_cluster_is_named_with_the_way_around_it() {
    on_both_helms(|station| {
        let closed = Closed::reserve();
        station.point_kubeconfig_at(closed.port());
        let cause = format!(
            "cannot reach the cluster at https://127.0.0.1:{}: Connection refused",
            closed.port()
        );
        assert_stops_everywhere(station, "--live", &cause);
        run(&mut station.render(&["--live"])).fails_with("pass --offline");
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn an_unreadable_file_is_named() {
    on_both_helms(|station| {
        assert_stops_everywhere(station, "--ca-file=absent.pem", "absent.pem: No such file")
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_bad_flag_is_named() {
    on_both_helms(|station| {
        assert_stops_everywhere(station, "--colour", "unexpected argument '--colour'")
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn the_summary_reaches_helms_standard_error_unless_it_is_silenced() {
    on_both_helms(|station| {
        let outcome = run(&mut station.through_caulk("template", &[])).succeeds();
        assert_said_once(&outcome, CHANGE);
        station.assert_corrected(&outcome);

        let quiet = run(&mut station.through_caulk("template", &["--quiet"])).succeeds();
        assert_eq!((quiet.stderr.as_str(), quiet.stdout), ("", outcome.stdout));
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn quiet_does_not_silence_an_error() {
    on_both_helms(|station| {
        assert_stops(
            &mut station.through_caulk("template", &["--quiet", "--previous=absent"]),
            "cannot read absent",
        );
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_shell_wrapper_hides_neither_helm_from_caulk_nor_caulk_from_the_user() {
    on_both_helms(|station| {
        let wrapper = station.script(
            "wrapper",
            &format!("cd / && cat | '{}' \"$@\"", tools::caulk().display()),
        );
        let injected = station.install_and_inject();

        let upgrade = run(&mut station.through(&wrapper, "upgrade")).succeeds();

        assert_said_once(&upgrade, CHANGE);
        assert_eq!(station.web.live_bundle(), injected);
        assert_stops(
            station
                .through(&wrapper, "upgrade")
                .arg("--post-renderer-args=--colour"),
            "unexpected argument",
        );
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_flag_that_contradicts_helms_is_refused_and_one_that_agrees_is_not() {
    on_both_helms(|station| {
        let other_kubeconfig = format!("--kubeconfig={}", station.path("other").display());
        for flag in [
            "--namespace=other",
            "--kube-context=other",
            "--release=other",
            &other_kubeconfig,
        ] {
            assert_stops(
                &mut station.through_caulk("template", &[flag]),
                "other contradicts Helm",
            );
        }
        let namespace = format!("--namespace={}", station.web.name);
        let agreeing = [
            &namespace,
            "--kube-context=test",
            "--release=web",
            "--kubeconfig=kubeconfig",
        ];
        run(&mut station.through_caulk("template", &agreeing)).succeeds();
    });
}
