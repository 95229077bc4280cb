//! `helm plugin install` of a folder that has no binary. A script stands in for cargo, so that
//! nothing is built.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::operations::workstation::{Workstation, on_both_helms};
use crate::support::command::run;
use crate::support::tools;

/// Its `PATH` has what the hook needs, and no cargo but the one that a test puts in `bin`.
fn install(station: &Workstation) -> Command {
    fs::create_dir_all(station.path("bin")).unwrap();
    let search_path = std::env::var_os("PATH").unwrap();
    for tool in ["sh", "dirname", "chmod", "mkdir", "touch", "cp", "mv"] {
        let found = std::env::split_paths(&search_path)
            .map(|folder| folder.join(tool))
            .find(|path| path.is_file());
        symlink(found.unwrap(), station.path("bin").join(tool)).unwrap();
    }
    let mut command = station.helm(&["plugin", "install"]);
    command
        .arg(station.plugin_source())
        .env("PATH", station.path("bin"));
    command
}

fn add_source_code(station: &Workstation) {
    fs::write(station.plugin_source().join("Cargo.toml"), "").unwrap();
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn builds_with_cargo_in_the_users_target_folder() {
    on_both_helms(|station| {
        add_source_code(station);
        let build = r#"for target; do :; done; mkdir -p "$target/release"
                       cp "$PRODUCT" "$target/release/caulk""#;
        station.script("bin/cargo", build);

        run(install(station)
            .env("CARGO_TARGET_DIR", station.path("my target"))
            .env("PRODUCT", tools::caulk()))
        .succeeds();

        assert!(station.path("my target/release/caulk").exists());
        station.assert_corrected(&run(&mut station.deploy(&["caulk", "template"])).succeeds());
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn says_when_cargo_is_missing() {
    on_both_helms(|station| {
        add_source_code(station);
        run(&mut install(station)).fails_with("cargo is not on PATH");
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn says_when_the_build_fails() {
    on_both_helms(|station| {
        add_source_code(station);
        station.script("bin/cargo", "exit 101");
        run(&mut install(station)).fails_with("the build failed");
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn says_when_there_is_nothing_to_build() {
    on_both_helms(|station| {
        _ = run(&mut install(station)).fails_with("neither bin/caulk nor the source")
    });
}
