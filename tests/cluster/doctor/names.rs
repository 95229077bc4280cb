//! Choosing trust points by the names that an error message gives.

use serde_json::json;

use crate::doctor::fixture::diagnosis::Diagnosis;
use crate::doctor::fixture::installation::Installation;
use crate::support::certificates::Authority;
use crate::support::command::run;
use crate::support::helm::{Helm, Mode};

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn the_webhook_in_the_api_servers_error_can_be_pasted_with_its_punctuation() {
    let (web, _) = Installation::drifted();
    let error = web.call().unwrap_err();
    let pasted = error
        .split_once("failed calling webhook ")
        .unwrap()
        .1
        .split(' ')
        .next()
        .unwrap();
    assert_eq!(pasted, format!("\"{}\":", web.webhook()));

    Diagnosis::of(web.caulk().args(["doctor", pasted])).assert_broken_by(&["ca-mismatch"]);
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_trust_point_goes_by_every_name_that_kubectl_or_an_error_gives_it() {
    let (web, _bystander) = (Installation::healthy(), Installation::drifted());
    for name in [
        web.host(),
        format!("{}:{}", web.host(), web.backend.port()),
        format!(
            "https://{}:{}/validate?timeout=10s",
            web.host(),
            web.backend.port()
        ),
        format!("validating/{}", web.name),
        format!("ValidatingWebhookConfiguration/{}", web.name),
        format!("validatingwebhookconfigurations/{}", web.name),
        format!(
            "validatingwebhookconfiguration.admissionregistration.k8s.io/{}",
            web.name
        ),
    ] {
        Diagnosis::of(web.caulk().args(["doctor", &name])).assert_healthy();
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_namespace_selects_the_backends_in_it() {
    let (web, _bystander) = (Installation::healthy(), Installation::drifted());

    Diagnosis::of(web.caulk().args(["doctor", "--namespace", &web.name])).assert_healthy();
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_name_that_matches_nothing_is_an_error() {
    let web = Installation::healthy();
    for name in [
        "no-such-webhook".to_owned(),
        format!("crd/{}", web.name),
        format!("mutating/{}", web.name),
    ] {
        let outcome = run(&mut web.doctor(&[&name])).fails_with(&format!("is called {name:?}"));
        assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(2), ""));
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn the_whole_error_can_be_pasted_with_or_without_quotes() {
    let ((web, _), _bystander) = (Installation::drifted(), Installation::healthy());
    let error = format!("Error: UPGRADE FAILED: {}", web.call().unwrap_err());
    for words in [vec![&*error], error.split(' ').collect()] {
        Diagnosis::of(web.caulk().arg("doctor").args(words)).assert_broken_by(&["ca-mismatch"]);
    }
    run(web.caulk().args(["doctor", "Error: it is all broken"])).fails_with("names no webhook");
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_release_or_a_service_stands_for_its_bundles_and_a_slip_gets_a_suggestion() {
    let (web, authority) = (Installation::new("ledger"), Authority::new("right CA"));
    web.running(&authority);
    let chart = web.chart(&authority.bundle());
    Helm::new(Mode::Helm3, web.cluster, &web.name)
        .deploy("install", "bookkeeping", &chart, &json!({}))
        .succeeds();
    for name in ["bookkeeping", "ledger-webhook", "svc/ledger-webhook"] {
        Diagnosis::of(web.caulk().args(["doctor", name])).assert_healthy();
    }
    run(web.caulk().args(["doctor", "bookeeping"])).fails_with("did you mean \"bookkeeping\"");
}
