//! `apply-conflict`: which differences server-side apply refuses.

use serde_json::json;

use crate::fixtures::objects::{self, BUNDLE, Objects};
use crate::fixtures::table::{assert_contains, assert_rows};
use crate::fixtures::upgrade::Upgrade;

const POLICY: &str = "ValidatingWebhookConfiguration/webhooks/0/failurePolicy";
const RULES: &str = "ValidatingWebhookConfiguration/webhooks/0/rules";
const ACCOUNT: &str = "Deployment/spec/template/spec/serviceAccountName";

fn conflicts(upgrade: &Upgrade, rendered: &Objects) -> Vec<String> {
    let mut findings = upgrade.findings(rendered);
    findings.retain(|finding| finding.rule.name == "apply-conflict");
    findings
        .iter()
        .map(|finding| format!("{}: {}", finding.message, finding.help))
        .collect()
}

#[test]
fn only_a_different_value_of_another_owner_conflicts() {
    let chart = objects::injected().set(POLICY, "Fail");
    let client_side = Upgrade::from(chart.clone());
    let server_side = || client_side.clone().server_side();
    let bundle = objects::unrelated_bundle();
    let rows = [
        ("edited", server_side().written("x", POLICY, "Ignore"), 1),
        ("account", server_side().written("x", ACCOUNT, "other"), 1),
        ("same value", server_side().written("x", POLICY, "Fail"), 0),
        ("Helm's", server_side().written("helm", POLICY, "Ignore"), 0),
        (
            "not rendered",
            server_side().written("x", BUNDLE, bundle),
            0,
        ),
        (
            "client-side",
            client_side.clone().written("x", POLICY, "Ignore"),
            0,
        ),
    ];
    assert_rows(
        rows.map(|(name, upgrade, count)| (name, conflicts(&upgrade, &chart).len(), count)),
    );
}

#[test]
fn rules_that_lack_the_defaulted_scope_conflict_until_it_is_written() {
    let chart = objects::injected();
    let defaulted = chart.clone().set_webhook("rules/0/scope", json!("*"));
    let upgrade = Upgrade::from(chart.clone()).server_side();
    let upgrade = upgrade.written("operator", RULES, defaulted.get(RULES));

    let reported = conflicts(&upgrade, &chart).concat();
    assert_contains(&reported, "\"operator\" owns");
    assert_contains(&reported, "Write `scope`");
    assert_eq!(conflicts(&upgrade, &defaulted), [""; 0]);
}
