//! `caulk setup`, which gives Helm 4 the post-renderer plugin `caulk-render`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::operations::workstation::{
    CHANGE, PLUGINS, Version, Workstation, assert_said_once, assert_stops,
};
use crate::support::command::run;
use crate::support::tools;

/// Its `PATH` has no Helm but those that a test puts in `bin`.
fn setup(station: &Workstation, caulk: &Path) -> Command {
    let mut command = station.command(caulk);
    command
        .arg("setup")
        .env("HELM_BIN", station.helm_program())
        .env("PATH", station.path("bin"));
    command
}

fn template(station: &Workstation) -> Command {
    station.deploy(&["template", "--post-renderer", "caulk-render"])
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn registers_a_post_renderer_that_helm_4_runs() {
    let station = Workstation::new(Version::Helm4);

    assert_eq!(
        run(&mut setup(&station, &tools::caulk())).succeeds().stderr,
        ""
    );

    let outcome = run(&mut template(&station)).succeeds();
    station.assert_corrected(&outcome);
    assert_said_once(&outcome, CHANGE);
    assert_stops(
        template(&station).arg("--post-renderer-args=--colour"),
        "unexpected argument '--colour'",
    );
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn works_with_spaces_in_the_paths() {
    let station = Workstation::new(Version::Helm4);
    let (caulk, plugins) = (
        station.copy_program(&tools::caulk(), "my programs/caulk"),
        station.path("my plugins"),
    );

    run(setup(&station, &caulk).env("HELM_PLUGINS", &plugins)).succeeds();

    station.assert_corrected(&run(template(&station).env("HELM_PLUGINS", &plugins)).succeeds());
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn follows_a_binary_that_has_moved_when_it_is_run_again() {
    let station = Workstation::new(Version::Helm4);
    let first = station.copy_program(&tools::caulk(), "old/caulk");
    run(&mut setup(&station, &first)).succeeds();
    fs::remove_file(first).unwrap();

    run(&mut setup(&station, &tools::caulk())).succeeds();

    station.assert_corrected(&run(&mut template(&station)).succeeds());
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn lives_beside_the_command_plugin() {
    let station = Workstation::new(Version::Helm4);
    station.install_plugin();

    run(station.helm(&["caulk", "setup"]).env("PATH", "")).succeeds();

    station.assert_corrected(&run(&mut template(&station)).succeeds());
    station.assert_corrected(&run(&mut station.deploy(&["caulk", "template"])).succeeds());
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn registers_no_plugin_in_a_folder_that_a_helm_3_shares() {
    let station = Workstation::new(Version::Helm4);
    fs::create_dir(station.path("bin")).unwrap();
    symlink(tools::helm3(), station.path("bin/helm3")).unwrap();

    let said = run(&mut setup(&station, &tools::caulk())).succeeds().stderr;
    assert!(said.contains("bin/helm3) shares"), "{said}");

    assert!(!station.path(PLUGINS).exists());
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn leaves_helm_3_alone() {
    let station = Workstation::new(Version::Helm3);

    let outcome = run(&mut setup(&station, &tools::caulk())).succeeds();

    assert!(
        outcome.stdout.contains("needs no setup"),
        "{}",
        outcome.stdout
    );
    assert!(!station.path(PLUGINS).exists());
}
