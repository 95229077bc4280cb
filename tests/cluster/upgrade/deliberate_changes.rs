//! Certificates that the user supplies or changes on purpose, which caulk must not stand in the way
//! of.

use serde_json::json;

use crate::support::certificates::base64;
use crate::support::helm::Mode;
use crate::upgrade::outside_secrets::with_static_ca;
use crate::upgrade::webhook::Webhook;

fn with_supplied_pair(mode: Mode) -> Webhook {
    let mut webhook = Webhook::new(mode, json!({}));
    let pair = webhook.new_pair();
    webhook.supply(&pair);
    webhook
}

fn assert_new_pair_is_deployed(webhook: &mut Webhook) {
    let next = webhook.new_pair();
    webhook.supply(&next);
    webhook.upgrade().through_caulk().succeeds();
    assert_eq!(webhook.mounted_pair(), next);
    webhook.assert_works_before_and_after_restart();
}

/// With the Secret outside the release, only the field's managers say whether the bundle has a
/// writer.
fn assert_new_static_ca_is_deployed(webhook: &mut Webhook) {
    let next = webhook.new_pair();
    webhook.set(json!({"caBundle": next.bundle()}));
    webhook.upgrade().through_caulk().succeeds();
    webhook.deliver(&next);
    webhook.restart();
    webhook.assert_works();
}

matrix!(certificate_changed_through_values);
fn certificate_changed_through_values(mode: Mode) {
    let mut webhook = with_supplied_pair(mode);
    webhook.install().succeeds();
    webhook.restart();
    assert_new_pair_is_deployed(&mut webhook);
    webhook.assert_old_ca_retires(&[]);
}

matrix!(rendered_bundle_with_the_wrong_key);
fn rendered_bundle_with_the_wrong_key(mode: Mode) {
    let mut webhook = with_supplied_pair(mode);
    let namesake = webhook.new_pair().bundle();
    webhook.set(json!({"caBundle": namesake}));
    webhook.install().succeeds();
    webhook.restart();
    webhook.assert_untrusted();

    webhook.upgrade().through_caulk().succeeds();
    webhook.assert_works_before_and_after_restart();
}

matrix!(injection_annotation_without_an_injector);
fn injection_annotation_without_an_injector(mode: Mode) {
    let mut webhook = with_supplied_pair(mode);
    webhook.set(json!({"annotations": {"cert-manager.io/inject-ca-from": "certificates/serving"}}));
    webhook.install().succeeds();
    webhook.restart();

    webhook.upgrade().through_caulk().succeeds();
    webhook.assert_works();
}

// In the next three, another manager owns a value that has to change. Without `--force-conflicts`,
// server-side apply refuses that, with or without caulk.

matrix!(from_cert_manager_to_an_own_certificate:
    helm3, helm3_force, helm3_then_4, helm4_force_conflicts);
fn from_cert_manager_to_an_own_certificate(mode: Mode) {
    let mut webhook = Webhook::new(
        mode,
        json!({"annotations": {"cert-manager.io/inject-ca-from": "certificates/serving"}}),
    );
    webhook.install().succeeds();
    let issued = webhook.new_pair();
    webhook.deliver(&issued);
    webhook.restart();
    webhook.set_bundle("cert-manager-cainjector", &issued.bundle());

    let own = webhook.new_pair();
    webhook.set(json!({"annotations": null, "secretSuffix": "own"}));
    webhook.supply(&own);
    webhook.upgrade().through_caulk().succeeds();
    assert_eq!(webhook.mounted_pair(), own);
    webhook.restart();
    webhook.assert_works();
}

matrix!(ca_changed_after_kubectl_edit: helm3, helm3_force, helm3_then_4, helm4_force_conflicts);
fn ca_changed_after_kubectl_edit(mode: Mode) {
    let mut webhook = with_static_ca(mode);
    webhook.install().succeeds();
    webhook.set_bundle(
        "kubectl-edit",
        &base64(webhook.mounted_pair().authority + &webhook.new_pair().authority),
    );

    assert_new_static_ca_is_deployed(&mut webhook);
}

matrix!(ca_changed_after_an_install_by_terraform:
    helm3, helm3_force, helm3_then_4, helm4_force_conflicts);
fn ca_changed_after_an_install_by_terraform(mode: Mode) {
    let mut webhook = with_static_ca(mode);
    webhook.install().succeeds();
    // Terraform embeds Helm, so only the manager's name tells its install apart.
    let manager = "terraform-provider-helm_v2.17.0_x5";
    let renamed = webhook.api.set(
        manager,
        &webhook.trust_point(),
        "/metadata/managedFields/0/manager",
        manager,
    );
    assert_eq!(renamed["metadata"]["managedFields"][0]["manager"], manager);

    assert_new_static_ca_is_deployed(&mut webhook);
}
