//! A differential test: lint gives an error on exactly the bundles and certificates that a real API
//! server refuses.

use std::path::PathBuf;

use serde_json::json;

use super::{Row, path, rows};
use crate::fixtures::objects::{self, BUNDLE, Objects};
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_rows;
use crate::support::certificates::base64;
use crate::support::cluster::{Cluster, Options, User};
use crate::support::command::run;
use crate::support::tools;

const CASES: usize = 76;
/// The server accepts this one, but it has published a private key.
const LEAKS_A_KEY: &str = "private-key-then-ca";

/// A Python with `cryptography`, from the folder beside kubectl's.
fn python() -> PathBuf {
    tools::kubectl()
        .ancestors()
        .nth(3)
        .expect("the folder of all tools")
        .join("python/bin/python3")
}

/// Writes each case into the folder `cases`, and returns the server's verdicts.
fn judge(project: &Project) -> Vec<Row> {
    // The script does not wait for the API server as `Call` does, so nothing else may keep that busy.
    let (kubectl, cluster) = (tools::kubectl(), Cluster::start(&Options::default()));
    let mut script = project.command(&python());
    script
        .arg(path("lab/tls_cases.py"))
        .args(["cases", "--judge"]);
    script
        .env("PATH", kubectl.parent().unwrap())
        .env("KUBECONFIG", cluster.kubeconfig(User::Admin));
    rows(
        &run(script.env("PYTHONDONTWRITEBYTECODE", "1"))
            .succeeds()
            .stdout,
    )
}

/// A release whose backend serves the case's certificate, in the namespace that the script uses.
fn release(project: &Project, case: &str) -> Objects {
    let file = |name| project.read(&format!("cases/{case}/{name}"));
    let data = json!({"tls.crt": base64(file("tls.crt")), "tls.key": base64(file("tls.key"))});
    let release = objects::without_source()
        .mounting("hook-tls")
        .with(objects::empty_secret());
    Objects::parse(&release.yaml().replace("namespace: apps", "namespace: tls"))
        .set("Secret/data", data)
        .set(BUNDLE, file("bundle.txt"))
}

#[test]
#[ignore = "needs ../shared, etcd, kube-apiserver, kubectl and Python; run scripts/test"]
fn lint_agrees_with_the_api_server() {
    let project = Project::new();
    let verdicts = judge(&project);
    assert_eq!(verdicts.len(), CASES);
    println!(
        "the server refuses {}",
        verdicts
            .iter()
            .filter(|row| row["verdict"] != "accepted")
            .count()
    );
    assert_rows(verdicts.iter().map(|row| {
        let findings = project
            .lint_piped(release(&project, &row["case"]).yaml(), &[])
            .verdicts();
        let has_error = findings.iter().any(|finding| finding.starts_with("error"));
        let name = format!(
            "{} (the server: {} {}; caulk: {findings:?})",
            row["case"], row["verdict"], row["error"]
        );
        (
            name,
            has_error,
            row["verdict"] != "accepted" || row["case"] == LEAKS_A_KEY,
        )
    }));
}
