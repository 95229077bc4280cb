//! Each format has the shape that its readers expect.

use serde_json::{Value, json};

use super::FORMATS;
use crate::fixtures::charts::{
    FIRST_CONFIG_LINE, PLACEHOLDER_LINE, faulty_service, webhook_template,
};
use crate::fixtures::objects::{self, BUNDLE, WEBHOOK};
use crate::fixtures::project::Project;
use crate::fixtures::report::{items, text};
use crate::fixtures::table::assert_contains;

const FILE: &str = "my app/web,hook.yaml";
const RULE: &str = "placeholder-ca-bundle";

fn faulty_project() -> Project {
    let project = Project::new();
    project.write(
        "my app/backend.yaml",
        objects::self_patching().without(WEBHOOK).yaml(),
    );
    project.write(FILE, webhook_template(PLACEHOLDER_LINE));
    project
}

fn report(project: &Project, format: &str) -> String {
    project.caulk(&["lint", "--format", format]).stdout
}

fn parsed(project: &Project, format: &str) -> Value {
    serde_json::from_str(&report(project, format)).expect("JSON")
}

/// Formats may gain fields, so only those in `expected` are compared.
#[track_caller]
fn assert_has(actual: &Value, expected: &Value) {
    match expected.as_object() {
        Some(fields) => fields
            .iter()
            .for_each(|(key, field)| assert_has(&actual[key], field)),
        None => assert_eq!(actual, expected),
    }
}

#[test]
fn every_format_has_the_same_exit_status() {
    let (faulty, healthy) = (faulty_project(), Project::new());
    healthy.write("app.yaml", objects::injected().yaml());
    for format in FORMATS {
        let status = |project: &Project| project.caulk(&["lint", "--format", format]).code;
        assert_eq!(
            [status(&healthy), status(&faulty), status(&Project::new())],
            [0, 1, 2].map(Some),
            "{format}"
        );
    }
}

#[test]
fn json() {
    let report = parsed(&faulty_project(), "json");
    let object = json!({"kind": WEBHOOK, "namespace": null, "name": "hook"});
    let finding = json!({
        "rule": RULE,
        "severity": "error",
        "object": object,
        "path": "webhooks[0].clientConfig.caBundle",
        "location": {"file": FILE, "line": FIRST_CONFIG_LINE, "column": 7},
        "fixable": true,
        "fixed": false,
    });
    let point = json!({"object": object, "webhook": "check.example.com", "bundle": "placeholder", "source": "controller"});
    assert_eq!(report["version"], 1);
    assert_has(&report["findings"][0], &finding);
    assert_has(&report["trustPoints"][0], &point);
    assert_contains(text(&report["findings"][0]["message"]), "placeholder");
    assert_contains(text(&report["findings"][0]["help"]), "caBundle");
    assert_contains(
        text(&report["trustPoints"][0]["evidence"]),
        "Deployment/hook",
    );
}

#[test]
fn sarif() {
    let log = parsed(&faulty_project(), "sarif");
    assert_eq!(log["version"], "2.1.0");
    let [run] = items(&log["runs"]) else {
        panic!("expected one run: {log:#}")
    };
    let [result] = items(&run["results"]) else {
        panic!("expected one result: {log:#}")
    };
    let place = json!({
        "artifactLocation": {"uri": "my%20app/web%2Chook.yaml"},
        "region": {"startLine": FIRST_CONFIG_LINE, "startColumn": 7},
    });
    assert_eq!(run["tool"]["driver"]["name"], "caulk");
    assert_eq!(run["invocations"][0]["executionSuccessful"], true);
    assert_has(result, &json!({"ruleId": RULE, "level": "error"}));
    assert_has(&result["locations"][0]["physicalLocation"], &place);
    assert_contains(text(&result["message"]["text"]), "placeholder");

    let rules = items(&run["tool"]["driver"]["rules"]);
    assert_eq!(
        result["ruleIndex"],
        json!(rules.iter().position(|rule| rule["id"] == RULE).unwrap())
    );
    for rule in rules {
        assert!(
            ["error", "warning", "note"].contains(&text(&rule["defaultConfiguration"]["level"]))
        );
        assert!(
            !text(&rule["shortDescription"]["text"]).is_empty()
                && !text(&rule["help"]["text"]).is_empty()
        );
    }
}

#[test]
fn sarif_of_a_run_that_failed() {
    let invocation = &parsed(&Project::new(), "sarif")["runs"][0]["invocations"][0];
    assert_eq!(invocation["executionSuccessful"], false);
    assert_contains(
        text(&invocation["toolExecutionNotifications"][0]["message"]["text"]),
        "nothing was checked",
    );
}

#[test]
fn github() {
    let commands = report(&faulty_project(), "github");
    assert_eq!(commands.lines().count(), 1);
    let start = format!(
        "::error file=my app/web%2Chook.yaml,line={FIRST_CONFIG_LINE},col=7,title={RULE}::"
    );
    assert!(commands.starts_with(&start), "{commands}");
}

#[test]
fn gitlab() {
    let location = json!({"path": FILE, "lines": {"begin": FIRST_CONFIG_LINE}});
    let issues = parsed(&faulty_project(), "gitlab");
    assert_has(
        &issues[0],
        &json!({"check_name": RULE, "severity": "major", "location": location}),
    );
}

#[test]
fn fingerprints_are_distinct_and_survive_moved_lines() {
    let (project, twice) = (
        Project::new(),
        faulty_service("web") + "    - port: 81\n      nodePort: 30081\n",
    );
    let fingerprints = |manifest: &str| {
        let issues = parsed(project.write("web.yaml", manifest), "gitlab");
        [0, 1].map(|index| text(&issues[index]["fingerprint"]).to_owned())
    };
    let before = fingerprints(&twice);
    assert_ne!(before[0], before[1]);
    assert_eq!(fingerprints(&format!("# A new comment.\n{twice}")), before);
}

#[test]
fn junit() {
    let failed = report(&faulty_project(), "junit");
    assert_contains(&failed, "failures=\"1\"");
    assert_contains(&failed, &format!("{FILE}:{FIRST_CONFIG_LINE}"));

    let passed = report(
        Project::new().write("app.yaml", objects::injected().yaml()),
        "junit",
    );
    assert_contains(&passed, "tests=\"1\"");
    assert_contains(&passed, "failures=\"0\"");
}

#[test]
fn human_output_shows_the_line_the_refusal_and_the_certificate() {
    let project = Project::new();
    project.write(
        "app.yaml",
        objects::self_patching()
            .set(BUNDLE, objects::unrelated_bundle())
            .yaml(),
    );
    let output = report(&project, "human");
    for part in [
        "hardcoded-ca-bundle",
        "app.yaml:",
        "caBundle: LS0t",
        "x509:",
        "unrelated CA",
    ] {
        assert_contains(&output, part);
    }
    assert!(!output.contains('\x1b'), "colour reached a pipe");
    assert_contains(&project.caulk(&["lint", "--color=always"]).stdout, "\x1b[");
}

#[test]
fn human_output_explains_one_cause_once() {
    let project = Project::new();
    let lines_for = |count: usize| {
        let services: Vec<_> = (0..count)
            .map(|index| faulty_service(&format!("web-{index}")))
            .collect();
        report(project.write("all.yaml", services.join("---\n")), "human")
            .lines()
            .count()
    };
    assert!(lines_for(28) < lines_for(1) + 28);
}
