//! Text from a manifest stays text: it never acts as an escape, a workflow command or markup.

use serde_json::Value;

use super::FORMATS;
use crate::fixtures::objects::{self, BUNDLE, HOST, Objects, WEBHOOK};
use crate::fixtures::project::Project;
use crate::fixtures::report::text;
use crate::support::certificates::Authority;

const ACTIVE: &str =
    "x\x1b[31m\u{9b}\x07\u{202e}\r\n::warning::planted ##[group]planted %0A<b>\"]]>[link](planted)";

/// Has [`ACTIVE`] in each kind of text that a report repeats.
fn release() -> Objects {
    objects::serving(&Authority::new(ACTIVE).issue(&[HOST]))
        .set(BUNDLE, Authority::new(ACTIVE).bundle())
        .set(&format!("{WEBHOOK}/metadata/name"), ACTIVE)
        .set_webhook("name", ACTIVE)
        .set_pod("serviceAccount", ACTIVE)
        .set("Service/metadata/uid", ACTIVE)
}

fn project() -> Project {
    let project = Project::new();
    project.write("a\x1b[31m\n::warning::planted.yaml", release().yaml());
    project
}

#[track_caller]
fn assert_inert(output: &str) {
    assert!(
        output.contains("planted"),
        "the text was not shown at all:\n{output}"
    );
    let is_active = |character: char| {
        character.is_control() && !"\n\t".contains(character) || character == '\u{202e}'
    };
    assert!(
        !output.contains(is_active),
        "a control character got through:\n{output:?}"
    );
    for line in output.lines() {
        assert!(
            !line.trim_start().starts_with("::warning::") && !line.contains("##["),
            "a command got through: {line}"
        );
    }
}

#[test]
fn no_output_holds_an_escape_or_a_workflow_command() {
    let project = project();
    for format in FORMATS {
        assert_inert(&project.caulk(&["lint", "--format", format]).stdout);
    }
    for arguments in [
        &["lint", "--diff"][..],
        &["graph"],
        &["graph", "--format=mermaid"],
        &["lint", ACTIVE],
    ] {
        let outcome = project.caulk(arguments);
        assert_inert(&(outcome.stdout + &outcome.stderr));
    }
    assert_inert(
        &project
            .pipe(release().yaml(), &["--offline"])
            .succeeds()
            .stderr,
    );
}

#[test]
fn gitops_settings_keep_a_name_exact_and_inert() {
    let release = objects::injected().set(&format!("{WEBHOOK}/metadata/name"), ACTIVE);
    let output = Project::new()
        .pipe(release.yaml(), &["gitops", "argocd", "-"])
        .succeeds()
        .stdout;
    assert_inert(&output);
    assert_eq!(
        serde_yaml::from_str::<Value>(&output).unwrap()["spec"]["ignoreDifferences"][0]["name"],
        ACTIVE
    );
}

#[test]
fn github_gets_one_command_for_each_finding() {
    let project = project();
    let commands = project.caulk(&["lint", "--format=github"]).stdout;
    assert_eq!(commands.lines().count(), project.lint(&[]).findings().len());
    assert!(
        commands
            .lines()
            .all(|line| line.matches("::").count() == 2 && !line.contains("%0A")),
        "{commands}"
    );
}

#[test]
fn formats_that_are_shown_as_a_page_hold_no_markup() {
    let project = project();
    let printed = |arguments| project.caulk(arguments).stdout;
    let parsed = |arguments| serde_json::from_str::<Value>(&printed(arguments)).unwrap();
    let sarif =
        text(&parsed(&["lint", "--format=sarif"][..])["runs"][0]["results"][0]["message"]["text"])
            .to_owned();
    let gitlab = text(&parsed(&["lint", "--format=gitlab"])[0]["description"]).to_owned();
    for page in [
        &sarif,
        &gitlab,
        &printed(&["lint", "--format=junit"]),
        &printed(&["graph", "--format=mermaid"]),
    ] {
        assert!(page.contains("planted") && !page.contains("<b>"), "{page}");
    }
    assert!(!sarif.contains("[link]"), "{sarif}");
}

#[test]
fn json_keeps_the_text_exact() {
    assert_eq!(project().lint(&[]).trust_points()[0]["webhook"], ACTIVE);
}
