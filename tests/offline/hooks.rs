//! The pre-commit hooks and the GitHub Action.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

use crate::fixtures::charts::{FIRST_CONFIG_LINE, faulty_service, webhook_template};
use crate::fixtures::objects::unrelated_bundle;
use crate::fixtures::project::Project;
use crate::fixtures::report::{items, text};
use crate::fixtures::table::assert_contains;
use crate::support::command::{Outcome, run};
use crate::support::tools;

const HOOKS: &str = include_str!("../../.pre-commit-hooks.yaml");
const ACTION: &str = include_str!("../../action.yml");

/// A command with `folder` at the front of its `PATH`.
fn with_programs_from(folder: &Path, mut command: Command) -> Command {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(
        [folder.to_owned()]
            .into_iter()
            .chain(env::split_paths(&inherited)),
    )
    .unwrap();
    command.env("PATH", path);
    command
}

/// Commits everything in a folder, with caulk installed.
fn commit(project: &Project, repository: &str) -> Outcome {
    let git = |arguments: &[&str]| {
        let mut git = with_programs_from(
            tools::caulk().parent().unwrap(),
            project.command("git".as_ref()),
        );
        run(git
            .args([
                "-C",
                repository,
                "-c",
                "user.name=Test",
                "-c",
                "user.email=test@example.com",
            ])
            .args(arguments))
    };
    git(&["init", "--quiet"]).succeeds();
    git(&["add", "."]).succeeds();
    git(&["commit", "--message", "Change"])
}

#[test]
#[ignore = "needs pre-commit and Helm; run scripts/test"]
fn pre_commit_blocks_a_literal_ca_until_it_is_fixed() {
    let project = Project::with_helm(tools::helm4());
    commit(
        project.write("caulk/.pre-commit-hooks.yaml", HOOKS),
        "caulk",
    )
    .succeeds();
    let url = format!("file://{}", project.path("caulk").display());
    let config =
        json!({"repos": [{"repo": url, "rev": "HEAD", "hooks": [{"id": "caulk-system"}]}]});
    commit(
        project.write("user/.pre-commit-config.yaml", config.to_string()),
        "user",
    )
    .succeeds();
    run(project
        .command(&tools::extra("pre-commit"))
        .current_dir(project.path("user"))
        .arg("install"))
    .succeeds();

    assert_contains(
        &commit(
            project.write("user/settings.yaml", "not: a manifest\n"),
            "user",
        )
        .succeeds()
        .stderr,
        "Passed",
    );

    project.write_webhook_chart(
        "user/charts/web",
        &format!("      caBundle: {}\n", unrelated_bundle()),
    );
    commit(&project, "user")
        .fails_with("hardcoded-ca-bundle")
        .fails_with(&format!(
            "charts/web/templates/webhook.yaml:{FIRST_CONFIG_LINE}"
        ));

    project.caulk(&["lint", "user", "--fix"]).succeeds();
    assert_eq!(
        project.read("user/charts/web/templates/webhook.yaml"),
        webhook_template("")
    );
    assert_contains(&commit(&project, "user").succeeds().stderr, "Passed");
}

#[test]
fn the_two_hooks_differ_only_in_where_caulk_comes_from() {
    let hooks: Value = serde_yaml::from_str(HOOKS).unwrap();
    let [built, installed] = items(&hooks) else {
        panic!("expected two hooks")
    };
    assert_eq!(
        [&built["id"], &built["language"], &built["require_serial"]],
        [&json!("caulk"), &json!("rust"), &json!(true)]
    );
    for key in ["entry", "files", "require_serial"] {
        assert_eq!(built[key], installed[key]);
    }
}

fn action_steps() -> Vec<Value> {
    items(&serde_yaml::from_str::<Value>(ACTION).unwrap()["runs"]["steps"]).to_vec()
}

#[test]
fn the_action_expands_no_expression_inside_a_script() {
    for step in action_steps() {
        assert!(!text(&step["run"]).contains("${{"), "{step:#}");
    }
}

fn run_action(project: &Project, inputs: &[(&str, &str)]) -> Outcome {
    run_action_on_pull_request(project, inputs, "")
}

