//! The flags that overrule caulk's own choice of bundle.

use serde_json::json;

use crate::support::certificates::Pair;
use crate::support::helm::Mode;
use crate::upgrade::outside_secrets::with_static_ca;
use crate::upgrade::webhook::{PLACEHOLDER, Webhook};

matrix!(live_ignores_a_new_bundle);
fn live_ignores_a_new_bundle(mode: Mode) {
    let mut webhook = with_static_ca(mode);
    webhook.install().succeeds();
    let (installed, other) = (webhook.bundle(), webhook.new_pair().bundle());

    webhook.set(json!({"caBundle": other}));
    webhook
        .upgrade()
        .through_caulk_with(&["--ca=live"])
        .succeeds();
    assert_eq!(webhook.bundle(), installed);
    webhook.assert_works();
}

matrix!(keep_drops_a_leaked_ca_at_once);
fn keep_drops_a_leaked_ca_at_once(mode: Mode) {
    let mut webhook = Webhook::new(mode, json!({}));
    let (leaked, next) = (webhook.new_pair(), webhook.new_pair());
    webhook.supply(&leaked);
    webhook.install().succeeds();
    webhook.restart();

    webhook.supply(&next);
    webhook
        .upgrade()
        .through_caulk_with(&["--ca=keep"])
        .succeeds();
    webhook.assert_untrusted();
    webhook.restart();
    webhook.assert_works();
}

matrix!(remove_takes_out_even_a_good_bundle);
fn remove_takes_out_even_a_good_bundle(mode: Mode) {
    let webhook = with_static_ca(mode);
    webhook.install().succeeds();

    webhook
        .upgrade()
        .through_caulk_with(&["--ca=remove"])
        .succeeds();
    assert_eq!(webhook.bundle(), None);
}

/// The backend serves a certificate whose CA is nowhere that caulk would look by itself.
fn installed_with_a_placeholder(mode: Mode) -> (Webhook, Pair) {
    let webhook = Webhook::new(mode, json!({"caBundle": PLACEHOLDER}));
    webhook.install().succeeds();
    let pair = webhook.new_pair();
    webhook.backend.serve(&pair);
    (webhook, pair)
}

matrix!(bundle_from_a_file);
fn bundle_from_a_file(mode: Mode) {
    let (webhook, pair) = installed_with_a_placeholder(mode);
    webhook.helm.write("ca.crt", &pair.authority);

    webhook
        .upgrade()
        .through_caulk_with(&["--ca-file=ca.crt"])
        .succeeds();
    webhook.assert_works();
}

matrix!(bundle_from_a_secret);
fn bundle_from_a_secret(mode: Mode) {
    let (webhook, pair) = installed_with_a_placeholder(mode);
    webhook.write_secret("company-ca", &pair);

    let flag = format!("--ca-secret={}/company-ca", webhook.helm.namespace);
    webhook.upgrade().through_caulk_with(&[&flag]).succeeds();
    assert_eq!(
        webhook.bundle(),
        Some(pair.bundle()),
        "only the CA is copied"
    );
    webhook.assert_works();
}
