//! `caulk upgrade` prepares upgrades that no manifest can get past server-side apply.

use serde_json::{Value, json};

use crate::support::command::{Outcome, run};
use crate::support::helm::Mode;
use crate::support::tools;
use crate::upgrade::release::Release;
use crate::upgrade::webhook::{CRD, WEBHOOK, Webhook};

fn prepared(release: &Release) -> Outcome {
    release.upgrade().wrapped().succeeds()
}

/// A controller has written the bundle and left, and the chart now brings a pair of its own.
fn with_departed_writer(mode: Mode) -> Webhook {
    let mut webhook = Webhook::with_literal_ca(mode);
    webhook.install().succeeds();
    webhook.rotate();
    webhook.set(json!({"patcher": "", "mountSecret": true}));
    webhook.supply(&webhook.new_pair());
    webhook
}

matrix!(bundle_that_a_departed_writer_owns: helm4);
fn bundle_that_a_departed_writer_owns(mode: Mode) {
    let webhook = with_departed_writer(mode);
    let said = prepared(&webhook).stderr;
    assert!(said.contains("caBundle from controller"), "{said}");
    webhook.assert_works_before_and_after_restart();
    assert!(!prepared(&webhook).stderr.contains("from controller"));
    webhook.assert_works();
}

matrix!(plain_helm_cannot_remove_the_ca_of_a_departed_writer: helm4);
fn plain_helm_cannot_remove_the_ca_of_a_departed_writer(mode: Mode) {
    for kind in [WEBHOOK, CRD] {
        let mut webhook = Webhook::new(mode, json!({"kind": kind}));
        webhook.install().succeeds();
        webhook.rotate();
        webhook.set(json!({"patcher": "", "mountSecret": true}));
        webhook.supply(&webhook.new_pair());
        prepared(&webhook);
        webhook.upgrade().fails_with("conflict with \"caulk\"");
        webhook.assert_works();
        run(webhook.helm.command("rollback").args([&webhook.name, "1"])).succeeds();
        webhook.assert_works();
    }
}

matrix!(a_dry_run_writes_nothing: helm4);
fn a_dry_run_writes_nothing(mode: Mode) {
    let webhook = with_departed_writer(mode);
    let before = webhook.live(WEBHOOK);
    let dry_run = webhook.upgrade().wrapped().flags(&[
        "--prepare",
        "--dry-run=server",
        "--post-renderer-args=--live",
    ]);
    let said = dry_run.succeeds().stderr;
    assert!(said.contains("the real run will prepare"), "{said}");
    assert_eq!(webhook.live(WEBHOOK), before);
}

matrix!(an_object_of_another_release_is_left_alone: helm4);
fn an_object_of_another_release_is_left_alone(mode: Mode) {
    let webhook = with_departed_writer(mode);
    let theirs = json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "other"}}});
    webhook.api.merge("helm", &webhook.trust_point(), &theirs);
    let before = webhook.live(WEBHOOK);
    webhook
        .upgrade()
        .wrapped()
        .flags(&["--prepare"])
        .fails_with("conflict");
    assert_eq!(webhook.live(WEBHOOK), before);
}

matrix!(a_writer_at_work_keeps_its_field: helm3, helm4);
fn a_writer_at_work_keeps_its_field(mode: Mode) {
    let webhook = Webhook::with_literal_ca(mode);
    webhook.install().succeeds();
    webhook.rotate();
    assert!(!prepared(&webhook).stderr.contains("take "));
    webhook.assert_works();
    assert!(
        !webhook.stored("manifest", 2).contains("caBundle:"),
        "a copy stayed in the record"
    );
}

matrix!(defaulted_rolling_update: helm4, helm4_force_conflicts);
fn defaulted_rolling_update(mode: Mode) {
    for (kind, field, strategy) in [
        ("StatefulSet", "updateStrategy", "OnDelete"),
        ("Deployment", "strategy", "Recreate"),
    ] {
        let mut release = Release::new(mode, "workload", json!({"kind": kind}));
        release.install().succeeds();
        release.set(json!({"spec": {field: {"type": strategy}}}));
        release
            .upgrade()
            .through_caulk()
            .fails_with("rollingUpdate");
        prepared(&release);
        assert_eq!(release.live(kind)["spec"][field], json!({"type": strategy}));

        release.set(json!({"spec": {field: {"type": "RollingUpdate"}}}));
        release.upgrade().succeeds();
    }
}

/// What cert-manager's injector does: it applies the bundle, and so co-owns what holds it.
fn inject(webhook: &Webhook, api_version: &str, kind: &str, mut fields: Value) {
    let name = &webhook.api.get(&webhook.trust_point())["metadata"]["name"];
    fields["apiVersion"] = api_version.into();
    fields["kind"] = kind.into();
    fields["metadata"] = json!({"name": name});
    webhook.api.apply("cert-manager-cainjector", &fields);
}

