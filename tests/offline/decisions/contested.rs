//! `failurePolicy`, a rotator's Secret keys, and lists that another manager has a say in.

use serde_json::{Value, json};

use crate::decisions::release::Release;
use crate::fixtures::objects::{
    BUNDLE, Objects, WEBHOOK, empty_secret, injected, new_pair, self_patching, serving,
};
use crate::support::certificates::{Pair, base64};

const POLICY: &str = "ValidatingWebhookConfiguration/webhooks/0/failurePolicy";
const RULES: &str = "ValidatingWebhookConfiguration/webhooks/0/rules";
const CERTIFICATE: &str = "Secret/data/tls.crt";
const KEY: &str = "Secret/data/tls.key";

fn with_policy(policy: &str) -> Objects {
    injected().set(POLICY, policy)
}

fn rules_for(resource: &str) -> Value {
    injected().catching(resource).get(RULES)
}

fn with_rotator() -> Objects {
    self_patching().with(empty_secret()).mounting("hook-tls")
}

/// A release whose rotator has put `pair` into the Secret and the bundle.
pub fn rotated_to(installed: &Objects, pair: &Pair) -> Release {
    Release::of(installed)
        .written("rotator", CERTIFICATE, base64(&pair.certificate))
        .written("rotator", KEY, base64(&pair.key))
        .written("rotator", BUNDLE, pair.bundle())
}

#[test]
fn a_raised_policy_stays_while_the_chart_stands_still() {
    let chart = with_policy("Ignore");
    let mut release = Release::of(&chart).written("controller", POLICY, "Fail");
    for _ in 0..2 {
        assert_eq!(release.upgrade(&chart).output.get(POLICY), "Fail");
    }
}

#[test]
fn a_raised_policy_is_left_to_its_owner_under_server_side_apply() {
    let chart = with_policy("Ignore");
    let release = Release::of(&chart).written("controller", POLICY, "Fail");
    let render = release.server_side().render(&chart);
    assert_eq!(render.output.get(POLICY), Value::Null);
}

#[test]
fn a_chart_that_lowers_its_policy_means_it() {
    let release = Release::of(&with_policy("Fail")).written("controller", POLICY, "Fail");
    let chart = with_policy("Ignore");
    assert_eq!(release.render(&chart).output, chart);
}

#[test]
fn a_lowered_policy_never_stays() {
    let chart = with_policy("Fail");
    let release = Release::of(&chart).written("controller", POLICY, "Ignore");
    assert_eq!(release.render(&chart).output, chart);
}

#[test]
fn a_controllers_rules_stay_until_the_chart_changes_its_own() {
    let mut release = Release::of(&injected()).written("controller", RULES, rules_for("pods"));
    for _ in 0..2 {
        let render = release.upgrade(&injected());
        assert_eq!(render.output.get(RULES), rules_for("pods"));
    }
    let changed = injected().catching("services");
    let render = release.upgrade(&changed);
    assert_eq!(render.output.get(WEBHOOK), changed.get(WEBHOOK));
}

#[test]
fn rules_edited_by_hand_are_undone() {
    let release = Release::of(&injected()).written("kubectl-edit", RULES, rules_for("pods"));
    assert_eq!(release.render(&injected()).output, injected());
}

#[test]
fn co_owned_rules_gain_the_servers_defaults_only_where_they_would_conflict() {
    let mut defaulted = injected().get(RULES);
    defaulted[0]["scope"] = json!("*");
    let release = Release::of(&injected()).written("injector", RULES, defaulted.clone());
    assert_eq!(release.render(&injected()).output, injected());

    let render = release.server_side().render(&injected());
    assert_eq!(render.output.get(RULES), defaulted);
    assert_eq!(render.errors, [""; 0]);
}

#[test]
fn a_rotators_keys_are_copied_or_left_to_it() {
    let (chart, pair) = (with_rotator(), new_pair());
    let release = rotated_to(&chart, &pair);
    assert_eq!(release.render(&chart).output.get(KEY), base64(&pair.key));
    let render = release.server_side().render(&chart);
    assert_eq!(render.output.get(KEY), Value::Null);
}

#[test]
fn keys_that_the_chart_lacks_are_copied_only_under_force() {
    let (chart, pair) = (with_rotator().unset("Secret/data"), new_pair());
    let release = rotated_to(&chart, &pair);
    assert_eq!(release.render(&chart).output, chart);
    let render = release.replacing().render(&chart);
    assert_eq!(render.output.get(KEY), base64(&pair.key));
}

#[test]
fn a_key_that_holds_no_certificate_is_not_a_rotators() {
    let token = "Secret/data/token";
    let chart = with_rotator().set(token, "");
    let release = rotated_to(&chart, &new_pair()).written("rotator", token, base64("live"));
    assert_eq!(release.render(&chart).output.get(token), "");
}

#[test]
fn a_shipped_pair_that_was_replaced_yields_until_the_chart_ships_another() {
    let (chart, rotated, next) = (serving(&new_pair()), new_pair(), new_pair());
    let mut release = rotated_to(&chart, &rotated);
    for _ in 0..2 {
        let output = release.upgrade(&chart).output;
        assert_eq!(output.get(KEY), base64(&rotated.key));
        assert_eq!(output.get("Deployment"), chart.get("Deployment"));
    }
    let render = release.upgrade(&serving(&next));
    assert_eq!(render.output.get(KEY), base64(&next.key));
}
