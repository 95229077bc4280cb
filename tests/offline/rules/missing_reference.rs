//! `missing-reference`: the wiring of a chart, followed to its end.

use serde_json::{Value, json};

use crate::fixtures::objects::{Objects, namespaced, patched_by_job, plain_app};
use crate::fixtures::upgrade::assert_charts;

const ERROR: &str = "error missing-reference";
const WARNING: &str = "warning missing-reference";

fn secret(name: &str, data: Value) -> Value {
    namespaced("v1", "Secret", name, json!({"stringData": data}))
}

fn reading(reference: Value) -> Objects {
    let variable = json!({"name": "PASSWORD", "valueFrom": {"secretKeyRef": reference}});
    plain_app()
        .set_pod("containers/0/env", json!([variable]))
        .with(secret("lint-rel-db", json!({"password": "a"})))
}

#[test]
fn a_pod_needs_what_it_mounts() {
    let mounting = |name| plain_app().mounting(name);
    let renamed = secret("lint-rel-settings", json!({"a": "b"}));
    let told = json!(["--create=lint-rel-config"]);
    assert_charts([
        (
            "renamed in one template",
            mounting("lint-rel-config").with(renamed.clone()),
            ERROR,
        ),
        ("created", mounting("lint-rel-settings").with(renamed), ""),
        (
            "named after the release",
            mounting("lint-rel-config"),
            "note missing-reference",
        ),
        (
            "a ConfigMap named after the release",
            plain_app().set_pod(
                "volumes",
                json!([{"configMap": {"name": "lint-rel-config"}}]),
            ),
            WARNING,
        ),
        ("the user's own", mounting("company-config"), ""),
        (
            "optional",
            mounting("lint-rel-config").set_pod("volumes/0/secret/optional", true),
            "",
        ),
        (
            "made by a program",
            mounting("lint-rel-config").set_pod("containers/0/args", told),
            "",
        ),
    ]);
}

#[test]
fn a_container_names_the_volumes_and_ports_of_its_pod() {
    let app = plain_app()
        .set_pod("volumes", json!([{"name": "logs", "emptyDir": {}}]))
        .set_pod(
            "containers/0/ports",
            json!([{"name": "http", "containerPort": 443}]),
        );
    let mounting = |name| {
        app.clone()
            .set_pod("containers/0/volumeMounts", json!([{"name": name}]))
    };
    let probing = |port: Value| {
        app.clone().set_pod(
            "containers/0/readinessProbe",
            json!({"httpGet": {"port": port}}),
        )
    };
    assert_charts([
        ("its volume", mounting("logs"), ""),
        ("another volume", mounting("log"), ERROR),
        ("its port", probing(json!("http")), ""),
        ("a number", probing(json!(8080)), ""),
        ("another port", probing(json!("api")), ERROR),
    ]);
}

#[test]
fn a_host_name_creates_no_claim() {
    let volume = json!([{"persistentVolumeClaim": {"claimName": "lint-rel-db"}}]);
    let renamed = plain_app()
        .set_pod("volumes", volume)
        .set_pod("containers/0/args", json!(["--database=lint-rel-db:5432"]))
        .with(namespaced(
            "v1",
            "PersistentVolumeClaim",
            "lint-rel-db-data",
            json!({}),
        ));
    let service = namespaced("v1", "Service", "lint-rel-db", json!({}));
    assert_charts([
        ("told of a Service", renamed.clone().with(service), ERROR),
        ("told of something else", renamed, ""),
    ]);
}

#[test]
fn a_sub_path_names_a_key() {
    let mounting = |keys: Value, mounts: Value| {
        let volume = json!([{"name": "files", "secret": {"secretName": "files"}}]);
        let app = plain_app().set_pod("volumes", volume);
        app.set_pod("containers/0/volumeMounts", mounts)
            .with(secret("files", keys))
    };
    let [start, whole] = [
        json!({"name": "files", "subPath": "start.sh"}),
        json!({"name": "files"}),
    ];
    let other = json!({"name": "files", "subPath": "init.sh"});
    assert_charts([
        (
            "the key",
            mounting(json!({"start.sh": "a"}), json!([start])),
            "",
        ),
        (
            "renamed",
            mounting(json!({"init.sh": "a"}), json!([start])),
            ERROR,
        ),
        (
            "an idle mount",
            mounting(json!({"init.sh": "a"}), json!([start, other])),
            "",
        ),
        (
            "also mounted whole",
            mounting(json!({"init.sh": "a"}), json!([start, whole])),
            "",
        ),
    ]);
}

#[test]
fn a_pod_needs_the_key_that_it_reads() {
    assert_charts([
        (
            "the key",
            reading(json!({"name": "lint-rel-db", "key": "password"})),
            "",
        ),
        (
            "another key",
            reading(json!({"name": "lint-rel-db", "key": "pass"})),
            ERROR,
        ),
        (
            "optional",
            reading(json!({"name": "lint-rel-db", "key": "pass", "optional": true})),
            "",
        ),
        (
            "another Secret",
            reading(json!({"name": "database", "key": "password"})),
            ERROR,
        ),
    ]);
}

#[test]
fn a_job_must_be_told_the_charts_own_names() {
    let told = |host: &str, secret: &str, webhook: &str| {
        let arguments = json!([
            format!("--host=hook,{host}"),
            format!("--secret-name={secret}"),
            format!("--webhook-name={webhook}"),
        ]);
        patched_by_job()
            .mounting("hook-tls")
            .set("Job/spec/template/spec/containers/0/args", arguments)
    };
    assert_charts([
        ("all of them", told("hook.apps.svc", "hook-tls", "hook"), ""),
        (
            "its namespace as a variable",
            told("hook.$(POD_NAMESPACE).svc", "hook-tls", "hook"),
            "",
        ),
        (
            "another host",
            told("old.apps.svc", "hook-tls", "hook"),
            "error cert-name-mismatch",
        ),
        (
            "another Secret",
            told("hook.apps.svc", "old-tls", "hook"),
            ERROR,
        ),
        (
            "another configuration",
            told("hook.apps.svc", "hook-tls", "old-name"),
            ERROR,
        ),
    ]);
}

#[test]
fn a_binding_must_name_the_charts_role_and_account() {
    let bound = || plain_app().granting("hook");
    let naming = |field: &str, name| bound().set(&format!("ClusterRoleBinding/{field}/name"), name);
    assert_charts([
        ("both", bound(), ""),
        ("a misnamed role", naming("roleRef", "patcher-v2"), ERROR),
        ("a role of the cluster", naming("roleRef", "view"), ""),
        ("a misnamed account", naming("subjects/0", "hook-v2"), ERROR),
        (
            "someone else's account",
            naming("subjects/0", "prometheus"),
            "",
        ),
        (
            "a renamed account",
            plain_app().set("ServiceAccount/metadata/name", "hook-v2"),
            "error missing-service-account",
        ),
    ]);
}
