//! Upgrades that the API server refuses.

use serde_json::json;

use crate::fixtures::objects::{self, CRD, Objects, WEBHOOK, namespaced, object, workload};
use crate::forecasts::release::{Release, deployment, secret, with_variables};
use crate::support::helm::Mode;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn webhook() -> Objects {
    Objects(vec![objects::webhook_configuration("NAMESPACE")])
        .set_webhook("failurePolicy", "Ignore")
        .set_webhook("rules/0/apiGroups", json!(["NAMESPACE.example.com"]))
}

fn converting() -> Objects {
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema});
    Objects(vec![objects::conversion_crd()])
        .set(
            &format!("{CRD}/metadata/name"),
            "widgets.NAMESPACE.example.com",
        )
        .set(&format!("{CRD}/spec/group"), "NAMESPACE.example.com")
        .set(&format!("{CRD}/spec/scope"), "Namespaced")
        .set(
            &format!("{CRD}/spec/names"),
            json!({"kind": "Widget", "plural": "widgets"}),
        )
        .set(&format!("{CRD}/spec/versions"), json!([version]))
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn co_owned_rules_conflict_until_their_scope_is_written() {
    let release = Release::install(Mode::Helm4, &webhook());
    let mut live = release.live(WEBHOOK);
    live["metadata"] = json!({"name": live["metadata"]["name"]});
    release.api.apply("operator", &live);

    release.forecast("apply-conflict", &webhook());
    release.upgrade(&webhook()).fails_with("conflict");
    let scoped = webhook().set_webhook("rules/0/scope", "*");
    assert!(release.findings("apply-conflict", &scoped).is_empty());
    release.upgrade(&scoped).succeeds();
}

