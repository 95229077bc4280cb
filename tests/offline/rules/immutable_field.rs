//! `immutable-field`: changes that the server refuses, now or at the chart's next version.

use caulk::helm::ChartFacts;
use serde_json::{Value, json};

use crate::fixtures::objects::{Objects, namespaced, object, workload};
use crate::fixtures::table::{assert_contains, assert_rows};
use crate::fixtures::upgrade::{Upgrade, lint_chart, rendering_again, verdicts};

fn selecting(value: &str) -> Objects {
    let selector = json!({"matchLabels": {"app": "web", "chart": value}});
    Objects(vec![workload("Deployment", "web", "default")])
        .set("Deployment/spec/selector", selector)
}

fn claiming(template: Value) -> Objects {
    let objects = Objects(vec![workload("StatefulSet", "db", "default")]);
    objects.set("StatefulSet/spec/volumeClaimTemplates", json!([template]))
}

fn job(name: &str, image: &str) -> Objects {
    let objects = Objects(vec![workload("Job", name, "default")]);
    objects.set("Job/spec/template/spec/containers/0/image", image)
}

fn secret(fields: Value) -> Objects {
    Objects(vec![namespaced("v1", "Secret", "tls", fields)])
}

fn binding(role: &str) -> Objects {
    let fields = json!({"roleRef": {"kind": "ClusterRole", "name": role}});
    Objects(vec![object(
        "rbac.authorization.k8s.io/v1",
        "ClusterRoleBinding",
        "b",
        fields,
    )])
}

#[test]
fn a_charts_version_in_an_immutable_field_is_reported() {
    let versioned = || job("migrate", "app:v1.2.0");
    let rows = [
        ("a selector", selecting("web-1.2.0"), 1),
        ("with build data", selecting("web-3.0.0_1"), 1),
        (
            "a claim",
            claiming(json!({"metadata": {"labels": {"version": "1.2.0"}}})),
            1,
        ),
        ("a Job", versioned(), 1),
        ("a pinned selector", selecting("web-1.1.0"), 0),
        ("a longer version", selecting("web-11.2.0"), 0),
        ("no version", selecting("latest"), 0),
        (
            "a hook",
            versioned().annotate("Job", "helm.sh/hook", "post-upgrade"),
            0,
        ),
        (
            "a Job that ends",
            versioned().set("Job/spec/ttlSecondsAfterFinished", 60),
            0,
        ),
        ("named by revision", job("migrate-1", "app:1.2.0"), 0),
        ("named by digest", job("migrate-5d41402a", "app:1.2.0"), 0),
    ];
    assert_rows(rows.map(|(name, rendered, count)| {
        let facts = ChartFacts {
            versions: ["1.2.0", "3.0.0+1", "latest"].map(String::from).into(),
            ..ChartFacts::default()
        };
        let findings = lint_chart(&rendered, facts);
        // A Job may be gone by the time of the next upgrade.
        let level = if rendered.0.iter().any(|it| it["kind"] == "Job") {
            "warning"
        } else {
            "error"
        };
        (
            name,
            verdicts(&findings),
            vec![format!("{level} immutable-field"); count],
        )
    }));
}

#[test]
fn a_random_value_is_a_warning_unless_the_name_is_random_too() {
    let first = job("migrate", "app:abc");
    let compared = |again| verdicts(&lint_chart(&first, rendering_again(&again)));
    assert_eq!(
        compared(job("migrate", "app:xyz")),
        ["warning immutable-field"]
    );
    assert_eq!(compared(job("other", "app:xyz")), [""; 0]);
}

#[test]
fn a_change_since_the_last_manifest_is_an_error() {
    let size = |size| claiming(json!({"spec": {"resources": {"requests": {"storage": size}}}}));
    let defaulted = "StatefulSet/spec/volumeClaimTemplates/0/spec/volumeMode";
    let frozen = |value, is_frozen| secret(json!({"immutable": is_frozen, "data": {"a": value}}));
    let unlabelled = selecting("a").unset("Deployment/spec/selector/matchLabels/chart");
    let rows = [
        ("a selector", selecting("a"), selecting("b"), 1),
        ("a shorter selector", selecting("a"), unlabelled, 1),
        ("a claim", size("1Gi"), size("2Gi"), 1),
        ("a Job", job("migrate", "a"), job("migrate", "b"), 1),
        ("a role", binding("view"), binding("edit"), 1),
        (
            "a type",
            secret(json!({})),
            secret(json!({"type": "kubernetes.io/tls"})),
            1,
        ),
        ("frozen data", frozen("YQ==", true), frozen("Yg==", true), 1),
        (
            "data about to freeze",
            frozen("YQ==", false),
            frozen("Yg==", true),
            0,
        ),
        (
            "the default type",
            secret(json!({})),
            secret(json!({"type": "Opaque"})),
            0,
        ),
        (
            "a default",
            size("1Gi"),
            size("1Gi").set(defaulted, "Filesystem"),
            0,
        ),
        ("a renamed Job", job("migrate", "a"), job("again", "b"), 0),
    ];
    assert_rows(rows.map(|(name, before, after, count)| {
        let verdicts = Upgrade::from(before).verdicts(&after);
        (name, verdicts, vec!["error immutable-field"; count])
    }));
}

#[test]
fn the_way_out_ends_the_finding() {
    let upgrade = Upgrade::from(selecting("a"));
    let command = "caulk upgrade --recreate";
    assert_contains(&upgrade.findings(&selecting("b"))[0].help, command);
    assert_eq!(
        upgrade.without_live("Deployment").verdicts(&selecting("b")),
        [""; 0]
    );
}
