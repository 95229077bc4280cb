//! Reports that programs read. Fields and findings may be added, and sentences reworded.

use serde_json::Value;

use crate::compatibility::{NOW, project};
use crate::fixtures::project::Project;
use crate::fixtures::report::items;

/// Fields that hold a sentence, or the time of the run.
const FREE_TEXT: [&str; 9] = [
    "message",
    "help",
    "evidence",
    "description",
    "apiServerError",
    "unseen",
    "changes",
    "notices",
    "lastWritten",
];

/// Whether `new` has all that `old` has.
fn extends(new: &Value, old: &Value, is_free_text: bool) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => old.iter().all(|(key, old)| {
            new.get(key)
                .is_some_and(|new| extends(new, old, FREE_TEXT.contains(&key.as_str())))
        }),
        (Value::Array(new), Value::Array(old)) => old
            .iter()
            .all(|old| new.iter().any(|new| extends(new, old, is_free_text))),
        (Value::String(_), Value::String(_)) if is_free_text => true,
        _ => new == old,
    }
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|error| panic!("{error}:\n{json}"))
}

#[track_caller]
pub fn assert_extends(project: &Project, report: &str, released: &str) {
    assert!(
        extends(&parse(report), &parse(&project.read(released)), false),
        "this lacks something of {released}:\n{report}"
    );
}

fn lint(project: &Project, format: &str) -> String {
    project
        .caulk(&["lint", "faulty.yaml", "--format", format, NOW])
        .stdout
}

#[test]
fn lint_has_the_same_json() {
    let project = project();
    assert_extends(&project, &lint(&project, "json"), "lint.json");
}

#[test]
fn render_has_the_same_json() {
    let project = project();
    let render = [
        "render",
        "faulty.yaml",
        "--offline",
        "--report=new.json",
        NOW,
    ];
    project.caulk(&render).succeeds();
    assert_extends(&project, &project.read("new.json"), "render.json");
}

/// A new fingerprint would reopen every alert that a user has dismissed.
#[test]
fn code_scanners_see_the_same_fingerprints() {
    let project = project();
    assert_extends(&project, &lint(&project, "gitlab"), "gitlab.json");

    let sarif = parse(&lint(&project, "sarif"));
    let fingerprints: Vec<_> = items(&sarif["runs"][0]["results"])
        .iter()
        .map(|result| &result["partialFingerprints"]["caulk/v1"])
        .collect();
    for issue in items(&parse(&project.read("gitlab.json"))) {
        assert!(fingerprints.contains(&&issue["fingerprint"]), "{issue}");
    }
}
