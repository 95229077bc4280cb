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
fn a_claim_template_is_no_longer_mounted() {
    let mounting = |name| {
        let pod = json!({"containers": [{"name": "db", "volumeMounts": [{"name": name}]}]});
        let claims = json!([{"metadata": {"name": "data"}}]);
        let spec = json!({"spec": {"template": {"spec": pod}, "volumeClaimTemplates": claims}});
        plain_app().with(namespaced("apps/v1", "StatefulSet", "db", spec))
    };
    assert_changes([
        (mounting("data"), mounting("scratch"), "deleted-in-use"),
        (mounting("scratch"), mounting("data"), ""),
    ]);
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
