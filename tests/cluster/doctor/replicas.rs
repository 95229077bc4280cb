//! Each pod is asked what it serves, through the API server's port-forward.

use time::Duration;

use crate::doctor::fixture::diagnosis::assert_says;
use crate::doctor::fixture::installation::Installation;
use crate::support::backend::Backend;
use crate::support::certificates::{Authority, Pair};

fn add_replica(web: &Installation, pair: &Pair) -> Backend {
    let replica = Backend::start();
    replica.serve(pair);
    web.add_pod("server-1", replica.port());
    replica
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn one_replica_that_is_behind_its_secret_needs_a_restart_and_no_new_bundle() {
    let web = Installation::healthy();
    let _stale = add_replica(&web, &web.issue(&Authority::new("previous CA")));
    let bundle = web.live_bundle();

    let diagnosis = web.diagnose(&["--fix", "--yes"]);

    diagnosis.assert_broken_by(&["ca-mismatch"]);
    let finding = diagnosis.finding("ca-mismatch");
    assert_says(
        &finding["message"],
        "Pod/server-1 serves an older certificate than Secret/serving-tls",
    );
    assert_says(&finding["help"], "rollout restart deployment/server");
    assert_eq!(web.live_bundle(), bundle);
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn replicas_that_agree_with_their_secret_put_the_blame_on_the_bundle() {
    let (web, authority) = Installation::drifted();
    let _second = add_replica(&web, &web.issue(&authority));

    let diagnosis = web.diagnose(&[]);

    diagnosis.assert_broken_by(&["ca-mismatch"]);
    assert_says(
        &diagnosis.finding("ca-mismatch")["message"],
        "the bundle does not verify",
    );
    assert_eq!(diagnosis.finding("ca-mismatch")["fixable"], true);
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_secret_that_is_ahead_of_both_pod_and_bundle_is_an_outage_in_waiting() {
    let (web, previous, current) = (
        Installation::new("web"),
        Authority::new("previous CA"),
        Authority::new("new CA"),
    );
    let renewed = web.running(&current);
    web.backend.serve(&web.issue(&previous));
    web.register(&previous.bundle());
    assert_says(
        &web.diagnose(&[]).finding("ca-mismatch")["message"],
        "calls work only until the pods restart",
    );

    assert_eq!(web.diagnose(&["--fix", "--yes"]).code, Some(0));

    web.call().expect("the fix keeps the CA of the running pod");
    web.backend.serve(&renewed);
    web.call().expect("the fix adds the CA of the Secret");
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_replica_that_missed_a_renewal_is_named() {
    let (web, authority) = (Installation::new("web"), Authority::new("web CA"));
    web.running(&authority);
    web.register(&authority.bundle());
    let _stale = add_replica(
        &web,
        &authority.issue_valid(&[&web.host()], &(Duration::hours(-9)..Duration::hours(-1))),
    );

    let diagnosis = web.diagnose(&[]);

    diagnosis.assert_broken_by(&["cert-expired"]);
    assert_says(diagnosis.finding("cert-expired"), "Pod/server-1");
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_replica_that_serves_another_name_is_named() {
    let (web, authority) = (Installation::new("web"), Authority::new("web CA"));
    web.running(&authority);
    web.register(&authority.bundle());
    let _misnamed = add_replica(&web, &authority.issue(&["other.default.svc"]));

    let diagnosis = web.diagnose(&[]);

    diagnosis.assert_broken_by(&["cert-name-mismatch"]);
    assert_says(diagnosis.finding("cert-name-mismatch"), "Pod/server-1");
}
