//! `caulk disown`, which takes stale bundles out of the revisions that a rollback would apply.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::command::{Outcome, run};
use crate::support::helm::Mode;
use crate::support::{api, tools};
use crate::webhook::Webhook;

fn disown(webhook: &Webhook, flags: &[&str]) -> Outcome {
    let mut caulk = webhook.helm.beside(&tools::caulk());
    run(caulk
        .args([
            "disown",
            &webhook.name,
            "-n",
            &webhook.helm.namespace,
            "--yes",
        ])
        .args(flags))
}

/// Revision 1 holds the chart's literal; revision 2 went through caulk, and may hold a copy of the live bundle.
fn with_history(webhook: Webhook) -> Webhook {
    webhook.install().succeeds();
    webhook.rotate();
    webhook.upgrade().through_caulk().succeeds();
    webhook
}

/// Helm's release records, as the API server stores them.
fn records(webhook: &Webhook, kind: &str) -> Vec<Value> {
    let path = format!(
        "{}?labelSelector=owner%3Dhelm",
        api::collection(kind, &webhook.helm.namespace)
    );
    let records: Vec<Value> =
        serde_json::from_value(webhook.api.get(&path)["items"].take()).unwrap();
    assert!(!records.is_empty(), "no {kind} holds a release record");
    records
}

// A forced rollback replaces the object, which erases a bundle that the revision does not hold.
matrix!(plain_rollback_to_before_caulk: helm3, helm3_then_4, helm4, helm4_force_conflicts);
fn plain_rollback_to_before_caulk(mode: Mode) {
    let webhook = with_history(Webhook::with_literal_ca(mode));
    disown(&webhook, &[]).succeeds();
    webhook.rotate();

    webhook.roll_back_to(1);
    webhook.assert_works();
}

// As above: `--atomic` passes `--force` on to its rollback.
matrix!(failing_atomic_upgrade: helm3, helm3_then_4, helm4, helm4_force_conflicts);
fn failing_atomic_upgrade(mode: Mode) {
    let mut webhook = with_history(Webhook::with_literal_ca(mode));
    disown(&webhook, &[]).succeeds();
    webhook.rotate();

    webhook.fail_atomic_upgrade();
    webhook.assert_works();
}

matrix!(helm_reads_the_same_history_but_for_the_bundle);
fn helm_reads_the_same_history_but_for_the_bundle(mode: Mode) {
    let webhook = with_history(Webhook::with_literal_ca(mode));
    let history = || {
        run(webhook
            .helm
            .command("history")
            .args([&webhook.name, "--output=json"]))
        .succeeds()
        .stdout
    };
    let (history_before, values_before) = (history(), webhook.stored("values", 1));
    let manifest_before = webhook.stored("manifest", 1);

    disown(&webhook, &[]).succeeds();
    assert_eq!(
        (history(), webhook.stored("values", 1)),
        (history_before, values_before)
    );
    let without_bundle: String = manifest_before
        .split_inclusive('\n')
        .filter(|line| !line.contains("caBundle:"))
        .collect();
    assert_ne!(without_bundle, manifest_before);
    assert_eq!(webhook.stored("manifest", 1), without_bundle);
}

matrix!(rollback_to_a_revision_with_its_own_certificate);
fn rollback_to_a_revision_with_its_own_certificate(mode: Mode) {
    let mut webhook = Webhook::new(mode, json!({}));
    let own = webhook.new_pair();
    webhook.supply(&own);
    webhook.install().succeeds();
    let own_manifest = webhook.stored("manifest", 1);
    webhook.set(json!({"secretData": null, "patcher": "backend"}));
    webhook.upgrade().succeeds();
    webhook.rotate();

    disown(&webhook, &[]).succeeds();
    assert!(!webhook.stored("manifest", 2).contains("caBundle"));
    assert_eq!(webhook.stored("manifest", 1), own_manifest);

    // Server-side apply has to be told to take the field back from the controller.
    if mode == Mode::Helm4 {
        webhook.helm.mode = Mode::Helm4ForceConflicts;
    }
    webhook.roll_back_to(1);
    webhook.restart();
    webhook.assert_works();
}

// The rest is about the records, which differ only between the versions of Helm that wrote them.

