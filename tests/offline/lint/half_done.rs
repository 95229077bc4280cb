//! `--previous` on a change that is made in one template and not in another.

use serde_json::{Value, json};

use super::previous::write_versions;
use crate::fixtures::objects::{Objects, namespaced, plain_app};
use crate::fixtures::project::Project;

/// Each row has the old chart, the new one, and the one error that the change brings, if any.
#[track_caller]
fn assert_changes<const N: usize>(rows: [(Objects, Objects, &str); N]) {
    for project in Project::with_each_helm() {
        for (old, new, rule) in &rows {
            write_versions(&project, &old.yaml(), &new.yaml());
            let mut verdicts = project.lint(&["web", "--previous=old"]).verdicts();
            verdicts.retain(|it| it.starts_with("error"));
            let expected = (!rule.is_empty()).then(|| format!("error {rule}"));
            assert_eq!(verdicts, Vec::from_iter(expected), "{}", new.yaml());
        }
    }
}

fn with_service(app: &Objects, name: &str) -> Objects {
    let spec = json!({"spec": {"ports": [{"name": "http", "port": 80}]}});
    app.clone().with(namespaced("v1", "Service", name, spec))
}

fn routing_to(port: Value) -> Objects {
    let backend = json!({"service": {"name": "db", "port": port}});
    let spec = json!({"spec": {"rules": [{"http": {"paths": [{"backend": backend}]}}]}});
    plain_app().with(namespaced("networking.k8s.io/v1", "Ingress", "web", spec))
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_renamed_service_is_still_called() {
    let renamed =
        |app: Objects, rule| (with_service(&app, "db"), with_service(&app, "store"), rule);
    let told = |argument| plain_app().set_pod("containers/0/args", json!([argument]));
    assert_changes([
        renamed(told("--url=http://db:80"), "deleted-in-use"),
        renamed(told("--hosts=db.apps.svc"), "deleted-in-use"),
        renamed(routing_to(json!({"number": 80})), "deleted-in-use"),
        renamed(told("--name=db"), ""),
        renamed(told("--url=http://db.example.com,other-db.apps"), ""),
    ]);
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn an_ingress_names_a_port_of_its_service() {
    let to = |port| with_service(&routing_to(port), "db");
    let old = to(json!({"number": 80}));
    assert_changes([
        (
            old.clone(),
            to(json!({"number": 8080})),
            "unreachable-backend",
        ),
        (
            old.clone(),
            to(json!({"name": "web"})),
            "unreachable-backend",
        ),
        (old, to(json!({"name": "http"})), ""),
    ]);
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_deleted_crd_is_still_watched() {
    let names = json!({"kind": "Widget", "plural": "widgets"});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {"group": "example.com", "names": names, "versions": [{"name": "v1"}]},
    });
    let rule = json!({"apiGroups": ["example.com"], "resources": ["widgets"], "verbs": ["watch"]});
    let role = namespaced(
        "rbac.authorization.k8s.io/v1",
        "Role",
        "widgets",
        json!({"rules": [rule]}),
    );
    let watching = plain_app().with(role);
    let old = watching.clone().with(crd);
    assert_changes([
        (old.clone(), watching, "deleted-in-use"),
        (old, plain_app(), ""),
    ]);
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_workload_leaves_its_data_or_its_account_behind() {
    let mounting = |mount: Value| {
        let pod = json!({"containers": [{"name": "db", "volumeMounts": [mount]}], "volumes": [{"name": "scratch", "emptyDir": {}}]});
        let claims = json!([{"metadata": {"name": "data"}}]);
        let spec = json!({"spec": {"template": {"spec": pod}, "volumeClaimTemplates": claims}});
        plain_app().with(namespaced("apps/v1", "StatefulSet", "db", spec))
    };
    let [data, scratch] = ["data", "scratch"].map(|it| mounting(json!({"name": it})));
    let kept_claim = |name| {
        let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": name}});
        plain_app()
            .set_pod("volumes", json!([volume]))
            .set_pod("containers/0/volumeMounts", json!([{"name": "data"}]))
            .with(namespaced("v1", "PersistentVolumeClaim", name, json!({})))
            .annotate("PersistentVolumeClaim", "helm.sh/resource-policy", "keep")
    };
    let other_account = plain_app().set_pod("serviceAccountName", "other");
    assert_changes([
        (data.clone(), scratch.clone(), "deleted-in-use"),
        (scratch, data.clone(), ""),
        (
            data.clone(),
            mounting(json!({"name": "data", "subPath": "db"})),
            "deleted-in-use",
        ),
        (
            data,
            mounting(json!({"name": "data", "mountPath": "/moved"})),
            "",
        ),
        (kept_claim("data"), kept_claim("storage"), "deleted-in-use"),
        (
            plain_app(),
            other_account.clone().without("ServiceAccount"),
            "deleted-in-use",
        ),
        (
            plain_app(),
            other_account.set("ServiceAccount/metadata/name", "other"),
            "",
        ),
    ]);
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_renamed_secret_draws_a_new_password_unless_it_looks_up_the_old_one() {
    let chart = |name: &str, looked_up: &str| {
        let source = json!({"secretKeyRef": {"name": name, "key": "password"}});
        let app = plain_app()
            .set_pod(
                "volumes",
                json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]),
            )
            .set_pod(
                "containers/0/env",
                json!([{"name": "PASSWORD", "valueFrom": source}]),
            )
            .with(namespaced(
                "v1",
                "Secret",
                name,
                json!({"data": {"password": "VALUE"}}),
            ));
        let live = |name| {
            format!(
                r#"(dig "data" "password" "" (lookup "v1" "Secret" .Release.Namespace "{name}"))"#
            )
        };
        let value = format!(
            "{{{{ or {} {} (randAlphaNum 16 | b64enc) }}}}",
            live(name),
            live(looked_up)
        );
        app.yaml()
            .replace("VALUE", &value)
            .replace("namespace: apps", "namespace: lint-ns")
    };
    for project in Project::with_each_helm() {
        for (looked_up, expected) in [("login", &["error regenerated-value"][..]), ("auth", &[])] {
            write_versions(&project, &chart("auth", "auth"), &chart("login", looked_up));
            assert_eq!(
                project.lint(&["web", "--previous=old"]).verdicts(),
                expected
            );
        }
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn the_api_server_refuses_the_change() {
    let with = |kind, fields| plain_app().with(namespaced("v1", kind, "db", fields));
    let claim = |size| {
        with(
            "PersistentVolumeClaim",
            json!({"spec": {"resources": {"requests": {"storage": size}}}}),
        )
    };
    let secret = |value| with("Secret", json!({"data": {"password": value}}));
    let service = |address| with("Service", json!({"spec": {"clusterIP": address}}));
    assert_changes([
        (claim("5Gi"), claim("2Gi"), "immutable-field"),
        (claim("1Gi"), claim("1G"), "immutable-field"),
        (claim("1Gi"), claim("1024Mi"), ""),
        (claim("900Mi"), claim("1.5Gi"), ""),
        (service(""), service("None"), "immutable-field"),
        (secret("c2VjcmV0"), secret("secret!"), "refused-upgrade"),
    ]);
}
