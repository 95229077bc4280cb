//! A finding says what this very upgrade comes to only where that is certain.

use caulk::rules::Consequence::{Gap, Outage, Refusal};
use serde_json::json;

use crate::fixtures::objects::{Objects, namespaced, plain_app};
use crate::fixtures::table::assert_rows;
use crate::fixtures::upgrade::Upgrade;

const REPLICAS: &str = "Deployment/spec/replicas";
const UID: &str = "Service/metadata/uid";

fn with_values(values: &[&str]) -> Objects {
    let variables = values
        .iter()
        .map(|value| json!({"name": "A", "value": value}));
    plain_app().set_pod("containers/0/env", variables.collect::<Vec<_>>())
}

#[test]
fn each_finding_has_the_consequence_of_its_upgrade() {
    let target = json!({"spec": {"scaleTargetRef": {"name": "hook"}}});
    let autoscaler = namespaced("autoscaling/v2", "HorizontalPodAutoscaler", "hook", target);
    let scaled = || plain_app().set(REPLICAS, 1).with(autoscaler.clone());
    let grown = || Upgrade::from(scaled()).written("autoscaler", REPLICAS, 6);
    let (once, twice) = (
        || Upgrade::from(with_values(&["a"])),
        || with_values(&["a", "b"]),
    );
    let exported = |uid| plain_app().set(UID, uid);
    let selecting = |app| plain_app().set("Deployment/spec/selector/matchLabels/app", app);
    let rows = [
        ("replicas that grew", grown(), scaled(), Some(Gap)),
        (
            "replicas that did not",
            Upgrade::from(scaled()),
            scaled(),
            None,
        ),
        ("a new override", once(), twice(), Some(Outage)),
        ("server-side", once().server_side(), twice(), Some(Refusal)),
        ("an old override", Upgrade::from(twice()), twice(), None),
        (
            "a removed override",
            Upgrade::from(twice()),
            with_values(&["a"]),
            Some(Outage),
        ),
        (
            "another uid",
            Upgrade::from(exported("1")),
            exported("2"),
            Some(Refusal),
        ),
        (
            "its own uid",
            Upgrade::from(exported("1")),
            exported("1"),
            None,
        ),
        (
            "a selector",
            Upgrade::from(selecting("a")),
            selecting("b"),
            Some(Refusal),
        ),
    ];
    assert_rows(rows.map(|(name, upgrade, rendered, harm)| {
        let findings = upgrade.findings(&rendered);
        let harms: Vec<_> = findings.iter().map(|finding| finding.consequence).collect();
        (name, harms, [harm])
    }));
}
