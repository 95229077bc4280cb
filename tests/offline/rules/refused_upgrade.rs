//! Refusals that no other rule explains, and the API server's word over the model's.

use std::sync::Arc;

use caulk::cluster::{DryRunResult, Refusal};
use caulk::context::{Context, DryRuns};
use caulk::judge::Forecast;
use serde_json::json;

use crate::fixtures::objects::{BUNDLE, Objects, new_pair, plain_app, serving};
use crate::fixtures::upgrade::Upgrade;

const IMAGE: &str = "Deployment/spec/template/spec/containers/0/image";

/// The rule and field of each reason, when the server says `result` of the Deployment.
fn reasons_given(upgrade: &Upgrade, rendered: &Objects, result: Option<Refusal>) -> Vec<String> {
    upgrade.ask(rendered, |context| {
        let deployment = context.input.of_kind("Deployment").next().unwrap();
        let result = match result {
            Some(refusal) => DryRunResult::Refused(vec![refusal]),
            None => DryRunResult::Accepted(Arc::new(deployment.clone())),
        };
        let dry_runs = DryRuns::from([(deployment.origin.clone().unwrap(), result)]);
        let forecast = Forecast::of(Context {
            dry_runs: Some(&dry_runs),
            ..context
        });
        let reasons = forecast.reasons().into_iter();
        reasons
            .map(|it| format!("{} {}", it.rule, it.path))
            .collect()
    })
}

#[test]
fn a_bundle_that_is_not_base64() {
    let chart = serving(&new_pair());
    let reasons = Upgrade::from(chart.clone()).reasons(&chart.set(BUNDLE, "not base64!"));
    assert_eq!(
        reasons[0],
        "Refusal refused-upgrade: caBundle is not base64"
    );
}

#[test]
fn a_conflict_is_one_finding_whoever_sees_it() {
    let conflict = Refusal {
        field: r#"spec.template.spec.containers[name="main"].image"#.into(),
        words: "conflict".into(),
        owner: Some("operator".into()),
    };
    let unseen = Upgrade::from(plain_app()).server_side();
    let foreseen = unseen.clone().written("operator", IMAGE, "theirs");
    for upgrade in [&unseen, &foreseen] {
        assert_eq!(
            reasons_given(upgrade, &plain_app(), Some(conflict.clone())),
            ["apply-conflict spec.template.spec.containers[0].image"]
        );
    }
    assert_eq!(foreseen.reasons(&plain_app()).len(), 1);
    assert_eq!(reasons_given(&foreseen, &plain_app(), None), [""; 0]);
}

#[test]
fn a_refusal_by_a_policy_is_passed_on() {
    let chart = plain_app().set("Deployment/metadata/labels", json!({"a.b/c": "d"}));
    let denial = Refusal {
        field: "metadata.labels.a.b/c".into(),
        words: "not allowed".into(),
        owner: None,
    };
    assert_eq!(
        reasons_given(&Upgrade::from(plain_app()), &chart, Some(denial)),
        [r#"refused-upgrade metadata.labels["a.b/c"]"#]
    );
}
