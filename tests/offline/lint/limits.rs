//! Files that are too large, too deep, or not what they are named.

use std::fs::File;
use std::os::unix::fs::symlink;

use crate::fixtures::charts::faulty_service;
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_contains;

fn deep_list() -> String {
    "[".repeat(1000) + &"]".repeat(1000)
}

/// The file takes no room on the disk.
fn write_oversized(project: &Project, name: &str) {
    project.write(name, "");
    let file = File::create(project.path(name)).unwrap();
    file.set_len((256 << 20) + 1).unwrap();
}

#[test]
fn a_deep_or_large_data_file_is_passed_over_and_such_a_manifest_is_refused() {
    let project = Project::new();
    let deep = deep_list();
    project
        .write("web.yaml", faulty_service("web"))
        .write(
            "deep.json",
            format!("{{\"a\": {{\"apiVersion\": {deep}}}}}"),
        )
        .write("deep.yaml", format!("a:\n  apiVersion: {deep}\n"))
        .write("large.yaml", "- {apiVersion: v1, kind: [}\n".repeat(50_000));
    assert_eq!(project.lint(&[]).verdicts(), ["error orphaned-field"]);

    project.write(
        "deep.yaml",
        format!("{}a: {deep}\n", faulty_service("deep")),
    );
    assert_contains(&project.lint(&[]).errors(), "256");
}

#[test]
fn the_limits_hold_for_configurations_and_baselines() {
    let project = Project::new();
    project.write("app/web.yaml", faulty_service("web"));
    project.write("deep", format!("rules: {}", deep_list()));
    write_oversized(&project, "large");
    for flag in ["--config", "--baseline"] {
        project
            .caulk(&["lint", "app", flag, "large"])
            .fails_with("limit of 256 MiB");
        project
            .caulk(&["lint", "app", flag, "deep"])
            .fails_with("256");
    }
}

#[test]
fn the_limits_hold_for_charts_and_values() {
    let project = Project::new();
    project
        .write_faulty_chart("web")
        .write("deep", format!("a: {}", deep_list()));
    assert_contains(&project.lint(&["web", "-f", "deep"]).errors(), "256");
    write_oversized(&project, "web/files/blob");
    assert_contains(&project.lint(&["web"]).errors(), "limit of 256 MiB");
}

#[test]
fn an_archive_that_nests_too_deep_is_refused_by_that_limit() {
    let mut archive = Vec::new();
    for _ in 0..20 {
        let compressor = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        let mut builder = tar::Builder::new(compressor);
        let mut header = tar::Header::new_gnu();
        header.set_size(archive.len() as u64);
        builder
            .append_data(&mut header, "a/charts/a.tgz", &archive[..])
            .unwrap();
        archive = builder.into_inner().unwrap().finish().unwrap();
    }
    let report = Project::new().write("a.tgz", archive).lint(&["a.tgz"]);
    assert_contains(&report.errors(), "limit of 16 levels");
}

#[test]
fn a_configuration_that_links_to_another_file_shows_none_of_it() {
    let project = Project::new();
    project.write("repo/web.yaml", faulty_service("web"));
    symlink("../private", project.path("repo/.caulk.yaml")).unwrap();
    for content in [
        "TOKEN=hunter2",
        "hunter2: x",
        "rules: {hunter2: note}",
        "a: *hunter2",
    ] {
        let outcome = project.write("private", content).caulk(&["lint", "repo"]);
        let outcome = outcome.fails_with(".caulk.yaml");
        assert!(
            !(outcome.stdout + &outcome.stderr).contains("hunter2"),
            "{content}"
        );
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_damaged_values_file_is_named_and_not_quoted() {
    for project in Project::with_each_helm() {
        project.write_faulty_chart("web");
        for content in ["password: *hunter2", "hunter2", "{[hunter2]: 1}"] {
            let errors = project
                .write("bad", content)
                .lint(&["web", "-f", "bad"])
                .errors();
            assert_contains(&errors, "bad");
            assert!(!errors.contains("hunter2"), "{errors}");
        }
    }
}
