//! Corners of YAML, with what Helm makes of each.

use serde_json::Value;

use super::{read, rows};
use crate::fixtures::project::Project;
use crate::fixtures::report::text;
use crate::fixtures::table::assert_rows;

/// The name and text of each case that either version of Helm accepts, or of each that both refuse.
fn cases(accepted: bool) -> impl Iterator<Item = (String, String)> {
    let verdicts = rows(&read("yaml-cases/verdicts.tsv")).into_iter();
    verdicts
        .filter(move |row| (row["helm3"] == "accept" || row["helm4"] == "accept") == accepted)
        .map(|row| {
            (
                row["case"].clone(),
                read(&format!("yaml-cases/{}.yaml", row["case"])),
            )
        })
}

fn bundle_states(project: &Project, manifest: &str) -> Vec<String> {
    let report = project.lint_piped(manifest, &[]);
    report
        .trust_points()
        .iter()
        .map(|point| text(&point["bundle"]).to_owned())
        .collect()
}

#[test]
#[ignore = "needs ../shared; run scripts/test"]
fn every_case_that_helm_accepts_is_read_and_comes_out_unchanged() {
    let project = Project::new();
    assert_rows(cases(true).map(|(name, input)| {
        let is_unchanged = project.render(&input, &["--ca=keep", "--report=report.json"]) == input;
        let report: Value = serde_json::from_str(&project.read("report.json")).unwrap();
        let is_read = !report["findings"]
            .to_string()
            .contains("unreadable-document");
        (name, [is_read, is_unchanged], [true, true])
    }));
}

#[test]
#[ignore = "needs ../shared; run scripts/test"]
fn every_case_that_helm_refuses_is_left_for_helm_to_judge() {
    let project = Project::new();
    assert_rows(
        cases(false).map(|(name, input)| (name, project.render(&input, &["--ca=keep"]), input)),
    );
}

#[test]
#[ignore = "needs ../shared; run scripts/test"]
fn ca_remove_removes_every_bundle_and_keeps_every_trust_point() {
    let project = Project::new();
    assert_rows(
        cases(true)
            .filter(|(_, input)| input.contains("caBundle"))
            .map(|(name, input)| {
                let output = project.render(&input, &["--ca=remove"]);
                let trust_points = bundle_states(&project, &input).len();
                assert_ne!(trust_points, 0, "no trust point was found in {name}");
                assert!(
                    !output.contains("caBundle"),
                    "{name} still has a bundle:\n{output}"
                );
                (
                    name,
                    bundle_states(&project, &output),
                    vec!["absent"; trust_points],
                )
            }),
    );
}
