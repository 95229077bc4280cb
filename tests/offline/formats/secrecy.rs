//! No report shows a Secret's data or a private key.

use serde_json::json;

use super::FORMATS;
use crate::fixtures::objects::{self, BUNDLE, Objects, new_pair, serving};
use crate::fixtures::project::Project;
use crate::support::certificates::{Pair, base64};

const PASSWORD: &str = "correct-horse-battery";

/// Everything that caulk prints about `path`, which must have findings.
fn all_output(project: &Project, path: &str) -> String {
    let mut runs = vec![
        vec!["lint", "--diff"],
        vec!["graph"],
        vec!["gitops", "flux"],
    ];
    runs.extend(FORMATS.map(|format| vec!["lint", "--format", format]));
    let printed = |arguments: Vec<&str>| {
        let outcome = project.caulk(&[&arguments[..], &[path]].concat());
        outcome.stdout + &outcome.stderr
    };
    assert_ne!(
        project.lint(&[path, "--fail-on=warning"]).code,
        Some(0),
        "{path} has nothing to report"
    );
    runs.into_iter().map(printed).collect()
}

/// Output may be wrapped or cut short, so short pieces of each secret are sought.
#[track_caller]
fn assert_hidden(output: &str, pair: &Pair) {
    let private_line = pair.key.lines().nth(2).expect("a key of several lines");
    let encoded_key = base64(&pair.key);
    for piece in [
        &PASSWORD[..13],
        &base64(PASSWORD)[..16],
        &private_line[..16],
        &encoded_key[120..136],
    ] {
        assert!(!output.contains(piece), "{piece:?} was shown:\n{output}");
    }
}

/// Has faults within the Secret, and right beside it.
fn faulty_release(pair: &Pair) -> Objects {
    serving(pair)
        .set(BUNDLE, objects::unrelated_bundle())
        .set("Secret/metadata/uid", "1234")
        .set("Secret/data/password", base64(PASSWORD))
        .set("Secret/stringData", json!({"password": PASSWORD}))
}

#[test]
fn beside_a_finding_or_on_its_very_line() {
    let (project, pair) = (Project::new(), new_pair());
    let release = faulty_release(&pair);
    let in_flow_style = format!(
        "{{apiVersion: v1, kind: Secret,\n metadata: {{uid: x}}, stringData: {{a: {PASSWORD}}}}}\n"
    );
    for manifest in [release.yaml(), release.json_list(), in_flow_style] {
        project.write("app.yaml", &manifest);
        assert_hidden(&all_output(&project, "app.yaml"), &pair);

        let summary = project
            .pipe(&manifest, &["--offline", "--report=report.txt"])
            .succeeds()
            .stderr;
        assert_hidden(&(summary + &project.read("report.txt")), &pair);
    }
}

#[test]
fn a_private_key_in_a_bundle() {
    let (project, pair) = (Project::new(), new_pair());
    for bundle in [
        base64(&pair.key),
        base64(pair.key.clone() + &pair.authority),
        pair.key.clone(),
    ] {
        project.write(
            "app.yaml",
            objects::self_patching().set(BUNDLE, bundle).yaml(),
        );
        assert_hidden(&all_output(&project, "app.yaml"), &pair);
    }
}

#[test]
fn a_secret_that_is_not_valid_yaml() {
    let project = Project::new();
    for value in [
        format!("\"{PASSWORD}"),
        format!("*{PASSWORD}"),
        format!("{PASSWORD}: {PASSWORD}"),
    ] {
        project.write(
            "app.yaml",
            format!("apiVersion: v1\nkind: Secret\nstringData:\n  password: {value}\n"),
        );
        assert_hidden(&all_output(&project, "app.yaml"), &new_pair());
    }
}

#[test]
fn a_variable_that_holds_a_password() {
    let variable = json!({
        "name": "PASSWORD",
        "valueFrom": {"secretKeyRef": {"name": "db"}},
        "value": PASSWORD,
    });
    let project = Project::new();
    project.write(
        "app.yaml",
        objects::plain_app()
            .set_pod("containers/0/env", json!([variable]))
            .yaml(),
    );
    assert_hidden(&all_output(&project, "app.yaml"), &new_pair());
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn in_a_template() {
    let pair = new_pair();
    for project in Project::with_each_helm() {
        let secret = format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{uid: x, name: db}}, \
             stringData: {{a: {PASSWORD}}}}}\n"
        );
        project
            .write_chart("web")
            .write("web/templates/all.yaml", faulty_release(&pair).yaml());
        assert_hidden(
            &all_output(project.write("web/templates/db.yaml", secret), "web"),
            &pair,
        );
    }
}
