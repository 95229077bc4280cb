//! `caulk disown`, which takes stale bundles out of the revisions that a rollback would apply.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::command::{Outcome, run};
use crate::support::helm::Mode;
use crate::support::{api, tools};
use crate::upgrade::webhook::Webhook;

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

/// Revision 1 holds the chart's literal; revision 2 went through caulk, and may hold a copy of the
/// live bundle.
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
    assert_finishes_from_any_point(&webhook);

    let pair = rotate();
    for revision in [2, 1] {
        webhook.roll_back_to(revision);
        assert_eq!(
            (webhook.mounted_pair(), webhook.bundle()),
            (pair.clone(), Some(pair.bundle()))
        );
    }
}

fn disown_with(webhook: &Webhook, arguments: &[&str]) -> Outcome {
    let mut caulk = webhook.helm.beside(&tools::caulk());
    run(caulk.arg("disown").args(arguments))
}

fn data_of(records: &[Value]) -> Vec<&Value> {
    records.iter().map(|record| &record["data"]).collect()
}

/// Puts back a record's data, as if disown had not reached it.
fn restore(webhook: &Webhook, record: &Value) {
    let name = record["metadata"]["name"].as_str().unwrap();
    let path = api::path("Secret", &webhook.helm.namespace, name);
    webhook
        .api
        .set("helm", &path, "/data", record["data"].clone());
    webhook
        .api
        .set("helm", &path, "/metadata/annotations", json!({}));
}

/// Stores a copy of a record, as it comes from a list, with changed metadata.
fn copy(webhook: &Webhook, record: &Value, namespace: &str, release: &str, status: &str) {
    let mut labels = record["metadata"]["labels"].clone();
    (labels["name"], labels["status"]) = (release.into(), status.into());
    let revision = labels["version"].as_str().unwrap();
    let name = format!("sh.helm.release.v1.{release}.v{revision}");
    webhook.api.create(&json!({
        "kind": "Secret",
        "metadata": {"namespace": namespace, "name": name, "labels": labels},
        "type": record["type"],
        "data": record["data"],
    }));
}

matrix!(a_dry_run_says_what_it_would_do: helm3);
fn a_dry_run_says_what_it_would_do(mode: Mode) {
    let webhook = with_history(Webhook::with_literal_ca(mode));
    let original = records(&webhook, "Secret");

    let outcome = disown(&webhook, &["--dry-run", "--backup=backup.json"]).succeeds();

    assert!(outcome.stdout.contains("Revision 1 (superseded)"));
    assert!(outcome.stdout.contains("caBundle"));
    assert_eq!(records(&webhook, "Secret"), original);
    assert!(!webhook.helm.home().join("backup.json").exists());
}

matrix!(the_same_command_finishes_an_interrupted_run: helm3, helm4);
fn the_same_command_finishes_an_interrupted_run(mode: Mode) {
    let webhook = Webhook::with_literal_ca(mode);
    webhook.install().succeeds();
    webhook.upgrade().succeeds();
    webhook.rotate();
    webhook.upgrade().through_caulk().succeeds();
    assert_finishes_from_any_point(&webhook);
}

#[track_caller]
fn assert_finishes_from_any_point(webhook: &Webhook) {
    let original = records(webhook, "Secret");
    disown(webhook, &["--backup=backup.json"]).succeeds();
    let finished = records(webhook, "Secret");
    let path = webhook.helm.home().join("backup.json");
    let backup = fs::read(&path).unwrap();

    // The newest is written first, so the oldest are left.
    for left in 1..=original.len() {
        for record in &original[..left] {
            restore(webhook, record);
        }
        disown(webhook, &["--backup=backup.json"]).succeeds();
        assert_eq!(data_of(&records(webhook, "Secret")), data_of(&finished));
    }
    assert_eq!(fs::read(&path).unwrap(), backup);
}

matrix!(another_file_is_never_taken_for_the_backup: helm3);
fn another_file_is_never_taken_for_the_backup(mode: Mode) {
    let webhook = with_history(Webhook::with_literal_ca(mode));
    let original = records(&webhook, "Secret");
    webhook.helm.write("other.json", r#"{"items": []}"#);

    disown(&webhook, &["--backup=other.json"]).fails_with("nothing was changed");

    assert_eq!(records(&webhook, "Secret"), original);
}

matrix!(a_record_that_changed_meanwhile_is_left: helm3);
fn a_record_that_changed_meanwhile_is_left(mode: Mode) {
    let webhook = with_history(Webhook::with_literal_ca(mode));
    let (namespace, original) = (&webhook.helm.namespace, records(&webhook, "Secret"));
    let mut caulk = webhook.helm.beside(&tools::caulk());
    caulk.args(["disown", &webhook.name, "-n", namespace]);
    caulk.stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut caulk = caulk.stdout(Stdio::piped()).spawn().unwrap();
    let mut question = BufReader::new(caulk.stderr.as_mut().unwrap());
    question.skip_until(b'?').unwrap();

    let first = format!("sh.helm.release.v1.{}.v1", webhook.name);
    let first = api::path("Secret", namespace, &first);
    webhook
        .api
        .set("helm", &first, "/metadata/labels/seen", "yes");
    writeln!(caulk.stdin.take().unwrap(), "y").unwrap();

    let output = caulk.wait_with_output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("it has changed since it was read"));
    assert_eq!(records(&webhook, "Secret")[0]["data"], original[0]["data"]);
}

matrix!(all_goes_on_past_a_release_that_is_busy: helm3);
fn all_goes_on_past_a_release_that_is_busy(mode: Mode) {
    let webhook = with_history(Webhook::with_literal_ca(mode));
    let (namespace, original) = (&webhook.helm.namespace, records(&webhook, "Secret"));
    copy(&webhook, &original[0], namespace, "busy", "pending-install");

    let outcome = disown_with(&webhook, &["--all", "-n", namespace, "--yes"]);

    assert_eq!(outcome.fails_with("could not disown busy").code, Some(2));
    assert_eq!(records(&webhook, "Secret")[0]["data"], original[0]["data"]);
    webhook.rotate();
    webhook.roll_back_to(1);
    webhook.assert_works();
}

matrix!(records_in_another_namespace_are_rewritten_alike: helm3, helm4);
fn records_in_another_namespace_are_rewritten_alike(mode: Mode) {
    let webhook = with_history(Webhook::with_literal_ca(mode));
    let (namespace, name) = (&webhook.helm.namespace, &webhook.name);
    let original = records(&webhook, "Secret");
    disown(&webhook, &[]).succeeds();
    let expected = records(&webhook, "Secret");
    let storage = format!("{namespace}-storage");
    webhook.api.create_namespace(&storage);
    for record in &original {
        let status = record["metadata"]["labels"]["status"].as_str().unwrap();
        copy(&webhook, record, &storage, name, status);
        let stored_as = record["metadata"]["name"].as_str().unwrap();
        webhook
            .api
            .delete(&api::path("Secret", namespace, stored_as))
            .unwrap();
    }
    let stored = || {
        let mut list = webhook.api.get(&api::collection("Secret", &storage));
        serde_json::from_value::<Vec<Value>>(list["items"].take()).unwrap()
    };
    let flag = format!("--storage-namespace={storage}");

    disown_with(&webhook, &[name, &flag, "-y", "-n", "other"]).fails_with("not to other");
    disown_with(&webhook, &["--all", &flag, "-y", "-n", "other"]).succeeds();
    assert_eq!(data_of(&stored()), data_of(&original));

    disown(&webhook, &[&flag]).succeeds();
    assert_eq!(data_of(&stored()), data_of(&expected));
}
