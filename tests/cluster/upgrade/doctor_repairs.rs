//! Upgrades after `doctor --fix` has written a bundle.

use serde_json::json;

use crate::support::command::run;
use crate::support::helm::Mode;
use crate::support::tools;
use crate::upgrade::outside_secrets::with_static_ca;
use crate::upgrade::webhook::{WEBHOOK, Webhook};

/// A release whose chart has the wrong CA, and whose live bundle has been repaired.
fn repaired(mode: Mode) -> Webhook {
    let mut webhook = with_static_ca(mode);
    let wrong = webhook.new_pair().bundle();
    webhook.set(json!({"caBundle": wrong}));
    webhook.install().succeeds();
    webhook.assert_untrusted();

    let mut doctor = webhook.helm.beside(&tools::caulk());
    run(doctor.args(["doctor", &webhook.name, "--fix", "--yes", "--probe=none"]));
    webhook.assert_works();
    webhook
}

matrix!(no_owner_is_left_for_plain_helm_to_conflict_with: helm3, helm4);
fn no_owner_is_left_for_plain_helm_to_conflict_with(mode: Mode) {
    let mut webhook = repaired(mode);
    let owners = webhook.live(WEBHOOK)["metadata"]["managedFields"].to_string();
    assert!(!owners.contains(r#""manager":"caulk""#), "{owners}");

    let next = webhook.new_pair();
    webhook.set(json!({"caBundle": next.bundle()}));
    webhook.upgrade().succeeds();
    assert_eq!(webhook.bundle(), Some(next.bundle()));
}

matrix!(the_repair_outlasts_upgrades_through_caulk);
fn the_repair_outlasts_upgrades_through_caulk(mode: Mode) {
    let webhook = repaired(mode);
    for _ in 0..2 {
        webhook.upgrade().through_caulk().succeeds();
        webhook.assert_works();
        webhook.finish_rollout();
    }
}
