//! A static CA in the chart, whose certificate reaches the backend from outside the release.

use serde_json::{Value, json};

use crate::support::helm::Mode;
use crate::upgrade::webhook::Webhook;

/// The Secret exists and is being served; the chart is not installed yet.
pub fn with_static_ca(mode: Mode) -> Webhook {
    let mut webhook = Webhook::new(mode, json!({}));
    let pair = webhook.new_pair();
    webhook.set(json!({"caBundle": pair.bundle()}));
    webhook.deliver(&pair);
    webhook.restart();
    webhook
}

matrix!(static_ca_kept_then_changed);
fn static_ca_kept_then_changed(mode: Mode) {
    let mut webhook = with_static_ca(mode);
    webhook.install().succeeds();
    webhook.upgrade().through_caulk().succeeds();
    assert_eq!(webhook.bundle(), Some(webhook.mounted_pair().bundle()));
    webhook.assert_works();

    let next = webhook.new_pair();
    webhook.deliver(&next);
    webhook.restart();
    webhook.set(json!({"caBundle": next.bundle()}));
    webhook.upgrade().through_caulk().succeeds();
    webhook.assert_old_ca_retires(&[]);
    assert_eq!(webhook.bundle(), Some(next.bundle()));
}

/// The Secret arrives only after the install, so nothing shows that the CA is the right one.
fn assert_static_ca_outlasts_a_false_sign(mode: Mode, sign: Value) {
    let mut webhook = Webhook::new(mode, sign);
    let pair = webhook.new_pair();
    webhook.set(json!({"caBundle": pair.bundle()}));

    webhook.install().through_caulk().succeeds();
    webhook.deliver(&pair);
    webhook.restart();
    webhook.assert_works();
    webhook.upgrade().through_caulk().succeeds();
    assert_eq!(webhook.bundle(), Some(pair.bundle()));
}

matrix!(static_ca_beside_unused_patch_rights);
fn static_ca_beside_unused_patch_rights(mode: Mode) {
    assert_static_ca_outlasts_a_false_sign(mode, json!({"patcher": "backend"}));
}

matrix!(static_ca_beside_a_dangling_annotation);
fn static_ca_beside_a_dangling_annotation(mode: Mode) {
    let annotations = json!({"cert-manager.io/inject-ca-from": "certificates/absent"});
    assert_static_ca_outlasts_a_false_sign(mode, json!({"annotations": annotations}));
}

matrix!(bundle_rotated_just_before_its_secret);
fn bundle_rotated_just_before_its_secret(mode: Mode) {
    let mut webhook = with_static_ca(mode);
    webhook.install().succeeds();

    let next = webhook.new_pair();
    webhook.set(json!({"caBundle": next.bundle()}));
    webhook.upgrade().through_caulk().succeeds();
    webhook.deliver(&next);
    webhook.assert_works_before_and_after_restart();
}

matrix!(bundle_with_the_right_name_and_the_wrong_key);
fn bundle_with_the_right_name_and_the_wrong_key(mode: Mode) {
    let mut webhook = with_static_ca(mode);
    let namesake = webhook.new_pair().bundle();
    webhook.set(json!({"caBundle": namesake}));
    webhook.install().succeeds();
    webhook.assert_untrusted();

    webhook.upgrade().through_caulk().succeeds();
    webhook.assert_works();
}
