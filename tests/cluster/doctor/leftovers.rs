//! Objects that outlive what they depend on.

use serde_json::json;

use crate::doctor::fixture::diagnosis::{Diagnosis, assert_says};
use crate::doctor::fixture::installation::{DEPLOYMENT, Installation, TLS_SECRET};
use crate::support::api;
use crate::support::certificates::Authority;

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_configuration_that_an_uninstall_left_behind() {
    let web = Installation::healthy();
    for (kind, name) in [
        ("Service", web.service.as_str()),
        ("Deployment", DEPLOYMENT),
        ("Secret", TLS_SECRET),
    ] {
        web.api.delete(&api::path(kind, &web.name, name)).unwrap();
    }

    let diagnosis = web.diagnose(&[]);

    diagnosis.assert_broken_by(&["missing-service"]);
    let finding = diagnosis.finding("missing-service");
    assert_says(
        &finding["message"],
        "an uninstall may have left this behind",
    );
    assert_says(
        &finding["help"],
        &format!("kubectl delete validatingwebhookconfiguration {}", web.name),
    );
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_workload_whose_account_is_gone() {
    let web = Installation::new("web");
    web.deploy(&[], &[]);
    web.create("ServiceAccount", "runner", json!({}));
    let deployment = api::path("Deployment", &web.name, DEPLOYMENT);
    web.api.set(
        "helm",
        &deployment,
        "/spec/template/spec/serviceAccountName",
        "runner",
    );
    let diagnose = || Diagnosis::of(web.caulk().args(["doctor", "--namespace", &web.name]));
    assert_eq!(diagnose().rules(), [""; 0]);

    web.api
        .delete(&api::path("ServiceAccount", &web.name, "runner"))
        .unwrap();
    let diagnosis = diagnose();

    assert_eq!(
        (diagnosis.rules(), diagnosis.code),
        (vec!["missing-service-account"], Some(1))
    );
    let finding = diagnosis.finding("missing-service-account");
    assert_says(&finding["message"], "the account runner is missing");
    assert_says(
        &finding["help"],
        "set serviceaccount deployment/server default",
    );
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_backend_whose_mounted_secret_is_gone() {
    let web = Installation::new("web");
    web.deploy(&[TLS_SECRET], &[]);
    web.register(&Authority::new("web CA").bundle());

    let diagnosis = web.diagnose(&[]);

    diagnosis.assert_broken_by(&["missing-service", "missing-tls-secret"]);
    assert_says(
        &diagnosis.finding("missing-tls-secret")["message"],
        TLS_SECRET,
    );
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_service_whose_only_endpoint_is_not_ready() {
    let web = Installation::healthy();
    let slice = json!({
        "metadata": {"labels": {"kubernetes.io/service-name": web.service}},
        "addressType": "FQDN",
        "endpoints": [{"addresses": ["server-0.caulk.test"], "conditions": {"ready": false}}],
    });
    web.create("EndpointSlice", "server", slice);
    web.diagnose(&[]).assert_broken_by(&["missing-service"]);

    web.api.set(
        "kubelet",
        &api::path("EndpointSlice", &web.name, "server"),
        "/endpoints/0/conditions/ready",
        true,
    );
    web.diagnose(&[]).assert_healthy();
}