/// Runs the action's steps as a runner would, with a `cargo` that links to the binary under test.
fn run_action_on_pull_request(project: &Project, inputs: &[(&str, &str)], base: &str) -> Outcome {
    let cargo = "#!/bin/sh\nmkdir -p \"$CARGO_TARGET_DIR/release\" && \
        ln -sf \"$BUILT\" \"$CARGO_TARGET_DIR/release/caulk\"\n";
    project.write(".runner/cargo", cargo);
    fs::set_permissions(
        project.path(".runner/cargo"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();

    let action = ACTION.replace(
        "${{ github.event.pull_request.base.sha }}",
        &format!("'{base}'"),
    );
    let action: Value = serde_yaml::from_str(&action).unwrap();
    let runner = project.path(".runner");
    let expand = |value: &Value| {
        let value = text(value).replace("${{ runner.temp }}", runner.to_str().unwrap());
        let Some(name) = value
            .strip_prefix("${{ inputs.")
            .and_then(|rest| rest.strip_suffix(" }}"))
        else {
            return value;
        };
        let given = inputs.iter().find(|(input, _)| *input == name);
        given
            .map_or_else(
                || text(&action["inputs"][name]["default"]),
                |(_, value)| value,
            )
            .to_owned()
    };
    let run_step = |step: &Value| {
        let mut bash = with_programs_from(&runner, project.command("bash".as_ref()));
        bash.env("BUILT", tools::caulk())
            .env("GITHUB_STEP_SUMMARY", runner.join("summary"))
            .env("GITHUB_ACTION_PATH", &runner);
        bash.envs(
            step["env"]
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, value)| (name, expand(value))),
        );
        run(bash.args([
            "--noprofile",
            "--norc",
            "-eo",
            "pipefail",
            "-c",
            text(&step["run"]),
        ]))
    };
    let [build, lint] = items(&action["runs"]["steps"]) else {
        panic!("expected two steps")
    };
    run_step(build).succeeds();
    run_step(lint)
}

#[test]
fn the_action_annotates_and_fails_by_default() {
    let outcome = run_action(Project::new().write("web.yaml", faulty_service("web")), &[]);
    assert_eq!(outcome.code, Some(1));
    assert!(
        outcome.stdout.starts_with("::error file=web.yaml,line=8,"),
        "{}",
        outcome.stdout
    );
}

#[test]
fn the_action_fails_only_for_the_change_and_writes_the_summary() {
    let project = Project::new();
    project.write("old.yaml", faulty_service("old")).commit();
    run_action(&project, &[("previous", "HEAD")]).succeeds();
    project.write("new.yaml", faulty_service("new"));
    assert_eq!(run_action(&project, &[("previous", "HEAD")]).code, Some(1));
    assert_contains(&project.read(".runner/summary"), "new.yaml");
}

#[test]
fn the_action_fetches_the_base_of_a_pull_request_or_says_that_it_cannot() {
    let (origin, checkout) = (Project::new(), Project::new());
    let git = |project: &Project, arguments: &[&str]| {
        run(project.command("git".as_ref()).args(arguments)).succeeds()
    };
    origin.write("old.yaml", faulty_service("old")).commit();
    let base = git(&origin, &["rev-parse", "HEAD"]).stdout;
    origin.write("README.md", "A harmless change.").commit();
    let url = format!("file://{}", origin.path("").display());
    git(&checkout, &["clone", "--depth=1", &url, "."]);

    run_action_on_pull_request(&checkout, &[], base.trim()).succeeds();
    let whole = run_action_on_pull_request(&checkout, &[("previous", "")], base.trim());
    assert_eq!(whole.code, Some(1));

    let out_of_reach = run_action_on_pull_request(&checkout, &[], &"1".repeat(40));
    assert_eq!(out_of_reach.code, Some(1));
    assert_contains(&out_of_reach.stdout, "::warning::The upgrade from the base");
    assert_contains(&out_of_reach.stdout, "::error file=old.yaml");
}

#[test]
fn the_action_takes_its_inputs_literally() {
    let (project, odd_name) = (Project::new(), "$(echo a) *.yaml");
    project
        .write(odd_name, faulty_service("odd"))
        .write("-b.yaml", faulty_service("dash"));
    project.write("c.yaml", faulty_service("unnamed"));
    let paths = format!("{odd_name}\n\n-b.yaml\n");
    let inputs = [
        ("paths", &*paths),
        ("args", "-n\napps"),
        ("format", "gitlab"),
        ("output", "out.json"),
        ("fail-on", "never"),
    ];
    run_action(&project, &inputs).succeeds();

    let issues: Value = serde_json::from_str(&project.read("out.json")).unwrap();
    let paths: Vec<_> = items(&issues)
        .iter()
        .map(|issue| text(&issue["location"]["path"]))
        .collect();
    assert_eq!(paths, [odd_name, "-b.yaml"]);
}