matrix!(webhook_that_an_injector_co_owns: helm4);
fn webhook_that_an_injector_co_owns(mode: Mode) {
    let mut webhook = Webhook::new(mode, json!({}));
    webhook.install().succeeds();
    let client = json!({"caBundle": webhook.new_pair().bundle()});
    let entry = json!({"name": "check.caulk.test", "clientConfig": client});
    inject(
        &webhook,
        "admissionregistration.k8s.io/v1",
        WEBHOOK,
        json!({"webhooks": [entry]}),
    );

    webhook.set(json!({"webhookName": "renamed.caulk.test"}));
    webhook
        .upgrade()
        .through_caulk()
        .fails_with("sideEffects: Required value");
    prepared(&webhook);
    let webhooks = &webhook.live(WEBHOOK)["webhooks"];
    assert_eq!(
        (&webhooks[0]["name"], &webhooks[1]),
        (&json!("renamed.caulk.test"), &Value::Null)
    );
}

matrix!(conversion_that_an_injector_co_owns: helm4);
fn conversion_that_an_injector_co_owns(mode: Mode) {
    let mut webhook = Webhook::new(mode, json!({"kind": CRD}));
    webhook.install().succeeds();
    let conversion =
        json!({"webhook": {"clientConfig": {"caBundle": webhook.new_pair().bundle()}}});
    inject(
        &webhook,
        "apiextensions.k8s.io/v1",
        CRD,
        json!({"spec": {"conversion": conversion}}),
    );

    webhook.set(json!({"converts": false}));
    webhook
        .upgrade()
        .through_caulk()
        .fails_with("spec.conversion");
    prepared(&webhook);
    let live = webhook.api.get(&webhook.trust_point());
    assert_eq!(live["spec"]["conversion"], json!({"strategy": "None"}));
}

matrix!(hook_that_the_upgrade_adds_on_a_regenerated_ca: helm3);
fn hook_that_the_upgrade_adds_on_a_regenerated_ca(mode: Mode) {
    let mut webhook = Webhook::of_chart(mode, "genca", json!({}));
    webhook.install().succeeds();
    webhook.restart();

    webhook.set(json!({"clientSecret": true, "clientSecretHook": "pre-upgrade"}));
    prepared(&webhook);
    let client = webhook.api.get(&webhook.path("Secret", "-client"));
    assert_eq!(client["data"]["ca.crt"], webhook.secret()["data"]["ca.crt"]);
    webhook.assert_works_before_and_after_restart();
}

matrix!(verify_stays_helms_for_a_packaged_chart: helm3);
fn verify_stays_helms_for_a_packaged_chart(mode: Mode) {
    let release = Release::new(mode, "workload", json!({}));
    let chart = tools::testdata("charts").join("workload");
    run(release
        .helm
        .command("package")
        .arg(chart)
        .arg("--version=1.0.0"))
    .succeeds();
    let archive = release.helm.home().join("workload-1.0.0.tgz");
    let install = release
        .helm
        .deploy("install", &release.name, &archive, &json!({}));
    install
        .wrapped()
        .flags(&["--verify"])
        .fails_with("provenance");
}

matrix!(a_webhook_comes_back_when_the_upgrade_that_drops_it_fails: helm4);
fn a_webhook_comes_back_when_the_upgrade_that_drops_it_fails(mode: Mode) {
    let mut webhook = Webhook::new(mode, json!({}));
    webhook.install().succeeds();
    let pair = webhook.new_pair();
    webhook.backend.serve(&pair);
    let entry = json!({"name": "check.caulk.test", "clientConfig": {"caBundle": pair.bundle()}});
    inject(
        &webhook,
        "admissionregistration.k8s.io/v1",
        WEBHOOK,
        json!({"webhooks": [entry]}),
    );
    let before = webhook.live(WEBHOOK);

    webhook
        .set(json!({"webhookName": "renamed.caulk.test", "fail": true, "failAt": "pre-upgrade"}));
    let outcome = webhook
        .upgrade()
        .wrapped()
        .flags(&["--accept=refused-upgrade"])
        .fails_with("pre-upgrade hooks failed");

    assert!(
        outcome
            .stderr
            .contains("remove the webhook check.caulk.test")
    );
    assert_eq!(webhook.live(WEBHOOK)["webhooks"], before["webhooks"]);
    webhook.assert_works();

    webhook.set(json!({"fail": false}));
    prepared(&webhook);
    webhook.assert_works();
}

matrix!(the_bare_post_renderer_sees_a_new_hook_too: helm3);
fn the_bare_post_renderer_sees_a_new_hook_too(mode: Mode) {
    let mut webhook = Webhook::of_chart(mode, "genca", json!({}));
    webhook.install().succeeds();
    webhook.set(json!({"clientSecret": true, "clientSecretHook": "pre-upgrade"}));
    webhook.upgrade().through_caulk().succeeds();
    let client = webhook.api.get(&webhook.path("Secret", "-client"));
    assert_eq!(client["data"]["ca.crt"], webhook.secret()["data"]["ca.crt"]);
}
