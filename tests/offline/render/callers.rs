//! A program that caulk does not know may be about to apply the output. This test binary is one.

use serde_json::json;

use crate::fixtures::objects::{BUNDLE, Objects, injected, plain_app};
use crate::fixtures::project::Project;
use crate::support::command::{Outcome, run};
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

/// Runs `script` as a program that embeds Helm would, with the manifest on its standard input.
fn through_script(script: &str) -> Outcome {
    let project = Project::new();
    project.write("script", script.replace("caulk", "\"$CAULK\""));
    let mut shell = project.command_reading("sh".as_ref(), faulty().yaml());
    run(shell.arg("script").env("CAULK", tools::caulk())).succeeds()
}

#[test]
fn a_script_that_a_program_feeds_leaves_bundles_as_rendered() {
    for script in [
        "cat | caulk",
        "# No need for helm template here.\ncat > all.yaml; sh -c 'cat all.yaml | caulk' | cat",
    ] {
        let outcome = through_script(script);
        assert_eq!(outcome.stdout, faulty().yaml());
        assert!(outcome.stderr.contains("--live"), "{}", outcome.stderr);
    }
}

#[test]
fn a_script_that_chooses_a_mode_or_renders_the_chart_itself_is_offline() {
    for script in [
        "cat | caulk --offline",
        "cat | caulk --ca=remove",
        "helm() { cat; }\nhelm template web ./chart | caulk",
    ] {
        assert_eq!(through_script(script).stdout, injected().yaml());
    }
}

#[test]
fn only_helm_4_gets_a_comment_for_an_empty_input() {
    let project = Project::new();
    assert_eq!(project.pipe("", &[]).succeeds().stdout, "");
    let mut plugin = project.command_reading(&tools::caulk(), "");
    let answer = run(plugin.env("HELM_PLUGIN_NAME", "caulk-render")).succeeds();
    assert!(answer.stdout.starts_with('#'), "{}", answer.stdout);
}
