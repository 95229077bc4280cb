//! `overwritten-field`: replicas under an autoscaler, and an aggregated role's rules.

use serde_json::{Value, json};

use crate::fixtures::objects::{Objects, namespaced, object, plain_app};
use crate::fixtures::project::{Project, verdicts};
use crate::fixtures::report::NOTHING;
use crate::fixtures::table::assert_contains;
use crate::fixtures::upgrade::{Upgrade, assert_charts};

const WARNING: &str = "warning overwritten-field";
const REPLICAS: &str = "Deployment/spec/replicas";

fn scaled(least: u32, most: u32) -> Objects {
    let target = json!({"kind": "Deployment", "name": "hook"});
    let spec =
        json!({"spec": {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most}});
    plain_app().with(namespaced(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "hook",
        spec,
    ))
}

fn aggregated(rules: Value) -> Objects {
    let fields = json!({"aggregationRule": {"clusterRoleSelectors": []}, "rules": rules});
    Objects(vec![object(
        "rbac.authorization.k8s.io/v1",
        "ClusterRole",
        "all",
        fields,
    )])
}

#[test]
fn a_chart_must_leave_a_controllers_field_out() {
    let target = json!({"spec": {"scaleTargetRef": {"name": "hook"}}});
    let keda = plain_app().with(namespaced(
        "keda.sh/v1alpha1",
        "ScaledObject",
        "hook",
        target,
    ));
    assert_charts([
        ("replicas", scaled(2, 9).set(REPLICAS, 2), WARNING),
        ("under KEDA", keda.set(REPLICAS, 2), WARNING),
        ("left out", scaled(2, 9), ""),
        ("pinned", scaled(2, 2).set(REPLICAS, 2), ""),
        ("no autoscaler", plain_app().set(REPLICAS, 2), ""),
        ("rules", aggregated(json!([{"verbs": ["get"]}])), WARNING),
        ("empty rules", aggregated(json!([])), WARNING),
        (
            "no rules",
            aggregated(json!([])).unset("ClusterRole/rules"),
            "",
        ),
    ]);
    assert_eq!(verdicts(&aggregated(json!([]))), ["note overwritten-field"]);
}

#[test]
fn dropping_replicas_resets_them_only_under_client_side_apply() {
    let upgrade = Upgrade::from(scaled(2, 9).set(REPLICAS, 2)).written("autoscaler", REPLICAS, 6);
    assert_contains(&upgrade.findings(&scaled(2, 9))[0].message, "scales the 6");
    assert_eq!(upgrade.server_side().verdicts(&scaled(2, 9)), NOTHING);
}

#[test]
fn a_kept_field_is_not_reported() {
    let project = Project::new();
    project.write("app.yaml", scaled(2, 9).set(REPLICAS, 2).yaml());
    project.write(
        ".caulk.yaml",
        "keep: [{object: Deployment/hook, field: spec.replicas}]",
    );
    assert_eq!(project.lint(&[]).verdicts(), NOTHING);
}
