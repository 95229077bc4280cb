//! Upgrades that succeed, and leave something other than what the chart says.

use serde_json::{Value, json};

use crate::fixtures::objects::namespaced;
use crate::forecasts::release::{Release, deployment, secret, with_variables};
use crate::support::helm::Mode;

fn live_variables(release: &Release) -> Value {
    release.live("Deployment")["spec"]["template"]["spec"]["containers"][0]["env"].take()
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn removing_one_of_two_entries_deletes_the_variable_until_the_next_upgrade() {
    for mode in [Mode::Helm3, Mode::Helm3Then4] {
        let release = Release::install(mode, &with_variables(&["A", "B", "A"]));
        let once = with_variables(&["A", "B"]);

        assert_eq!(
            release.forecast("orphaned-field", &once)["severity"],
            "error"
        );
        release.upgrade(&once).succeeds();
        assert_eq!(
            live_variables(&release),
            json!([{"name": "B", "value": "x"}])
        );
        release.upgrade(&once).succeeds();
        assert_eq!(live_variables(&release)[0]["name"], "A");
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_key_that_leaves_string_data_stays_until_the_printed_patch_has_run() {
    for mode in [Mode::Helm3, Mode::Helm4] {
        let release = Release::install(mode, &secret(json!({"stringData": {"a": "a", "b": "b"}})));
        let after = secret(json!({"stringData": {"a": "a"}}));

        let finding = release.forecast("orphaned-field", &after);
        release.upgrade(&after).succeeds();
        assert_eq!(release.live("Secret")["data"]["b"], "Yg==");
        release.follow(&finding);
        assert_eq!(release.live("Secret")["data"], json!({"a": "YQ=="}));
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn dropping_replicas_scales_down_only_under_client_side_apply() {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"spec": {"scaleTargetRef": target, "maxReplicas": 9}});
    let scaled = deployment().with(namespaced(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "web",
        spec,
    ));
    for (mode, findings, replicas) in [(Mode::Helm3, 1, 1), (Mode::Helm4, 0, 6)] {
        let release = Release::install(mode, &scaled.clone().set("Deployment/spec/replicas", 2));
        release.api.set(
            "autoscaler",
            &release.path("Deployment"),
            "/spec/replicas",
            6,
        );

        assert_eq!(
            release.findings("overwritten-field", &scaled).len(),
            findings
        );
        release.upgrade(&scaled).succeeds();
        assert_eq!(release.live("Deployment")["spec"]["replicas"], replicas);
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_second_entry_that_an_upgrade_adds_is_dropped() {
    let release = Release::install(Mode::Helm3, &with_variables(&["A", "B"]));
    let twice = with_variables(&["A", "B", "A"]).set_pod("containers/0/env/2/value", "new");

    release.forecast("orphaned-field", &twice);
    release.upgrade(&twice).succeeds();
    let variables = live_variables(&release);
    assert!(!variables.to_string().contains("new"), "{variables}");
}
