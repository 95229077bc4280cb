//! Bundles that a controller, an injector or a Job writes at run time.

use std::thread;

use serde_json::json;

use crate::support::certificates::{Authority, base64, unbase64};
use crate::support::helm::Mode;
use crate::support::wait::wait_until;
use crate::upgrade::webhook::{API_SERVICE, CRD, PLACEHOLDER, Webhook};

matrix!(control_plain_helm_breaks_a_literal_ca);
fn control_plain_helm_breaks_a_literal_ca(mode: Mode) {
    let webhook = Webhook::with_literal_ca(mode);
    webhook.install().succeeds();
    webhook.rotate();
    webhook.assert_works();

    if mode == Mode::Helm4 {
        webhook
            .upgrade()
            .fails_with(r#"conflict with "controller""#);
    } else {
        webhook.upgrade().succeeds();
        webhook.assert_untrusted();
    }
}

/// Two upgrades, each after a rotation.
fn assert_survives_rotations(webhook: &Webhook) {
    for _ in 0..2 {
        webhook.rotate();
        webhook.upgrade().through_caulk().succeeds();
        webhook.assert_works();
    }
}

matrix!(literal_ca);
fn literal_ca(mode: Mode) {
    let webhook = Webhook::with_literal_ca(mode);
    webhook.install().succeeds();
    assert_survives_rotations(&webhook);
}

matrix!(literal_ca_on_an_api_service);
fn literal_ca_on_an_api_service(mode: Mode) {
    let mut webhook = Webhook::with_literal_ca(mode);
    webhook.set(json!({"kind": API_SERVICE}));
    webhook.install().succeeds();
    assert_survives_rotations(&webhook);
}

matrix!(writer_outside_the_release);
fn writer_outside_the_release(mode: Mode) {
    let webhook = Webhook::new(
        mode,
        json!({"caBundle": Authority::new("hard-coded").bundle()}),
    );
    webhook.install().succeeds();
    assert_survives_rotations(&webhook);
}

// A forced rollback replaces the object with a stored one, and no stored bundle can be the rotated
// one.
matrix!(plain_rollback_after_a_rotation: helm3, helm3_then_4, helm4, helm4_force_conflicts);
fn plain_rollback_after_a_rotation(mode: Mode) {
    let mut webhook = Webhook::with_literal_ca(mode);
    webhook.set(json!({"roleNamesIt": true}));
    webhook.install().through_caulk().succeeds();
    webhook.rotate();
    webhook.upgrade().through_caulk().succeeds();
    webhook.rotate();

    webhook.roll_back_to(1);
    webhook.assert_works();
}

matrix!(chart_drops_the_field);
fn chart_drops_the_field(mode: Mode) {
    let mut webhook = Webhook::with_literal_ca(mode);
    webhook.install().succeeds();

    webhook.set(json!({"caBundle": null}));
    assert_survives_rotations(&webhook);
}

matrix!(empty_bundle_filled_by_an_install_hook);
fn empty_bundle_filled_by_an_install_hook(mode: Mode) {
    let webhook = Webhook::new(mode, json!({"caBundle": "", "patcher": "job"}));
    thread::scope(|scope| {
        scope.spawn(|| play_patch_job(&webhook));
        webhook.install().succeeds();
    });

    for _ in 0..2 {
        webhook.upgrade().through_caulk().succeeds();
        webhook.assert_works();
    }
}

/// Does the hook's work, then reports it complete, since Helm is waiting for it.
fn play_patch_job(webhook: &Webhook) {
    let job = webhook.path("Job", "-patch");
    wait_until("Helm to create the Job", || {
        webhook.api.try_get(&job).is_ok()
    });
    webhook.deliver(&webhook.rotate());

    let now = jiff::Timestamp::now().to_string();
    let conditions =
        ["SuccessCriteriaMet", "Complete"].map(|kind| json!({"type": kind, "status": "True"}));
    let status =
        json!({"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions});
    webhook.api.merge(
        "job-controller",
        &format!("{job}/status"),
        &json!({"status": status}),
    );
}

matrix!(placeholder_on_a_crd_with_an_injector);
fn placeholder_on_a_crd_with_an_injector(mode: Mode) {
    let annotations = json!({"cert-manager.io/inject-ca-from": "certificates/serving"});
    let webhook = Webhook::new(
        mode,
        json!({"kind": CRD, "caBundle": PLACEHOLDER, "annotations": annotations}),
    );
    webhook.install().succeeds();
    let pair = webhook.new_pair();
    webhook.deliver(&pair);
    webhook.restart();
    webhook.set_bundle("cert-manager-cainjector", &pair.bundle());

    webhook.upgrade().through_caulk().succeeds();
    webhook.assert_works();
}

// Only a client-side patch leaves an unchanged APIService alone. Plain Helm fails in the other
// modes.
matrix!(api_service_placeholder_then_a_failing_atomic_upgrade: helm3, helm3_then_4);
fn api_service_placeholder_then_a_failing_atomic_upgrade(mode: Mode) {
    let mut webhook = Webhook::new(
        mode,
        json!({"kind": API_SERVICE, "caBundle": PLACEHOLDER, "patcher": "backend"}),
    );
    webhook.install().succeeds();
    webhook.rotate();

    webhook.fail_atomic_upgrade();
    webhook.assert_works();

    webhook.upgrade().through_caulk().succeeds();
    webhook.rotate();
    webhook.fail_atomic_upgrade();
    webhook.assert_works();
}

// Plain `--force` erases a bundle that the chart does not render.
matrix!(failed_install_then_upgrades_with_and_without_caulk:
    helm3, helm3_then_4, helm4, helm4_force_conflicts);
fn failed_install_then_upgrades_with_and_without_caulk(mode: Mode) {
    let mut webhook = Webhook::new(mode, json!({"patcher": "backend", "fail": true}));
    webhook.install().fails_with("not a valid key");
    webhook.rotate();

    webhook.set(json!({"fail": false}));
    webhook.upgrade().through_caulk().succeeds();
    webhook.assert_works();
    webhook.upgrade().succeeds();
    webhook.assert_works();
}

matrix!(a_bundle_written_under_any_name_joins_the_charts_literal: helm3);
fn a_bundle_written_under_any_name_joins_the_charts_literal(mode: Mode) {
    let literal = Authority::new("literal");
    let webhook = Webhook::new(mode, json!({"caBundle": literal.bundle()}));
    webhook.install().succeeds();
    for manager in [
        "argocd-operator",
        "flux-operator",
        "helmet",
        "kubectl-patch",
    ] {
        let written = Authority::new(manager);
        webhook.set_bundle(manager, &written.bundle());
        webhook.upgrade().through_caulk().succeeds();
        let bundle = unbase64(&webhook.bundle().unwrap());
        assert_eq!(bundle, literal.pem() + &written.pem(), "{manager}");
    }
}

// A shell script drops the last newline of the CA, which the chart's `lookup` then keeps.
matrix!(same_ca_patched_in_with_other_bytes);
fn same_ca_patched_in_with_other_bytes(mode: Mode) {
    let mut webhook = Webhook::new(mode, json!({"caBundle": ""}));
    webhook.install().succeeds();
    let pair = webhook.new_pair();
    webhook.deliver(&pair);
    webhook.restart();
    webhook.set_bundle("kubectl-patch", &base64(pair.authority.trim_end()));

    webhook.set(json!({"caBundle": pair.bundle()}));
    for _ in 0..2 {
        let upgrade = webhook.upgrade().through_caulk_with(&["--fail-on=error"]);
        upgrade.succeeds();
        webhook.assert_works();
    }
}

// Only a client-side patch leaves an unchanged APIService alone.
matrix!(api_service_that_helm_leaves_alone_gets_no_error: helm3, helm3_then_4);
fn api_service_that_helm_leaves_alone_gets_no_error(mode: Mode) {
    for stub in [PLACEHOLDER.to_owned(), Authority::new("literal").bundle()] {
        let values = json!({"kind": API_SERVICE, "caBundle": stub, "patcher": "backend"});
        let webhook = Webhook::new(mode, values);
        webhook.install().succeeds();
        let pair = webhook.rotate();
        webhook.deliver(&pair);

        let upgrade = webhook.upgrade().through_caulk_with(&["--fail-on=error"]);
        upgrade.succeeds();
        assert_eq!(webhook.bundle(), Some(pair.bundle()));
    }
}
