//! `caulk upgrade` stores no live value, so that Helm's own rollback and plain Helm stay safe.

use std::fs;

use serde_json::json;

use crate::support::command::run;
use crate::support::helm::Mode;
use crate::support::tools;
use crate::upgrade::webhook::{API_SERVICE, CRD, PLACEHOLDER, WEBHOOK, Webhook};

/// Installed by plain Helm with `bundle`, which a controller has since replaced.
fn injected(mode: Mode, kind: &str, bundle: &str) -> Webhook {
    let mut webhook = Webhook::with_literal_ca(mode);
    webhook.set(json!({"kind": kind, "caBundle": bundle}));
    webhook.install().succeeds();
    webhook.rotate();
    webhook
}

#[track_caller]
fn assert_not_stored(webhook: &Webhook, revision: u32) {
    let manifest = webhook.stored("manifest", revision);
    assert!(!manifest.contains(&webhook.bundle().unwrap()), "{manifest}");
}

matrix!(a_first_upgrade_that_helm_rolls_back: helm3, helm3_then_4, helm4);
fn a_first_upgrade_that_helm_rolls_back(mode: Mode) {
    for kind in [WEBHOOK, CRD] {
        let mut webhook = injected(mode, kind, "");
        webhook.set(json!({"fail": true}));
        let upgrade = webhook.upgrade().wrapped().flags(mode.atomic_flags());
        upgrade
            .flags(&["--accept=refused-upgrade"])
            .fails_with("has been rolled back");
        webhook.assert_works();
        (1..=3).for_each(|revision| assert_not_stored(&webhook, revision));
    }
}

matrix!(plain_helm_after_the_chart_has_dropped_the_field: helm3, helm4);
fn plain_helm_after_the_chart_has_dropped_the_field(mode: Mode) {
    let mut webhook = injected(mode, WEBHOOK, PLACEHOLDER);
    webhook.set(json!({"caBundle": null}));
    webhook.upgrade().wrapped().succeeds();
    webhook.assert_works();
    assert_not_stored(&webhook, 2);

    webhook.rotate();
    webhook.upgrade().succeeds();
    webhook.roll_back_to(2);
    webhook.assert_works();
}

matrix!(the_charts_own_ca_stays_until_its_new_writer_comes: helm3, helm4);
fn the_charts_own_ca_stays_until_its_new_writer_comes(mode: Mode) {
    let mut webhook = Webhook::new(mode, json!({}));
    webhook.supply(&webhook.new_pair());
    webhook.install().succeeds();
    webhook.restart();

    webhook.set(
        json!({"caBundle": null, "secretData": null, "mountSecret": false, "patcher": "backend"}),
    );
    webhook.upgrade().wrapped().succeeds();
    webhook.assert_works();
    assert_not_stored(&webhook, 2);

    webhook.upgrade().succeeds();
    webhook.assert_works();
    webhook.rotate();
    webhook.roll_back_to(2);
    webhook.assert_works();
}

matrix!(a_renamed_webhook_inherits_the_bundle_without_storing_it: helm3, helm4);
fn a_renamed_webhook_inherits_the_bundle_without_storing_it(mode: Mode) {
    let mut webhook = injected(mode, WEBHOOK, "");
    webhook.set(json!({"webhookName": "renamed.caulk.test"}));
    webhook.upgrade().wrapped().succeeds();
    webhook.assert_works();
    assert_not_stored(&webhook, 2);
}

matrix!(an_api_service_survives_plain_upgrades_as_it_would_without_caulk: helm3);
fn an_api_service_survives_plain_upgrades_as_it_would_without_caulk(mode: Mode) {
    let mut webhook = Webhook::with_literal_ca(mode);
    webhook.set(json!({"kind": API_SERVICE, "caBundle": PLACEHOLDER}));
    webhook.install().wrapped().succeeds();
    webhook.rotate();
    webhook.upgrade().succeeds();
    webhook.assert_works();

    webhook.upgrade().wrapped().succeeds();
    let mut disown = webhook.helm.beside(&tools::caulk());
    run(disown.args([
        "disown",
        &webhook.name,
        "--yes",
        "-n",
        &webhook.helm.namespace,
    ]))
    .succeeds();
    webhook.upgrade().succeeds();
    webhook.assert_works();
}

matrix!(rights_alone_remove_no_certificate: helm3, helm4);
fn rights_alone_remove_no_certificate(mode: Mode) {
    let mut webhook = Webhook::with_literal_ca(mode);
    let baked_in = webhook.new_pair();
    webhook.backend.serve(&baked_in);
    webhook.set(json!({"caBundle": baked_in.bundle()}));
    webhook.install().through_caulk().succeeds();
    webhook.assert_works();
    webhook.upgrade().wrapped().succeeds();
    webhook.assert_works();
}

matrix!(a_disown_during_an_upgrade_costs_no_bundle: helm3);
fn a_disown_during_an_upgrade_costs_no_bundle(mode: Mode) {
    let webhook = injected(mode, WEBHOOK, PLACEHOLDER);
    // Helm has read its record by the time that it runs this.
    let (caulk, name, namespace) = (tools::caulk(), &webhook.name, &webhook.helm.namespace);
    let script = format!(
        "#!/bin/sh\n{caulk:?} disown {name} -n {namespace} --yes >&2 </dev/null\nexec {caulk:?}\n"
    );
    webhook.helm.write("draft", script);
    run(webhook
        .helm
        .beside("install".as_ref())
        .args(["draft", "late"]))
    .succeeds();

    webhook
        .upgrade()
        .flags(&["--post-renderer=./late"])
        .succeeds();

    webhook.assert_works();
    let backups = fs::read_dir(webhook.helm.home().join(".local/state/caulk"));
    assert_eq!(backups.unwrap().count(), 1, "the backup is elsewhere");
}
