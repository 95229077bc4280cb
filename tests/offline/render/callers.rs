//! A program that caulk does not know may be about to apply the output. This test binary is one.

use serde_json::json;

use crate::fixtures::objects::{BUNDLE, Objects, injected, plain_app};
use crate::fixtures::project::Project;
use crate::support::command::run;
use crate::support::tools;

fn faulty() -> Objects {
    injected().set(BUNDLE, "Cg==")
}

#[test]
fn an_unknown_caller_must_choose_a_mode_before_a_bundle_is_removed() {
    let outcome = Project::new()
        .pipe(faulty().yaml(), &[])
        .fails_with("--live")
        .fails_with("--offline");
    assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(2), ""));
}

#[test]
fn an_unknown_caller_needs_no_mode_for_other_repairs() {
    let input = plain_app().set("Service/metadata/uid", "1234");
    assert_eq!(
        Project::new().pipe(input.yaml(), &[]).succeeds().stdout,
        plain_app().yaml()
    );
}

#[test]
fn a_file_or_a_resource_list_means_offline() {
    let project = Project::new();
    project.write("input.yaml", faulty().yaml());
    assert_eq!(
        project.caulk(&["render", "input.yaml"]).succeeds().stdout,
        injected().yaml()
    );

    let listed = |objects: Objects| {
        json!({"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": objects.0})
            .to_string()
    };
    assert_eq!(
        project.pipe(listed(faulty()), &[]).succeeds().stdout,
        listed(injected())
    );
}

#[test]
fn a_shell_means_offline() {
    let project = Project::new();
    let mut shell = project.command_reading("sh".as_ref(), faulty().yaml());
    assert_eq!(
        run(shell.args(["-c", "cat | \"$0\""]).arg(tools::caulk()))
            .succeeds()
            .stdout,
        injected().yaml()
    );
}
