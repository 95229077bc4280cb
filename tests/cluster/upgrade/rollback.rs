//! `caulk rollback`, which corrects a revision for today's cluster before Helm applies it.

use serde_json::json;

use crate::support::command::{Outcome, run};
use crate::support::helm::Mode;
use crate::support::tools;
use crate::upgrade::release::Release;
use crate::upgrade::webhook::{API_SERVICE, CRD, WEBHOOK, Webhook};

pub fn roll_back(release: &Release, arguments: &[&str]) -> Outcome {
    let mut plain = release.helm.command("rollback");
    run(&mut release
        .helm
        .wrapped(plain.arg(&release.name).args(arguments)))
}

/// Revision 1 holds the chart's literal, and revision 2 may hold a copy that is stale by now.
fn rotated_twice(mode: Mode, kind: &str) -> Webhook {
    let mut webhook = Webhook::with_literal_ca(mode);
    webhook.set(json!({"kind": kind}));
    webhook.install().succeeds();
    webhook.rotate();
    webhook.upgrade().through_caulk().succeeds();
    webhook.rotate();
    webhook
}

matrix!(to_a_literal_and_to_a_stale_copy);
fn to_a_literal_and_to_a_stale_copy(mode: Mode) {
    let webhook = rotated_twice(mode, WEBHOOK);
    for revision in [1, 2] {
        let before = webhook.stored("manifest", revision);
        roll_back(&webhook, &[&revision.to_string()]).succeeds();
        webhook.assert_works();
        assert_eq!(
            webhook.stored("manifest", revision),
            before,
            "history has changed"
        );
    }
    webhook.upgrade().through_caulk().succeeds();
    webhook.assert_works();
}

matrix!(other_kinds: helm3, helm4);
fn other_kinds(mode: Mode) {
    for kind in [CRD, API_SERVICE] {
        let webhook = rotated_twice(mode, kind);
        roll_back(&webhook, &[]).succeeds();
        webhook.assert_works();
    }
}

matrix!(to_a_stale_copy_of_a_kept_field: helm3, helm3_force);
fn to_a_stale_copy_of_a_kept_field(mode: Mode) {
    let release = Release::new(mode, "workload", json!({"spec": {"minReadySeconds": 1}}));
    release.install().succeeds();
    release.helm.write(
        "caulk.yaml",
        "keep: [{object: 'Deployment/*', field: spec.minReadySeconds}]",
    );
    let config = format!(
        "--config={}",
        release.helm.home().join("caulk.yaml").display()
    );
    for seconds in [5, 9] {
        release.api.set(
            "tuner",
            &release.path("Deployment", ""),
            "/spec/minReadySeconds",
            seconds,
        );
        release.upgrade().through_caulk_with(&[&config]).succeeds();
    }
    roll_back(&release, &["2"]).succeeds();
    assert_eq!(release.live("Deployment")["spec"]["minReadySeconds"], 9);
}

matrix!(to_an_earlier_pair);
fn to_an_earlier_pair(mode: Mode) {
    let webhook = Webhook::of_chart(mode, "genca", json!({}));
    webhook.install().succeeds();
    let first = webhook.mounted_pair();
    webhook.upgrade().succeeds();
    webhook.restart();

    let said = roll_back(&webhook, &[]).succeeds().stderr;
    assert!(said.contains("because its certificate changes"), "{said}");
    assert_eq!(webhook.mounted_pair(), first);
    webhook.assert_works_before_and_after_restart();
}

matrix!(to_before_there_was_an_account: helm3, helm4);
fn to_before_there_was_an_account(mode: Mode) {
    let mut release = Release::new(mode, "workload", json!({}));
    release.install().succeeds();
    release.set(json!({"account": "new"}));
    release.upgrade().succeeds();

    roll_back(&release, &[]).succeeds();
    let pod = &release.live("Deployment")["spec"]["template"]["spec"];
    assert_eq!(pod.get("serviceAccountName"), None);
}

matrix!(a_dry_run_and_a_missing_revision_change_nothing: helm3, helm4);
fn a_dry_run_and_a_missing_revision_change_nothing(mode: Mode) {
    let webhook = rotated_twice(mode, WEBHOOK);
    let records = format!("/api/v1/namespaces/{}/secrets", webhook.helm.namespace);
    let state = || {
        (
            webhook.api.get(&records)["items"].take(),
            webhook.live(WEBHOOK),
        )
    };
    let before = state();
    roll_back(&webhook, &["--dry-run"]).succeeds();
    roll_back(&webhook, &["7"]).fails_with("7");
    roll_back(&webhook, &["--dryrun"]).fails_with("unknown flag");
    roll_back(&webhook, &["--post-renderer-args=--offline"]).fails_with("takes only");
    assert!(state() == before, "something was written");
}

matrix!(the_same_command_finishes_one_that_was_killed: helm3, helm4);
fn the_same_command_finishes_one_that_was_killed(mode: Mode) {
    use std::os::unix::fs::PermissionsExt;

    let webhook = rotated_twice(mode, WEBHOOK);
    let plain = webhook.helm.command("rollback");
    let script = format!(
        "#!/bin/sh\n[ \"$1$2\" = rollback--namespace ] && exec kill -9 $PPID\nexec '{}' \"$@\"\n",
        plain.get_program().display()
    );
    webhook.helm.write("helm", script);
    let killer = webhook.helm.home().join("helm");
    std::fs::set_permissions(&killer, PermissionsExt::from_mode(0o755)).unwrap();
    let mut killed = webhook.helm.beside(&tools::caulk());
    killed
        .env("HELM_BIN", killer)
        .args(plain.get_args())
        .args([&webhook.name, "1"]);
    assert_eq!(run(&mut killed).code, None);
    webhook.assert_works();

    webhook.rotate();
    roll_back(&webhook, &["1"]).succeeds();
    webhook.assert_works();
}
