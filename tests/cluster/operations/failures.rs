//! Whatever goes wrong in mid-run ends with a clear message, no partial output and no temporary
//! folder.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::thread;

use serde_json::json;

use crate::doctor::fixture::cluster;
use crate::doctor::fixture::listener::{Silent, relay_that_dies};
use crate::operations::workstation::{RELEASE, Version, Workstation, assert_stops, on_both_helms};
use crate::support::command::run;
use crate::support::tools;
use crate::support::wait::wait_until;

/// `helm template` does not dial, so it is caulk that meets the fault.
fn assert_live_render_stops(station: &Workstation, cause: &str) {
    station.install_plugin();
    assert_stops(
        station
            .deploy(&["caulk", "template"])
            .arg("--post-renderer-args=--live"),
        cause,
    );
    station.assert_no_temporary_files();
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn expired_credentials() {
    on_both_helms(|station| {
        station.edit_kubeconfig(|config| {
            config["users"][0]["user"]["token"] = "no-longer-valid".into()
        });
        assert_live_render_stops(
            station,
            "refused the credentials (Unauthorized); they may have expired",
        );
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_server_that_hangs() {
    // Side by side, because each waits out the whole limit.
    thread::scope(|scope| {
        for version in [Version::Helm3, Version::Helm4] {
            scope.spawn(move || {
                let (station, server) = (Workstation::new(version), Silent::start());
                station.point_kubeconfig_at(server.port());
                assert_live_render_stops(&station, "did not answer within the limit of 30 s");
            });
        }
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_server_that_dies_in_the_middle_of_a_reply() {
    const LONGER_THAN_A_HANDSHAKE: usize = 32 * 1024;
    on_both_helms(|station| {
        let mut live = station.web.configuration(&station.literal);
        let ballast: String = std::iter::repeat_with(fastrand::alphanumeric)
            .take(4 * LONGER_THAN_A_HANDSHAKE)
            .collect();
        live["metadata"]["annotations"] = json!({"ballast": ballast});
        station.web.api.create(&live);
        let port = cluster().port();
        station.point_kubeconfig_at(relay_that_dies(port, LONGER_THAN_A_HANDSHAKE as u64));

        assert_live_render_stops(
            station,
            "lost the connection to the cluster at https://127.0.0.1:",
        );
    });
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_closed_standard_output() {
    let station = Workstation::new(Version::Helm3);
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);

    let outcome = run(station.render(&[]).stdout(writer));

    assert_eq!(
        outcome.stderr,
        "caulk: error: cannot write to standard output: Broken pipe (os error 32)\n"
    );
    assert_eq!(outcome.code, Some(2));
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn ctrl_c_before_helm_has_started() {
    on_both_helms(|station| {
        station.install_plugin();
        let injected = station.install_and_inject();
        run(station.command(Path::new("mkfifo")).arg("gate")).succeeds();
        let mut upgrade = station.deploy(&["caulk", "upgrade"]);
        upgrade
            .arg("--post-renderer-args=--previous=gate")
            .process_group(0);
        let upgrade = upgrade
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();

        // Opening returns once caulk has opened the other end, where it then waits.
        let gate = station.path("gate");
        let opening = thread::spawn(|| File::create(gate));
        wait_until("caulk to start", || opening.is_finished());
        // A terminal signals the whole process group.
        run(station
            .command(Path::new("sh"))
            .args(["-c", &format!("kill -s INT -- -{}", upgrade.id())]))
        .succeeds();
        let output = upgrade.wait_with_output().unwrap();

        assert!(!output.status.success());
        station.assert_no_temporary_files();
        assert_eq!(station.web.live_bundle(), injected);
        let status = run(&mut station.helm(&["status", RELEASE, "--namespace", &station.web.name]))
            .succeeds()
            .stdout;
        assert!(
            status.contains("STATUS: deployed\nREVISION: 1\n"),
            "{status}"
        );
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_release_whose_manifest_is_empty() {
    on_both_helms(|station| {
        let configuration = station.web.configuration(&station.literal);
        station.write_template("");
        run(&mut station.deploy(&["install"])).succeeds();
        let mut disown = station.command(&tools::caulk());
        run(disown.args(["disown", RELEASE, "--yes", "-n", &station.web.name])).succeeds();

        station.set_template(&configuration);
        let upgrade = run(&mut station.through_caulk("upgrade", &[])).succeeds();
        assert!(!upgrade.stderr.contains("record"), "{}", upgrade.stderr);
    });
}