#[track_caller]
fn assert_refused_until_patched(release: &Release, after: &Objects) {
    let finding = release.forecast("orphaned-field", after);
    release.upgrade(after).fails_with("Required value");
    release.follow(&finding);
    assert!(release.findings("orphaned-field", after).is_empty());
    release.upgrade(after).succeeds();
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_dropped_webhook_stays_as_a_stub_only_if_an_injector_has_applied_it() {
    let (bundle, after) = (
        objects::unrelated_bundle(),
        webhook().set_webhook("name", "new.example.com"),
    );
    let patched = Release::install(Mode::Helm4, &webhook());
    let pointer = "/webhooks/0/clientConfig/caBundle";
    patched.api.set(
        "cainjector",
        &patched.path(WEBHOOK),
        pointer,
        bundle.as_str(),
    );
    assert!(patched.findings("orphaned-field", &after).is_empty());
    patched.upgrade(&after).succeeds();

    let applied = Release::install(Mode::Helm4, &webhook());
    let mut live = applied.live(WEBHOOK);
    live["metadata"] = json!({"name": live["metadata"]["name"]});
    live["webhooks"] = json!([{"name": "check.example.com", "clientConfig": {"caBundle": bundle}}]);
    applied.api.apply("cainjector", &live);
    assert_refused_until_patched(&applied, &after);
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_dropped_conversion_stays_as_a_stub_around_an_injected_bundle() {
    let release = Release::install(Mode::Helm4, &converting());
    let pointer = "/spec/conversion/webhook/clientConfig/caBundle";
    release.api.set(
        "cainjector",
        &release.path(CRD),
        pointer,
        objects::unrelated_bundle(),
    );
    let after = converting().unset(&format!("{CRD}/spec/conversion"));
    assert_refused_until_patched(&release, &after);
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn server_side_apply_refuses_a_variable_given_twice() {
    let release = Release::install(Mode::Helm4, &with_variables(&["A"]));
    let twice = with_variables(&["A", "A"]);
    assert_eq!(
        release.forecast("orphaned-field", &twice)["severity"],
        "error"
    );
    release.upgrade(&twice).fails_with("duplicate entries");
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn an_immutable_field_is_refused_until_its_object_is_recreated() {
    let job = |image| {
        Objects(vec![workload("Job", "web", "default")])
            .set("Job/spec/template/spec/restartPolicy", "Never")
            .set("Job/spec/template/spec/containers/0/image", image)
    };
    let binding = |role| {
        let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role});
        Objects(vec![namespaced(
            RBAC,
            "RoleBinding",
            "web",
            json!({"roleRef": role}),
        )])
    };
    let frozen = |value| secret(json!({"immutable": true, "data": {"a": value}}));
    for mode in [Mode::Helm3, Mode::Helm4] {
        for (before, after) in [
            (job("a"), job("b")),
            (binding("view"), binding("edit")),
            (
                secret(json!({})),
                secret(json!({"type": "example.com/other"})),
            ),
            (frozen("YQ=="), frozen("Yg==")),
        ] {
            let release = Release::install(mode, &before);
            let finding = release.forecast("immutable-field", &after);
            release.upgrade(&after).fails_with("is invalid");
            assert!(
                finding["help"]
                    .to_string()
                    .contains("`caulk upgrade --recreate`")
            );
            release
                .upgrade(&after)
                .wrapped()
                .flags(&["--recreate"])
                .succeeds();
        }
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_selector_or_claim_is_refused_and_a_written_default_is_not() {
    let relabelled = deployment()
        .set("Deployment/spec/selector/matchLabels/version", "2")
        .set("Deployment/spec/template/metadata/labels/version", "2");
    let claiming = |size| {
        let spec =
            json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
        let claims = json!([{"metadata": {"name": "data"}, "spec": spec}]);
        deployment()
            .set("Deployment/spec/volumeClaimTemplates", claims)
            .set("Deployment/kind", "StatefulSet")
    };
    let mode_field = "StatefulSet/spec/volumeClaimTemplates/0/spec/volumeMode";
    for mode in [Mode::Helm3, Mode::Helm4] {
        for (before, after) in [
            (deployment(), relabelled.clone()),
            (claiming("1Gi"), claiming("2Gi")),
        ] {
            let release = Release::install(mode, &before);
            release.forecast("immutable-field", &after);
            release.upgrade(&after).fails_with("is invalid");
        }
        let release = Release::install(mode, &claiming("1Gi"));
        let explicit = claiming("1Gi").set(mode_field, "Filesystem");
        assert!(release.findings("immutable-field", &explicit).is_empty());
        release.upgrade(&explicit).succeeds();
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_bound_claim_cannot_shrink_and_a_service_cannot_become_headless() {
    let with_spec =
        |kind, spec| Objects(vec![namespaced("v1", kind, "web", json!({"spec": spec}))]);
    let claim = |size| {
        let resources = json!({"requests": {"storage": size}});
        with_spec(
            "PersistentVolumeClaim",
            json!({"accessModes": ["ReadWriteOnce"], "resources": resources}),
        )
    };
    let service = with_spec("Service", json!({"ports": [{"port": 80}]}));
    for mode in [Mode::Helm3, Mode::Helm4] {
        let release = Release::install(mode, &claim("5Gi"));
        let status = json!({"phase": "Bound", "capacity": {"storage": "5Gi"}});
        let path = format!("{}/status", release.path("PersistentVolumeClaim"));
        release.api.set("binder", &path, "/status", status);
        assert!(
            release
                .findings("immutable-field", &claim("5120Mi"))
                .is_empty()
        );
        release.forecast("immutable-field", &claim("2Gi"));
        release
            .upgrade(&claim("2Gi"))
            .fails_with("can not be less than");

        let headless = service.clone().set("Service/spec/clusterIP", "None");
        let release = Release::install(mode, &service);
        release.forecast("immutable-field", &headless);
        release
            .upgrade(&headless)
            .fails_with("may not change once set");
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn empty_rules_of_an_aggregated_role_conflict_or_are_emptied() {
    let selectors = json!({"clusterRoleSelectors": [{"matchLabels": {"part": "NAMESPACE"}}]});
    let fields = json!({"aggregationRule": selectors, "rules": []});
    let role = Objects(vec![object(RBAC, "ClusterRole", "NAMESPACE", fields)]);
    for mode in [Mode::Helm3, Mode::Helm4] {
        let release = Release::install(mode, &role);
        let gathered = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
        release.api.set(
            "aggregator",
            &release.path("ClusterRole"),
            "/rules",
            gathered,
        );

        release.forecast("overwritten-field", &role);
        if mode == Mode::Helm4 {
            release.upgrade(&role).fails_with("conflict");
        } else {
            release.upgrade(&role).succeeds();
            assert!(release.live("ClusterRole")["rules"].is_null());
        }
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn another_objects_uid_or_version_is_refused() {
    for mode in [Mode::Helm3, Mode::Helm4] {
        let release = Release::install(mode, &secret(json!({})));
        for field in ["uid", "resourceVersion"] {
            let exported = secret(json!({})).set(&format!("Secret/metadata/{field}"), "1");
            release.forecast("exported-metadata", &exported);
            release.upgrade(&exported).fails_with("UPGRADE FAILED");
        }
    }
}
