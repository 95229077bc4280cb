//! `--fix` and `--diff` on plain manifests.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::fixtures::objects::{self, BUNDLE, Objects, injected, plain_app};
use crate::fixtures::project::Project;
use crate::fixtures::report::NOTHING;
use crate::fixtures::saving::WAYS_TO_SAVE;
use crate::fixtures::table::assert_contains;
use crate::support::command::run;

fn faulty() -> Objects {
    injected().set(BUNDLE, "Cg==")
}

#[test]
fn a_fix_repairs_the_file_and_warns_about_existing_releases() {
    let project = Project::new();
    let report = project.write("app.yaml", faulty().yaml()).lint(&["--fix"]);
    assert_eq!(report.code, Some(0));
    assert_eq!(report.only_finding()["fixed"], true);
    assert_contains(&report.notices(), "upgrade");
    assert_eq!(project.read("app.yaml"), injected().yaml());
    assert_eq!(project.lint(&[]).verdicts(), NOTHING);
}

#[test]
fn a_finding_with_no_fix_still_fails_the_run() {
    let project = Project::new();
    let report = project
        .write(
            "app.yaml",
            objects::without_source().set(BUNDLE, "Cg==").yaml(),
        )
        .lint(&["--fix"]);
    assert_eq!(report.code, Some(1));
    assert_eq!(project.lint(&[]).verdicts(), ["error no-ca-source"]);
}

#[test]
fn a_deprecated_account_is_renamed_or_dropped() {
    let project = Project::new();
    let lone = plain_app()
        .yaml()
        .replace("serviceAccountName", "serviceAccount");
    for input in [lone, plain_app().set_pod("serviceAccount", "hook").yaml()] {
        project.write("app.yaml", input).lint(&["--fix"]);
        assert_eq!(project.read("app.yaml"), plain_app().yaml());
    }
}

#[test]
fn a_fix_keeps_the_encoding() {
    let project = Project::new();
    for (way, save) in WAYS_TO_SAVE {
        project
            .write("app.yaml", save(&faulty().yaml()))
            .lint(&["--fix"]);
        assert!(
            fs::read(project.path("app.yaml")).unwrap() == save(&injected().yaml()),
            "with {way}"
        );
    }
}

#[test]
fn a_fix_keeps_links_and_permissions() {
    let project = Project::new();
    project.write("real.yaml", faulty().yaml());
    fs::set_permissions(project.path("real.yaml"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.yaml", project.path("link.yaml")).unwrap();

    project.lint(&["link.yaml", "--fix"]);
    assert!(project.path("link.yaml").is_symlink());
    assert_eq!(project.read("real.yaml"), injected().yaml());
    assert_eq!(
        project
            .path("real.yaml")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o640
    );
}

#[test]
fn a_silenced_finding_is_not_fixed() {
    let project = Project::new();
    project.write(".caulk.yaml", "rules: {placeholder-ca-bundle: 'off'}\n");
    project.write("app.yaml", faulty().yaml()).lint(&["--fix"]);
    assert_eq!(project.read("app.yaml"), faulty().yaml());
}

#[test]
fn a_diff_changes_nothing_and_can_be_applied() {
    let project = Project::new();
    let outcome = project
        .write("app.yaml", faulty().yaml())
        .caulk(&["lint", "--diff"])
        .fails_with("placeholder-ca-bundle");
    assert_eq!(project.read("app.yaml"), faulty().yaml());

    run(project
        .command_reading("git".as_ref(), outcome.stdout)
        .args(["apply", "-p0"]))
    .succeeds();
    assert_eq!(project.read("app.yaml"), injected().yaml());
}

#[test]
fn standard_input_cannot_be_fixed() {
    assert_eq!(
        Project::new()
            .pipe(faulty().yaml(), &["lint", "-", "--fix"])
            .fails_with("caulk render")
            .code,
        Some(2)
    );
}

#[test]
fn a_fix_does_not_follow_a_link_out_of_the_tree() {
    let project = Project::new();
    project
        .write("outside.yaml", faulty().yaml())
        .write("repo/README", "");
    symlink("../outside.yaml", project.path("repo/link.yaml")).unwrap();
    for path in ["repo", "repo/link.yaml"] {
        let report = project.lint(&[path, "--fix"]);
        assert_contains(&report.notices(), "outside the tree");
        assert_eq!(report.code, Some(1));
    }
    assert_eq!(project.read("outside.yaml"), faulty().yaml());
}
