//! A pod that is ready must take calls.

use serde_json::json;

use crate::doctor::fixture::diagnosis::{Diagnosis, assert_says};
use crate::doctor::fixture::installation::{Installation, TLS_SECRET};
use crate::doctor::fixture::kubelet::NODE;
use crate::doctor::fixture::listener::{Closed, plain_http};
use crate::support::api;
use crate::support::certificates::Authority;

#[track_caller]
fn assert_unreachable(diagnosis: &Diagnosis, cause: &str) {
    diagnosis.assert_broken_by(&["unreachable-backend"]);
    assert_says(&diagnosis.finding("unreachable-backend")["message"], cause);
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_ready_pod_that_refuses_connections_beside_a_good_one() {
    let (web, closed) = (Installation::healthy(), Closed::reserve());
    web.add_pod("server-1", closed.port());

    assert_unreachable(&web.diagnose(&[]), "Pod/server-1 is ready, but refuses");
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_pod_that_is_not_ready_may_refuse() {
    let (web, closed) = (Installation::healthy(), Closed::reserve());
    web.add_pod("server-1", closed.port());
    let status = api::path("Pod", &web.name, "server-1") + "/status";
    web.api
        .set("kubelet", &status, "/status/conditions/0/status", "False");

    web.diagnose(&["--strict"]).assert_healthy();
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_pod_that_listens_on_its_own_address_may_refuse_a_port_forward() {
    let (web, closed) = (Installation::healthy(), Closed::reserve());
    let container = json!({
        "name": "server",
        "image": "server",
        "args": ["--listen=$(POD_IP)"],
        "env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "ports": [{"name": "https", "containerPort": closed.port()}],
    });
    web.start_pod(
        "server-1",
        json!({"nodeName": NODE, "containers": [container]}),
    );

    let diagnosis = web.diagnose(&[]);

    assert_eq!(
        (diagnosis.rules(), diagnosis.verdicts()),
        (vec![], vec!["unknown"])
    );
    assert_says(&diagnosis.point()["unseen"], "Connection refused");
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_service_that_refuses_connections_while_a_pod_is_ready() {
    let (web, closed) = (Installation::healthy(), Closed::reserve());
    let ports = json!([{"port": closed.port()}]);
    let alias = json!({"type": "ExternalName", "externalName": "127.0.0.1", "ports": ports});
    let service = api::path("Service", &web.name, &web.service);
    web.api.merge("helm", &service, &json!({"spec": alias}));
    let port = "/webhooks/0/clientConfig/service/port";
    web.api
        .set("helm", &web.configuration_path(), port, closed.port());

    for probe in ["--probe=direct", "--probe=forward"] {
        let diagnosis = web.diagnose(&[probe]);
        assert_unreachable(&diagnosis, "is not a port of Pod/server-0");
        let advice = format!("targetPort to {}", web.backend.port());
        assert_says(&diagnosis.finding("unreachable-backend")["help"], &advice);
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_pod_that_speaks_plain_http() {
    let web = Installation::healthy();
    web.add_pod("server-1", plain_http("ok"));

    assert_unreachable(&web.diagnose(&[]), "not with TLS");
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_port_name_that_no_pod_has() {
    let web = Installation::healthy();
    let service = api::path("Service", &web.name, &web.service);
    web.api
        .set("helm", &service, "/spec/ports/0/targetPort", "webhook");

    assert_unreachable(&web.diagnose(&[]), "the port named webhook");
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn any_mounted_secret_that_is_gone_stops_the_next_pod() {
    let (web, authority) = (Installation::new("web"), Authority::new("web CA"));
    let pair = web.issue(&authority);
    web.store(TLS_SECRET, &pair.secret_data());
    web.deploy(&[TLS_SECRET, "settings"], &[]);
    web.serve(&pair);
    web.register(&authority.bundle());

    let diagnosis = web.diagnose(&[]);
    diagnosis.assert_broken_by(&["missing-tls-secret"]);
    assert_says(diagnosis.finding("missing-tls-secret"), "Secret settings");

    web.store("settings", &json!({}));
    web.diagnose(&[]).assert_healthy();

    let deployment = api::path("Deployment", &web.name, "server");
    let items = json!([{"key": "token", "path": "token"}]);
    web.api.set(
        "helm",
        &deployment,
        "/spec/template/spec/volumes/1/secret/items",
        items,
    );
    assert_says(
        web.diagnose(&[]).finding("missing-tls-secret"),
        "the key token",
    );
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_crd_with_one_version_needs_no_backend() {
    let web = Installation::new("web");
    web.deploy(&[TLS_SECRET], &[]);
    let expired = Authority::valid("old CA", time::Duration::days(-9)..time::Duration::days(-1));
    for (plural, bundle) in [("bares", String::new()), ("olds", expired.bundle())] {
        let group = format!("{}.caulk.test", web.name);
        let name = format!("{plural}.{group}");
        let schema = json!({"openAPIV3Schema": {"type": "object"}});
        let client = web.client_config(&bundle);
        let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
        let spec = json!({
            "group": group,
            "scope": "Cluster",
            "names": {"kind": format!("Kind{plural}"), "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            "conversion": {"strategy": "Webhook", "webhook": webhook},
        });
        let kind = "CustomResourceDefinition";
        web.api
            .create(&json!({"kind": kind, "metadata": {"name": name}, "spec": spec}));

        let diagnosis = Diagnosis::of(web.caulk().args(["doctor", &name, "--strict"]));

        assert!(diagnosis.verdicts().iter().all(|it| *it == "healthy"));
        assert_eq!(diagnosis.code, Some(0));
    }
}
