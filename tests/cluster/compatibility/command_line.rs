//! Commands, flags, rule names and exit statuses.

use crate::compatibility::{NOW, project};
use crate::fixtures::table::{assert_contains, assert_rows};
use crate::support::command::run;
use crate::support::tools;

/// Every command line that `commands.txt` stands for.
fn command_lines(listing: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut command = "";
    for line in listing.lines() {
        if let Some(option) = line.strip_prefix("  ") {
            let (flags, values) = option.split_once(' ').unwrap_or((option, ""));
            for flag in flags.split('|') {
                for value in values.split('|') {
                    lines.push(format!("{command} {flag} {value}"));
                }
            }
        } else if line.starts_with(char::is_alphabetic) {
            command = line;
            lines.push(line.to_owned());
        }
    }
    lines
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// A last `--help` stops caulk once it has parsed the rest, and before it does anything.
#[test]
fn every_command_flag_and_value_is_accepted() {
    let project = project();
    let mut rows = vec![
        ("lint --no-such-flag".to_owned(), 2),
        ("lint --format no-such-format".to_owned(), 2),
    ];
    let listing = project.read("commands.txt") + &project.read("0.2.0/commands.txt");
    for line in command_lines(&listing) {
        // With no command, caulk is the post-renderer.
        if let Some(flag) = line.strip_prefix("render app.yaml ") {
            rows.push((flag.to_owned(), 0));
        }
        rows.push((line, 0));
    }
    assert_rows(rows.iter().map(|(line, status)| {
        let outcome = project.caulk(&words(&format!("{line} --help")));
        (line, outcome.code, Some(*status))
    }));
}

#[test]
fn every_rule_can_be_explained_and_configured() {
    let project = project();
    let mut config = "rules:\n".to_owned();
    for rule in project.read("rules.txt").lines() {
        assert_contains(&project.caulk(&["explain", rule]).succeeds().stdout, rule);
        config += &format!("  {rule}: 'off'\n");
    }
    project.write(".caulk.yaml", config);
    project.caulk(&["lint", "faulty.yaml", NOW]).succeeds();
}

#[test]
fn exit_statuses_mean_the_same() {
    let project = project();
    project.write("empty/README", "");
    let rows = [
        ("lint generated.yaml", 0),
        ("lint faulty.yaml", 1),
        ("lint faulty.yaml --fail-on never", 0),
        ("lint faulty.yaml --config config.yaml", 0),
        ("lint faulty.yaml --config config.yaml --fail-on warning", 1),
        ("lint missing.yaml", 2),
        ("lint empty", 2),
        ("lint empty --allow-empty", 0),
        ("render faulty.yaml --offline", 0),
        ("render faulty.yaml --offline --fail-on error", 1),
        ("render missing.yaml --offline", 2),
        ("render faulty.yaml --offline --live", 2),
        ("graph faulty.yaml", 0),
        ("gitops flux faulty.yaml", 0),
        ("doctor --kubeconfig missing", 2),
        ("disown web --kubeconfig missing", 2),
    ];
    assert_rows(rows.map(|(line, status)| {
        let outcome = project.caulk(&words(&format!("{line} {NOW}")));
        (line, outcome.code, Some(status))
    }));
}

#[test]
fn the_version_is_a_name_and_a_number() {
    let project = project();
    for flag in ["--version", "-V"] {
        let version = project.caulk(&[flag]).succeeds().stdout;
        assert_eq!(version, format!("caulk {}\n", env!("CARGO_PKG_VERSION")));
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn the_wrappers_pass_on_helms_status_and_words() {
    let project = project();
    for helm in [tools::helm3(), tools::helm4()] {
        for verb in ["install", "upgrade", "template"] {
            let mut caulk = project.command(&tools::caulk());
            caulk.env("HELM_BIN", &helm);
            let outcome = run(caulk.args([verb, "web", "./no-such-chart"]));
            assert_eq!(outcome.fails_with("no-such-chart").code, Some(1));
        }
    }
}
