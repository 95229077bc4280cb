//! What cert-manager needs in order to renew a certificate.

use serde_json::{Value, json};

use crate::doctor::fixture::installation::{Installation, TLS_SECRET};
use crate::support::api;
use crate::support::cert_manager::{ROOT, define_kinds};
use crate::support::certificates::Authority;

/// Creates an object of cert-manager's, and returns its path.
fn create(web: &Installation, kind: &str, name: &str, spec: &Value) -> String {
    define_kinds(&web.api);
    let collection = match kind {
        "ClusterIssuer" => format!("{ROOT}/clusterissuers"),
        _ => format!("{ROOT}/namespaces/{}/{}s", web.name, kind.to_lowercase()),
    };
    let object = json!({
        "apiVersion": "cert-manager.io/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    });
    web.api.post(&collection, &object).unwrap();
    format!("{collection}/{name}")
}

/// A working backend whose Secret cert-manager made. Returns the Certificate's path too.
fn issued_by(issuer: impl Fn(&str) -> Value) -> (Installation<'static>, String) {
    let (web, authority) = (Installation::new("web"), Authority::new("web CA"));
    web.running(&authority);
    web.register(&authority.bundle());
    let spec = json!({"secretName": TLS_SECRET, "issuerRef": issuer(&web.name)});
    let path = create(&web, "Certificate", "serving", &spec);
    let mark =
        json!({"metadata": {"annotations": {"cert-manager.io/certificate-name": "serving"}}});
    web.api.merge(
        "cert-manager",
        &api::path("Secret", &web.name, TLS_SECRET),
        &mark,
    );
    (web, path)
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn an_issuer_that_is_missing_or_not_ready() {
    for kind in ["Issuer", "ClusterIssuer"] {
        let (web, _) = issued_by(|name| json!({"kind": kind, "name": name}));
        let missing = format!("the {kind} {} does not exist", web.name);
        web.diagnose(&[])
            .assert_at_risk("broken-issuance", &missing);

        let issuer = create(&web, kind, &web.name, &json!({"selfSigned": {}}));
        web.diagnose(&[]).assert_healthy();

        let status = json!({"conditions": [{"type": "Ready", "status": "False"}]});
        web.api.set("cert-manager", &issuer, "/status", status);
        web.diagnose(&[])
            .assert_at_risk("broken-issuance", "is not ready");
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn an_external_issuer_is_judged_by_its_results() {
    let (web, certificate) = issued_by(|name| json!({"group": "caulk.test", "name": name}));
    web.diagnose(&[]).assert_healthy();

    let status = json!({"lastFailureTime": "2026-01-01T00:00:00Z"});
    web.api.set("cert-manager", &certificate, "/status", status);
    web.diagnose(&[])
        .assert_at_risk("broken-issuance", "the last attempt");
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_bundle_that_was_never_injected_is_traced_to_the_issuer() {
    let web = Installation::new("web");
    web.deploy(&[TLS_SECRET], &[]);
    let spec = json!({"secretName": TLS_SECRET, "issuerRef": {"name": "gone"}});
    create(&web, "Certificate", "serving", &spec);
    let mut configuration = web.configuration("");
    configuration["metadata"]["annotations"] =
        json!({"cert-manager.io/inject-ca-from": format!("{}/serving", web.name)});
    web.api.create(&configuration);

    let diagnosis = web.diagnose(&[]);

    assert_eq!(diagnosis.verdicts(), ["broken"]);
    assert!(diagnosis.rules().contains(&"broken-issuance"));
}
