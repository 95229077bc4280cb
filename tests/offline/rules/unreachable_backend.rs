//! `unreachable-backend`: from a trust point's Service to a pod's port.

use serde_json::{Value, json};

use crate::fixtures::objects::{Objects, injected, namespaced, patch_job, workload};
use crate::fixtures::upgrade::assert_charts;

const WARNING: &str = "warning unreachable-backend";
const NOTE: &str = "note unreachable-backend";
const TARGET: &str = "Service/spec/ports/0/targetPort";

/// The Service sends port 443 to the pod's 9443.
fn healthy() -> Objects {
    declaring(json!({"name": "https", "containerPort": 9443}))
}

fn declaring(port: Value) -> Objects {
    injected()
        .set(TARGET, 9443)
        .set_pod("containers/0/ports", json!([port]))
}

fn with_backends_labels(mut workload: Value) -> Value {
    workload["spec"]["template"]["metadata"]["labels"] = json!({"app": "hook"});
    workload
}

fn policy(name: &str, spec: Value) -> Value {
    namespaced(
        "networking.k8s.io/v1",
        "NetworkPolicy",
        name,
        json!({"spec": spec}),
    )
}

fn admitting(rule: Value) -> Objects {
    let spec = json!({"podSelector": {"matchLabels": {"app": "hook"}}, "ingress": [rule]});
    healthy().with(policy("hook", spec))
}

#[test]
fn the_service_must_select_the_backend_and_nothing_else() {
    let selecting =
        |key: &str, value| healthy().set(&format!("Service/spec/selector/{key}"), value);
    let rules = json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["patch"]}]});
    let role = namespaced("rbac.authorization.k8s.io/v1", "Role", "label", rules);
    let worker = with_backends_labels(workload("DaemonSet", "worker", "hook"));
    let job = with_backends_labels(patch_job("hook"));
    let mut custom = with_backends_labels(workload("CloneSet", "hook", "hook"));
    custom["apiVersion"] = "apps.example.com/v1".into();
    let elsewhere = healthy().set("Deployment/spec/template/metadata/labels/app", "other");
    assert_charts([
        ("healthy", healthy(), ""),
        ("another value", selecting("app", "old"), WARNING),
        (
            "another label",
            selecting("role", "leader"),
            "error unreachable-backend",
        ),
        (
            "which a pod may set",
            selecting("role", "leader").with(role),
            NOTE,
        ),
        (
            "a controller's label",
            selecting("pod-template-hash", "1"),
            "",
        ),
        ("a custom kind of workload", elsewhere.with(custom), ""),
        ("no workload at all", healthy().without("Deployment"), ""),
        ("a worker too", healthy().with(worker.clone()), WARNING),
        (
            "which a name leaves out",
            healthy().with(worker).set(TARGET, "https"),
            "",
        ),
        ("a hook too", healthy().with(job.clone()), WARNING),
        (
            "a test too",
            healthy().with(job).annotate("Job", "helm.sh/hook", "test"),
            "",
        ),
        (
            "headless",
            healthy().set("Service/spec/clusterIP", "None"),
            WARNING,
        ),
    ]);
}

#[test]
fn a_target_port_is_wrong_only_beside_a_likelier_one() {
    let other = || declaring(json!({"name": "https", "containerPort": 8443}));
    let with_flag = |objects: Objects, flag| objects.set_pod("containers/0/args", json!([flag]));
    let undeclared = || healthy().unset_pod("containers/0/ports");
    let proxy = json!({"spec": {"selector": {"app": "hook"}, "ports": [{"port": 8443}]}});
    assert_charts([
        ("another number", other(), WARNING),
        ("no targetPort", healthy().unset(TARGET), WARNING),
        (
            "another name",
            healthy().set(TARGET, "webhook"),
            "error unreachable-backend",
        ),
        (
            "another flag",
            with_flag(undeclared(), "--secure-port=8443"),
            WARNING,
        ),
        ("undeclared", undeclared(), ""),
        ("set by a flag", with_flag(other(), "--listen=:9443"), ""),
        (
            "metrics",
            declaring(json!({"name": "metrics", "containerPort": 8080})),
            "",
        ),
        (
            "another Service's",
            other().with(namespaced("v1", "Service", "proxy", proxy)),
            "",
        ),
        (
            "the Service's own",
            declaring(json!({"containerPort": 443})),
            NOTE,
        ),
    ]);
}

#[test]
fn policies_together_must_admit_the_api_server_to_the_pods_port() {
    let port = |port: Value| admitting(json!({"ports": [port]}));
    let from = |peer: Value| admitting(json!({"from": [peer]}));
    let deny_all = || policy("deny", json!({"podSelector": {}}));
    let egress = policy("out", json!({"podSelector": {}, "policyTypes": ["Egress"]}));
    let others = policy("db", json!({"podSelector": {"matchLabels": {"app": "db"}}}));
    assert_charts([
        ("the Service's port", port(json!({"port": 443})), WARNING),
        (
            "UDP",
            port(json!({"port": 9443, "protocol": "UDP"})),
            WARNING,
        ),
        ("pods only", from(json!({"podSelector": {}})), WARNING),
        (
            "one namespace",
            from(json!({"namespaceSelector": {"matchLabels": {"team": "a"}}})),
            WARNING,
        ),
        (
            "every namespace",
            from(json!({"namespaceSelector": {}})),
            "",
        ),
        (
            "a tunnel",
            from(json!({"namespaceSelector": {"matchLabels": {"name": "kube-system"}}})),
            "",
        ),
        ("nothing", healthy().with(deny_all()), WARNING),
        (
            "on the host",
            healthy().with(deny_all()).set_pod("hostNetwork", true),
            "",
        ),
        (
            "by a second policy",
            port(json!({"port": 9443})).with(deny_all()),
            "",
        ),
        ("by name", port(json!({"port": "https"})), ""),
        (
            "in a range",
            port(json!({"port": 9000, "endPort": 9999})),
            "",
        ),
        (
            "from addresses",
            from(json!({"ipBlock": {"cidr": "127.0.0.0/8"}})),
            "",
        ),
        ("egress only", healthy().with(egress), ""),
        ("other pods", healthy().with(others), ""),
    ]);
}

#[test]
fn any_service_of_a_chart_must_reach_its_own_workload() {
    let app = || {
        let ports = json!([{"name": "http", "containerPort": 80}]);
        crate::fixtures::objects::plain_app().set_pod("containers/0/ports", ports)
    };
    let unselected = || app().set("Service/spec/selector/tier", "backend");
    let targeting = |port| app().set("Service/spec/ports/0/targetPort", port);
    let spare = json!({"port": 9090, "targetPort": "metrics"});
    let with_spare = json!([{"port": 80, "targetPort": "http"}, spare]);
    assert_charts([
        (
            "one label too many",
            unselected(),
            "error unreachable-backend",
        ),
        (
            "for a component that is off",
            unselected().set("Service/metadata/name", "worker"),
            "",
        ),
        ("the pod's port", targeting("http"), ""),
        (
            "another name",
            targeting("web"),
            "error unreachable-backend",
        ),
        (
            "a spare port",
            app().set("Service/spec/ports", with_spare),
            "",
        ),
    ]);
}
