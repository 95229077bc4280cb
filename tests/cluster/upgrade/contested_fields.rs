//! Fields other than the bundle that both the chart and a controller set.

use serde_json::{Value, json};

use crate::support::helm::Mode;
use crate::upgrade::webhook::{WEBHOOK, Webhook};

/// Installs a chart whose controller keeps the bundle up to date.
fn installed(mode: Mode, mut values: Value) -> Webhook {
    values["patcher"] = "backend".into();
    let webhook = Webhook::new(mode, values);
    webhook.install().succeeds();
    webhook.rotate();
    webhook
}

fn set_field(webhook: &Webhook, manager: &str, field: &str, value: &Value) {
    webhook.api.set(
        manager,
        &webhook.trust_point(),
        &format!("/webhooks/0/{field}"),
        value.clone(),
    );
}

#[track_caller]
fn assert_upgrades_end_with(webhook: &Webhook, field: &str, expected: &Value) {
    for _ in 0..2 {
        webhook.upgrade().through_caulk().succeeds();
        assert_eq!(&webhook.live(WEBHOOK)["webhooks"][0][field], expected);
    }
    webhook.assert_works();
}

matrix!(failure_policy_raised_by_a_controller);
fn failure_policy_raised_by_a_controller(mode: Mode) {
    let webhook = installed(mode, json!({"failurePolicy": "Ignore"}));
    set_field(&webhook, "controller", "failurePolicy", &json!("Fail"));
    assert_upgrades_end_with(&webhook, "failurePolicy", &json!("Fail"));
}

// Without `--force-conflicts`, server-side apply cannot take a field back from its editor.
matrix!(failure_policy_lowered_by_hand: helm3, helm3_force, helm3_then_4, helm4_force_conflicts);
fn failure_policy_lowered_by_hand(mode: Mode) {
    let webhook = installed(mode, json!({"failurePolicy": "Fail"}));
    set_field(&webhook, "kubectl-edit", "failurePolicy", &json!("Ignore"));
    assert_upgrades_end_with(&webhook, "failurePolicy", &json!("Fail"));
}

matrix!(namespace_selector_extended_by_aks);
fn namespace_selector_extended_by_aks(mode: Mode) {
    let webhook = installed(mode, json!({}));
    let mut selector = webhook.live(WEBHOOK)["webhooks"][0]["namespaceSelector"].take();
    selector["matchExpressions"] = json!([
        {"key": "control-plane", "operator": "NotIn", "values": ["true"]},
        {"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]},
    ]);
    set_field(
        &webhook,
        "admissionsenforcer",
        "namespaceSelector",
        &selector,
    );
    assert_upgrades_end_with(&webhook, "namespaceSelector", &selector);
}

fn with_empty_secret(mode: Mode) -> Webhook {
    Webhook::new(
        mode,
        json!({"patcher": "backend", "secretData": {"tls.crt": "", "tls.key": "", "ca.crt": ""}}),
    )
}

fn assert_rotated_secret_survives_upgrades(webhook: &Webhook) {
    for _ in 0..2 {
        let pair = webhook.rotate();
        webhook.api.merge(
            "controller",
            &webhook.path("Secret", "-tls"),
            &json!({"data": pair.secret_data()}),
        );
        webhook.upgrade().through_caulk().succeeds();
        assert_eq!(webhook.mounted_pair(), pair);
        webhook.assert_works();
    }
}

matrix!(empty_keys_in_a_rotators_secret);
fn empty_keys_in_a_rotators_secret(mode: Mode) {
    let webhook = with_empty_secret(mode);
    webhook.install().succeeds();
    assert_rotated_secret_survives_upgrades(&webhook);
}

// The API server rejects a TLS Secret that lacks its keys, so they have to stay until they are
// filled.
matrix!(tls_secret_with_empty_keys_installs);
fn tls_secret_with_empty_keys_installs(mode: Mode) {
    let webhook = with_empty_secret(mode);
    webhook.install().through_caulk().succeeds();
    webhook.upgrade().through_caulk().succeeds();
    assert_eq!(webhook.secret()["data"]["tls.key"], "");
    assert_rotated_secret_survives_upgrades(&webhook);
}

// As a hook Job does, which Helm 3 hides.
matrix!(empty_keys_filled_with_kubectl);
fn empty_keys_filled_with_kubectl(mode: Mode) {
    let webhook = Webhook::new(
        mode,
        json!({"secretData": {"tls.crt": "", "tls.key": "", "ca.crt": ""}}),
    );
    webhook.install().succeeds();
    let pair = webhook.new_pair();
    webhook.api.merge(
        "kubectl-patch",
        &webhook.path("Secret", "-tls"),
        &json!({"data": pair.secret_data()}),
    );
    webhook.set_bundle("kubectl-patch", &pair.bundle());
    webhook.upgrade().through_caulk().succeeds();
    webhook.restart();
    webhook.assert_works();
}