matrix!(config_map_storage: helm3, helm4);
fn config_map_storage(mode: Mode) {
    let mut webhook = Webhook::with_literal_ca(mode);
    webhook
        .helm
        .environment
        .push(("HELM_DRIVER", "configmap".into()));
    let webhook = with_history(webhook);
    assert_eq!(records(&webhook, "ConfigMap").len(), 2);

    disown(&webhook, &[]).succeeds();
    webhook.rotate();
    webhook.roll_back_to(1);
    webhook.assert_works();
}

matrix!(second_run_changes_nothing: helm3, helm4);
fn second_run_changes_nothing(mode: Mode) {
    let webhook = with_history(Webhook::with_literal_ca(mode));
    let original = records(&webhook, "Secret");
    disown(&webhook, &[]).succeeds();
    let disowned = records(&webhook, "Secret");
    assert_ne!(disowned, original);

    disown(&webhook, &[]).succeeds();
    assert_eq!(records(&webhook, "Secret"), disowned);
}

matrix!(backup_is_private_and_restores_the_records: helm3, helm4);
fn backup_is_private_and_restores_the_records(mode: Mode) {
    let webhook = with_history(Webhook::with_literal_ca(mode));
    let content =
        |record: &Value| json!([record["type"], record["metadata"]["labels"], record["data"]]);
    let contents = || {
        records(&webhook, "Secret")
            .iter()
            .map(content)
            .collect::<Vec<_>>()
    };
    let original = contents();

    let outcome = disown(&webhook, &["--backup", "backup.json"]).succeeds();
    assert!(
        outcome.stdout.contains("kubectl replace -f backup.json"),
        "{}",
        outcome.stdout
    );
    assert_eq!(
        fs::metadata(webhook.helm.home().join("backup.json"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    assert_ne!(contents(), original);

    run(webhook
        .helm
        .beside(&tools::kubectl())
        .args(["replace", "-f", "backup.json"]))
    .succeeds();
    assert_eq!(contents(), original);
}

#[track_caller]
fn assert_refuses(webhook: &Webhook, cause: &str) {
    let original = records(webhook, "Secret");
    assert_eq!(disown(webhook, &[]).fails_with(cause).code, Some(2));
    assert_eq!(records(webhook, "Secret"), original);
}

matrix!(refuses_sql_storage: helm3);
fn refuses_sql_storage(mode: Mode) {
    let mut webhook = with_history(Webhook::with_literal_ca(mode));
    webhook.helm.environment.push(("HELM_DRIVER", "sql".into()));
    assert_refuses(&webhook, "HELM_DRIVER is sql");
}

matrix!(refuses_a_pending_operation: helm3, helm4);
fn refuses_a_pending_operation(mode: Mode) {
    let webhook = with_history(Webhook::with_literal_ca(mode));
    let latest = api::path(
        "Secret",
        &webhook.helm.namespace,
        &format!("sh.helm.release.v1.{}.v2", webhook.name),
    );
    webhook.api.set(
        "helm",
        &latest,
        "/metadata/labels/status",
        "pending-upgrade",
    );
    assert_refuses(&webhook, "pending-upgrade");
}

matrix!(a_rotators_pair_leaves_every_revision: helm3, helm4);
fn a_rotators_pair_leaves_every_revision(mode: Mode) {
    let empty = json!({"tls.crt": "", "tls.key": "", "ca.crt": ""});
    let webhook = Webhook::new(
        mode,
        json!({"patcher": "backend", "caBundle": "", "secretData": empty}),
    );
    // A script writes as kubectl, which is no run-time manager by its name.
    let rotate = || {
        let pair = webhook.new_pair();
        webhook.api.merge(
            "kubectl-patch",
            &webhook.path("Secret", "-tls"),
            &json!({"data": pair.secret_data()}),
        );
        webhook.set_bundle("kubectl-patch", &pair.bundle());
        pair
    };
    webhook.install().succeeds();
    rotate();
    webhook.upgrade().through_caulk().succeeds();
    disown(&webhook, &[]).succeeds();

    let pair = rotate();
    for revision in [2, 1] {
        webhook.roll_back_to(revision);
        assert_eq!(
            (webhook.mounted_pair(), webhook.bundle()),
            (pair.clone(), Some(pair.bundle()))
        );
    }
}
