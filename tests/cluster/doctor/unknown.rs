//! What doctor could not see is never called healthy.

use serde_json::json;

use crate::doctor::fixture::account::{Account, rule};
use crate::doctor::fixture::installation::Installation;
use crate::doctor::fixture::listener::Silent;
use crate::support::certificates::Authority;
use crate::support::command::run;

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_silent_replica_beside_a_good_one() {
    let (web, silent) = (Installation::healthy(), Silent::start());
    web.add_pod("server-1", silent.port());

    let diagnosis = web.diagnose(&[]);

    assert_eq!(
        (diagnosis.rules(), diagnosis.verdicts()),
        (vec![], vec!["unknown"])
    );
    diagnosis.assert_notice("Pod/server-1: no answer within 5 s");
    assert_eq!(silent.connections(), 1);
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn strict_fails_on_what_could_not_be_seen() {
    let (web, authority) = (Installation::new("web"), Authority::new("web CA"));
    web.deploy(&[], &[]);
    web.serve(&web.issue(&authority));
    web.register(&authority.bundle());

    web.diagnose(&["--strict"]).assert_healthy();
    assert_eq!(web.diagnose(&["--probe=none"]).code, Some(0));
    let strict = web.diagnose(&["--probe=none", "--strict"]);
    assert_eq!(strict.code, Some(1));
    assert!(strict.stderr.contains("could not check 1 CA bundle"));
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn strict_fails_on_a_kind_that_could_not_be_listed() {
    let web = Installation::new("web");
    let account = Account::with_rules(web.cluster, &[rule(&["list"], &["apiservices"])]);
    let mut doctor = web.caulk();
    doctor.args(["doctor", "-n", &web.name]);
    doctor.env("KUBECONFIG", account.kubeconfig());

    run(&mut doctor).succeeds();
    let outcome = run(doctor.arg("--strict")).fails_with("could not list any Validating");
    assert_eq!(outcome.code, Some(1));
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_certificate_that_only_a_probe_would_show() {
    let (web, authority) = (Installation::new("web"), Authority::new("web CA"));
    web.deploy(&[], &[]);
    web.serve(&web.issue(&authority));
    web.register(&authority.bundle());

    assert_eq!(web.diagnose(&["--probe=none"]).verdicts(), ["unknown"]);
    web.diagnose(&[]).assert_healthy();
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_url_is_never_dialled_and_its_path_is_never_shown() {
    let (web, listener) = (Installation::new("web"), Silent::start());
    let mut configuration = web.configuration("");
    let url = format!("https://127.0.0.1:{}/token-in-the-path", listener.port());
    configuration["webhooks"][0]["clientConfig"] =
        json!({"url": url, "caBundle": Authority::new("web CA").bundle()});
    web.api.create(&configuration);

    for flags in [
        &["--probe=forward"][..],
        &["--probe=direct"],
        &["--fix", "--yes"],
    ] {
        let diagnosis = web.diagnose(flags);
        assert_eq!(diagnosis.verdicts(), ["unknown"]);
        assert!(!diagnosis.report.to_string().contains("token-in-the-path"));
    }
    assert_eq!(listener.connections(), 0);
}
