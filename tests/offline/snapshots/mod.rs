//! What users see, word for word. After a change, read and accept it with `cargo insta review`.
//!
//! The inputs, the clock and the environment are fixed, so every machine gives the same text.

use crate::fixtures::project::Project;

/// In place of `NOW` in a command line.
const NOW: &str = "--now=2027-06-01T00:00:00Z";

fn project() -> Project {
    let project = Project::new();
    project.write("app.yaml", include_str!("../../../testdata/sample.yaml"));
    project
}

/// A command line, followed by what it prints and how it ends.
fn transcript(project: &Project, line: &str) -> String {
    let line = line.replace("NOW", NOW);
    let outcome = project.caulk(&line.split_whitespace().collect::<Vec<_>>());
    let mut text = format!("$ caulk {line}\n{}", outcome.stdout);
    if !outcome.stderr.is_empty() {
        text += &format!("[stderr]\n{}", outcome.stderr);
    }
    text + &format!("[exit {}]\n", outcome.code.expect("an exit status"))
}

/// Compares the transcripts of `lines` with `expected/NAME.snap`.
fn assert_seen(name: &str, project: &Project, lines: &[&str]) {
    let transcripts: Vec<_> = lines.iter().map(|line| transcript(project, line)).collect();
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path("expected");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let version = env!("CARGO_PKG_VERSION").replace('.', r"\.");
    settings.add_filter(&format!(r#""{version}""#), r#""[VERSION]""#);
    settings.add_filter(r"LS0tLS1CRUdJTi[\w+/=]{100,}", "[CERTIFICATE]");
    // SARIF lists every rule, and a new one should change no snapshot.
    settings.add_filter(
        r#"(?s)(\n +)"rules": \[.*?\n {10}\]"#,
        r#"$1"rules": [RULES]"#,
    );
    settings.add_filter(r#""ruleIndex": \d+"#, r#""ruleIndex": [INDEX]"#);
    settings.bind(|| insta::assert_snapshot!(name, transcripts.join("\n")));
}

#[test]
fn help() {
    assert_seen(
        "help",
        &project(),
        &["--help", "render -h", "lint -h", "doctor -h"],
    );
}

#[test]
fn each_format() {
    for format in [
        "human", "json", "sarif", "github", "gitlab", "junit", "markdown",
    ] {
        let line = format!("lint app.yaml NOW --format {format}");
        assert_seen(&format!("format_{format}"), &project(), &[&line]);
    }
}

#[test]
fn render() {
    assert_seen("render", &project(), &["render app.yaml --offline NOW"]);
}

#[test]
fn fix() {
    let lines = [
        "lint app.yaml NOW --diff",
        "lint app.yaml NOW --fix",
        "lint app.yaml NOW",
    ];
    assert_seen("fix", &project(), &lines);
}

#[test]
fn graph() {
    let lines = ["graph app.yaml NOW", "graph app.yaml NOW --format mermaid"];
    assert_seen("graph", &project(), &lines);
}

#[test]
fn gitops() {
    let lines = ["gitops argocd app.yaml NOW", "gitops flux app.yaml NOW"];
    assert_seen("gitops", &project(), &lines);
}

#[test]
fn errors() {
    let project = project();
    project
        .write(
            "broken.yaml",
            "apiVersion: v1\nkind: Service\nmetadata: {name: web\n",
        )
        .write("config.yaml", "rules: {ca-mismach: note}\n");
    let lines = [
        "docter",
        "lint missing.yaml",
        "lint broken.yaml",
        "lint app.yaml --config config.yaml",
        "render app.yaml --offline NOW --ca keep --fail-on error",
        "render app.yaml --offline --ca-file app.yaml",
    ];
    assert_seen("errors", &project, &lines);
}
