//! Input past a limit is refused by name, within a cap on memory and time.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::support::command::{Outcome, isolated, run};
use crate::support::tools;

const COMMANDS: [&str; 2] = ["render --offline", "lint -"];
const WEBHOOK: &str = "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingWebhookConfiguration\nmetadata: {name: web}\n";

/// Pipes the shell command `source`, which may read `file` from `input`, into `caulk COMMAND`.
fn run_capped(command: &str, source: &str, file: &str) -> Outcome {
    const MEMORY_KIB: usize = 1024 * 1024;
    let home = TempDir::new().unwrap();
    fs::write(home.path().join("input"), file).unwrap();
    let script = format!("ulimit -v {MEMORY_KIB}; {source} | timeout 60 \"$0\" {command}");
    let mut shell = isolated(Path::new("sh"), home.path());
    // Each thread reserves address space, so the cap would otherwise depend on the number of cores.
    run(shell
        .env("RAYON_NUM_THREADS", "2")
        .args(["-c", &script])
        .arg(tools::caulk()))
}

#[track_caller]
fn assert_refused(source: &str, file: &str, limit: &str) {
    for command in COMMANDS {
        let outcome = run_capped(command, source, file).fails_with(limit);
        assert_eq!(outcome.code, Some(2));
        assert!(
            !outcome.stdout.contains("apiVersion"),
            "{command} passed some input on"
        );
    }
}

fn nested(levels: usize) -> String {
    format!(
        "{WEBHOOK}extra: {}{}\n",
        "[".repeat(levels),
        "]".repeat(levels)
    )
}

/// Each level holds ten aliases of the one before it.
fn multiplied(levels: usize) -> String {
    let level = |index: usize| {
        format!(
            "a{index}: &a{index} [{}]\n",
            vec![format!("*a{}", index - 1); 10].join(", ")
        )
    };
    format!(
        "{WEBHOOK}a0: &a0 leaf\n{}",
        (1..=levels).map(level).collect::<String>()
    )
}

#[test]
fn input_that_never_ends() {
    assert_refused("yes '# a comment'", "", "the input limit of 256 MiB");
}

#[test]
fn flow_nesting_just_past_the_limit_and_far_past_it() {
    for levels in [257, 1_000_000] {
        assert_refused("cat input", &nested(levels), "the limit of 256 levels");
    }
}

#[test]
fn block_nesting_far_past_the_limit() {
    assert_refused(
        "cat input",
        &format!("{WEBHOOK}extra:\n{}leaf\n", "- ".repeat(100_000)),
        "the limit of 256 levels",
    );
}

#[test]
fn aliases_just_past_the_limit_and_far_past_it() {
    for levels in [6, 30] {
        assert_refused(
            "cat input",
            &multiplied(levels),
            "the limit of a million nodes",
        );
    }
}

#[test]
fn aliases_that_pass_the_limit_only_over_many_documents() {
    assert_refused(
        "cat input",
        &vec![multiplied(5); 1000].join("---\n"),
        "the limit of a million nodes",
    );
}

#[test]
fn input_within_the_limits_comes_out_unchanged() {
    for file in [nested(255), multiplied(5)] {
        assert_eq!(
            run_capped("render --offline", "cat input", &file)
                .succeeds()
                .stdout,
            file
        );
    }
}
