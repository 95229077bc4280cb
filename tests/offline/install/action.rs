//! How the GitHub Action gets its binary when it is used at a release's tag.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::install::host::Host;
use crate::install::machine::{Machine, VERSION};
use crate::support::command::{Outcome, isolated, run};

const RELEASE: &str = "www/owner/caulk/releases/download/v1.2.3";
const DOWNLOADED: &str = "runner/release/caulk";

fn with_release() -> Machine {
    let machine = Machine::new(true);
    machine.binary(&format!("{RELEASE}/caulk-linux-amd64"), VERSION);
    let mut checksums = isolated(Path::new("sha256sum"), &machine.path(RELEASE));
    let checksums = run(checksums.arg("caulk-linux-amd64")).succeeds().stdout;
    fs::write(machine.path(RELEASE).join("SHA256SUMS"), checksums).unwrap();
    machine
}

fn get_caulk(machine: &Machine) -> Outcome {
    let action: Value = serde_yaml::from_str(include_str!("../../../action.yml")).unwrap();
    let script = action["runs"]["steps"][0]["run"].as_str().unwrap();
    let server = Host::serve(machine.path("www")).url("");
    run(isolated(Path::new("bash"), &machine.path(""))
        .args(["-eo", "pipefail", "-c", script])
        .env("CARGO_TARGET_DIR", machine.path("runner"))
        .envs([
            ("GITHUB_SERVER_URL", server.trim_end_matches('/')),
            ("ACTION_REPOSITORY", "owner/caulk"),
            ("ACTION_REF", "v1.2.3"),
            ("RUNNER_OS", "Linux"),
            ("RUNNER_ARCH", "X64"),
        ]))
}

#[test]
#[ignore = "needs curl and shasum; run scripts/test"]
fn downloads_the_binary_of_its_release() {
    let machine = with_release();
    get_caulk(&machine).succeeds();
    let mut caulk = isolated(&machine.path(DOWNLOADED), &machine.path(""));
    let shown = run(caulk.arg("--version")).succeeds().stdout;
    assert_eq!(shown.trim(), format!("caulk {VERSION}"));
}

#[test]
#[ignore = "needs curl and shasum; run scripts/test"]
fn refuses_a_binary_that_fails_its_checksum() {
    let machine = with_release();
    machine.binary(&format!("{RELEASE}/caulk-linux-amd64"), "0.0.1");
    get_caulk(&machine).fails_with("did NOT match");
    assert!(!machine.path(DOWNLOADED).exists());
}
