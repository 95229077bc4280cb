//! `caulk graph --live`.

use crate::doctor::fixture::installation::Installation;
use crate::support::command::run;

fn draw(web: &Installation, format: &str) -> String {
    run(web.caulk().args([
        "graph",
        "--live",
        "--namespace",
        &web.name,
        "--format",
        format,
    ]))
    .succeeds()
    .stdout
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn the_tree_follows_the_chain_and_marks_only_the_broken_link() {
    let (web, _) = Installation::drifted();

    let tree = draw(&web, "text");

    let (host, fault) = (web.host(), "broken: ca-mismatch");
    let lines = [
        &web.name,
        &web.service,
        "Deployment/server",
        "Secret/serving-tls",
        &host,
        "wrong CA",
        fault,
    ];
    assert_eq!(tree.trim_end().lines().count(), lines.len(), "{tree}");
    for (line, expected) in tree.lines().zip(lines) {
        assert!(line.contains(expected), "expected {expected} in:\n{tree}");
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn the_flowchart_marks_a_fault_only_where_there_is_one() {
    let (broken, healthy) = (
        draw(&Installation::drifted().0, "mermaid"),
        draw(&Installation::healthy(), "mermaid"),
    );

    assert!(
        broken.starts_with("flowchart") && broken.contains("ca-mismatch"),
        "{broken}"
    );
    assert!(
        healthy.contains("Deployment/server") && !healthy.contains("ca-mismatch"),
        "{healthy}"
    );
}
