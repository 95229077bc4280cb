//! A field that stays although the chart lacks it.

use caulk::judge::Forecast;

use crate::fixtures::objects::plain_app;
use crate::fixtures::upgrade::Upgrade;

fn leftovers(manager: &str) -> Vec<String> {
    let upgrade = Upgrade::from(plain_app()).written(manager, "Deployment/spec/minReadySeconds", 5);
    let findings = upgrade.ask(&plain_app(), Forecast::of).findings.into_iter();
    findings
        .filter(|it| it.rule.name == "leftover")
        .map(|it| it.message)
        .collect()
}

#[test]
fn a_persons_field_is_named_and_a_controllers_is_not() {
    assert_eq!(
        leftovers("kubectl-edit"),
        ["kubectl-edit has set spec.minReadySeconds, which the upgrade leaves in place"]
    );
    assert_eq!(leftovers("operator"), [""; 0]);
}
