//! The oldest Helm and Kubernetes that caulk supports, and a Helm from before them.

use serde_json::json;

use crate::support::cluster::{Cluster, Options};
use crate::support::command::run;
use crate::support::helm::Mode;
use crate::support::tools;
use crate::upgrade::release::Release;
use crate::upgrade::rollback::roll_back;
use crate::upgrade::webhook::Webhook;

#[test]
#[ignore = "needs Helm and an API server; run scripts/test"]
fn every_command_works_on_the_oldest_versions() {
    let cluster = Cluster::start(&Options {
        oldest: true,
        ..Options::default()
    });
    let mut webhook = Webhook::of(Release::on(&cluster, Mode::Helm3, "genca", json!({})));
    webhook.helm.helm3 = tools::oldest("helm");
    webhook.install().wrapped().succeeds();
    webhook.restart();
    let (name, chart) = (&*webhook.name, webhook.chart.to_str().unwrap());
    let caulk = |words: &[&str]| run(&mut webhook.helm.caulk(words));

    let plan = caulk(&["plan", name, chart, "--values=values.json"]).succeeds();
    assert!(
        plan.stdout.contains("plain Helm  breaks"),
        "{}",
        plan.stdout
    );
    let pair = webhook.mounted_pair();
    webhook.upgrade().wrapped().succeeds();
    webhook.upgrade().through_caulk().succeeds();
    assert_eq!(webhook.mounted_pair(), pair);
    caulk(&["audit"]).succeeds();

    caulk(&["rotate", name, "--timeout=0s"]).fails_with("has not finished");
    webhook.assert_works_before_and_after_restart();
    roll_back(&webhook, &["1"]).succeeds();
    webhook.assert_works_before_and_after_restart();
    caulk(&["doctor", name, "--probe=direct"]).succeeds();
    caulk(&["guard"]).fails_with("caulk gitops");
    let lint = caulk(&["lint", chart, "--format=concise"]).stdout;
    assert!(lint.contains("regenerated-ca"), "{lint}");
}

#[test]
#[ignore = "needs Helm and an API server; run scripts/test"]
fn an_older_helm_cannot_plan_and_still_upgrades() {
    let mut webhook = Webhook::of_chart(Mode::Helm3, "genca", json!({}));
    webhook.helm.helm3 = tools::unsupported_helm();
    webhook.install().wrapped().succeeds();
    webhook.restart();

    let plan = ["plan", &webhook.name, webhook.chart.to_str().unwrap()];
    let refusal = run(&mut webhook.helm.caulk(&plan)).fails_with("Helm 3.14");
    assert_eq!(refusal.code, Some(2));
    let said = webhook.upgrade().wrapped().succeeds().stderr;
    assert!(said.contains("Helm 3.14"), "{said}");
    webhook.assert_works_before_and_after_restart();
}
