//! What an upgrade does to the calls of a webhook.

use caulk::judge::{Forecast, Verdict};

use crate::fixtures::objects::{
    BUNDLE, Objects, WEBHOOK, injected, new_pair, serving, unrelated_bundle, with_outside_secret,
    without_source,
};
use crate::fixtures::upgrade::Upgrade;

#[track_caller]
fn assert_reason(upgrade: &Upgrade, rendered: &Objects, consequence: &str, cause: &str) {
    let reasons = upgrade.reasons(rendered);
    let start = format!("{consequence} failing-calls: calls to apps/hook:443");
    assert!(
        matches!(&reasons[..], [only] if only.starts_with(&start) && only.ends_with(cause)),
        "{reasons:?}"
    );
}

#[test]
fn a_new_pair_is_an_outage_and_with_a_rollout_a_gap() {
    let (upgrade, next) = (Upgrade::from(serving(&new_pair())), serving(&new_pair()));
    assert_reason(&upgrade, &next, "Outage", "the bundle does not accept");
    let rolling = next.set_pod("containers/0/image", "newer");
    assert_reason(&upgrade, &rolling, "Gap", "has replaced the pods");
}

#[test]
fn a_lost_ca_is_a_gap_only_if_an_injector_puts_it_back() {
    for (chart, consequence) in [(injected(), "Gap"), (without_source(), "Outage")] {
        let chart = chart.set(BUNDLE, "Cg==");
        let upgrade =
            Upgrade::from(chart.clone()).written("kubectl-patch", BUNDLE, unrelated_bundle());
        assert_reason(&upgrade, &chart, consequence, "the live CA is lost");
    }
}

#[test]
fn a_new_webhook_is_named_unless_an_injector_will_fill_it() {
    let adding_one = |chart: Objects| {
        let mut webhooks = vec![chart.get(WEBHOOK)["webhooks"][0].take(); 2];
        webhooks[1]["name"] = "new.example.com".into();
        let upgrade = Upgrade::from(chart.clone()).written("writer", BUNDLE, unrelated_bundle());
        (upgrade, chart.set(&format!("{WEBHOOK}/webhooks"), webhooks))
    };
    let (upgrade, next) = adding_one(injected());
    assert_eq!(upgrade.reasons(&next), [""; 0]);
    let (upgrade, next) = adding_one(without_source());
    assert_reason(
        &upgrade,
        &next,
        "Outage",
        "the webhook new.example.com has no CA yet",
    );
}

#[test]
fn a_certificate_that_cannot_be_seen_is_unknown_only_when_a_ca_goes() {
    let chart = with_outside_secret();
    let upgrade = Upgrade::from(chart.clone());
    assert_eq!(upgrade.reasons(&chart), [""; 0]);
    assert_reason(
        &upgrade,
        &with_outside_secret(),
        "Unknown",
        "cannot see the served certificate",
    );
}

#[test]
fn calls_that_fail_already_are_reported_and_leave_the_verdict_alone() {
    let mismatched = serving(&new_pair()).set(BUNDLE, unrelated_bundle());
    for chart in [without_source(), mismatched] {
        let forecast = Upgrade::from(chart.clone()).ask(&chart, Forecast::of);
        assert_eq!(forecast.verdict(), Verdict::Safe);
        let mut messages = forecast.findings.iter().map(|it| &it.message);
        assert!(messages.any(|message| message.contains("still fail")));
    }
}
