//! Input past a limit is refused by name, within a cap on memory and time.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;
use tempfile::TempDir;

use crate::support::certificates::base64;
use crate::support::command::{Outcome, isolated, run};
use crate::support::stub::{self, Stub, empty_cluster, response};
use crate::support::tools;

const COMMANDS: [&str; 2] = ["render --offline", "lint -"];
const WEBHOOK: &str = "\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: web}
";

const LIVE_WORKLOAD: &str =
    r#"{"metadata": {"name": "web"}, "spec": {"template": {"spec": {"serviceAccountName": "a"}}}}"#;

/// Pipes the shell command `source`, which may read `file` from `input`, into `caulk COMMAND`.
fn run_capped(command: &str, source: &str, file: &str) -> Outcome {
    const MEMORY_KIB: usize = 400 * 1024;
    let home = TempDir::new().unwrap();
    fs::write(home.path().join("input"), file).unwrap();
    let script = format!("ulimit -v {MEMORY_KIB}; {source} | timeout 60 \"$0\" {command}");
    let mut shell = isolated(Path::new("sh"), home.path());
    // Each thread reserves address space, so the cap would otherwise depend on the cores.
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

#[test]
fn keys_within_keys_do_not_multiply() {
    let file = format!(
        "{WEBHOOK}extra: {}a{}\n",
        "{? ".repeat(200),
        " : 1}".repeat(200)
    );
    let outcome = run_capped("render --offline", "cat input", &file);
    assert_eq!(outcome.succeeds().stdout, file);
}

#[test]
fn a_huge_file_or_a_device_behind_any_flag() {
    for command in [
        "render FILE",
        "render input --previous FILE",
        "render input --config FILE",
        "render input --ca-file FILE",
        "lint input --baseline FILE",
        "doctor --kubeconfig FILE",
    ] {
        for make in [
            "dd if=/dev/null of=FILE bs=1048576 seek=300",
            "ln -s /dev/zero FILE",
        ] {
            let outcome = run_capped(command, &format!("{make}; true"), WEBHOOK);
            assert_eq!(outcome.fails_with("limit of 256 MiB").code, Some(2));
        }
    }
}

#[track_caller]
fn assert_refused_from(server: &Stub, command: &str, limit: &str) {
    let kubeconfig = stub::kubeconfig(&server.url()).to_string();
    let workload = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, \
                    spec: {template: {spec: {containers: []}}}}";
    let command = format!("{command} --kubeconfig=input");
    let outcome = run_capped(&command, &format!("echo '{workload}'"), &kubeconfig);
    assert_eq!(outcome.fails_with(limit).code, Some(2));
}

#[test]
fn a_reply_past_a_limit() {
    let endless = Stub::start(|_, earlier| match earlier {
        0 => Box::new(response("200 OK", "").chain(io::repeat(b' '))),
        _ => response("403 Forbidden", ""),
    });
    assert_refused_from(&endless, "doctor", "the limit of 256 MiB");
    let announced = Stub::start(|_, _| response("200 OK\r\nContent-Length: 9000000000", ""));
    assert_refused_from(&announced, "doctor", "the limit of 256 MiB");
    let deep = Stub::start(|_, _| response("200 OK", "{\"a\":".repeat(1_000_000)));
    assert_refused_from(&deep, "doctor", "the limit of 256 levels");
}

#[test]
fn a_release_record_past_a_limit() {
    let mut bomb = GzEncoder::new(Vec::new(), Compression::fast());
    for _ in 0..257 {
        bomb.write_all(&vec![b' '; 1 << 20]).unwrap();
    }
    for (record, limit) in [
        (bomb.finish().unwrap(), "the limit of 256 MiB"),
        (
            json!({"manifest": nested(300)}).to_string().into(),
            "the limit of 256 levels",
        ),
    ] {
        let labels = json!({"name": "web", "version": "1", "status": "deployed"});
        let list = json!({"items": [{
            "metadata": {"name": "sh.helm.release.v1.web.v1", "labels": labels},
            "data": {"release": base64(base64(record))},
        }]});
        let server = Stub::start(move |path, _| match path {
            _ if path.contains("/secrets?") => response("200 OK", list.to_string()),
            _ if path.ends_with("/deployments/web") => response("200 OK", LIVE_WORKLOAD),
            _ => empty_cluster(path),
        });
        assert_refused_from(&server, "render --live --release=web", limit);
        assert_refused_from(&server, "disown web", limit);
    }
}
