//! What works gets no finding, whoever wrote its bundle.

use serde_json::json;

use crate::doctor::fixture::installation::Installation;
use crate::support::certificates::Authority;
use crate::support::command::run;
use crate::support::helm::{Helm, Mode};

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_bundle_that_helm_wrote() {
    let (web, authority) = (Installation::new("web"), Authority::new("web CA"));
    web.running(&authority);
    let helm = Helm::new(Mode::Helm4, web.cluster, &web.name);
    helm.deploy(
        "install",
        "web",
        &web.chart(&authority.bundle()),
        &json!({}),
    )
    .succeeds();
    web.call().unwrap();

    let diagnosis = web.diagnose(&["--fail-on=note"]);

    diagnosis.assert_healthy();
    assert_eq!(diagnosis.point()["source"], "secret");
    assert_eq!(diagnosis.point()["lastWriter"], "helm");
    assert_eq!(diagnosis.point()["release"], format!("{}/web", web.name));
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_bundle_that_an_injector_wrote() {
    let (web, authority) = (Installation::new("web"), Authority::new("web CA"));
    web.running(&authority);
    web.register_injected(&authority.bundle());
    web.call().unwrap();

    let diagnosis = web.diagnose(&["--fail-on=note"]);

    diagnosis.assert_healthy();
    assert_eq!(diagnosis.point()["source"], "cert-manager");
    assert_eq!(diagnosis.point()["lastWriter"], "cainjector");
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn every_probe_agrees() {
    let web = Installation::healthy();
    for probe in ["--probe=forward", "--probe=direct", "--probe=none"] {
        web.diagnose(&[probe]).assert_healthy();
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn the_report_has_a_paragraph_for_the_backend() {
    let web = Installation::healthy();

    let report = run(&mut web.doctor(&[])).succeeds().stdout;

    let backend = format!("{}/{}:{}", web.name, web.service, web.backend.port());
    let first_line = format!("healthy   backend {backend}, source secret");
    assert!(report.starts_with(&first_line), "{report}");
    let object = format!("validating/{} ({})", web.name, web.webhook());
    assert!(report.contains(&object), "{report}");
}
