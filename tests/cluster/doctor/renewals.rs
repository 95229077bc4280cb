//! Chains that work today, and that are about to end.

use time::Duration;

use crate::doctor::fixture::diagnosis::assert_says;
use crate::doctor::fixture::installation::{BUNDLE, Installation};
use crate::support::certificates::{Authority, Validity, base64};

fn days(from: i64, to: i64) -> Validity {
    Duration::days(from)..Duration::days(to)
}

/// A backend whose certificate is valid for `leaf`, and whose bundle an injector keeps.
fn injected(authority: &Authority, leaf: &Validity) -> Installation<'static> {
    let web = Installation::new("web");
    web.running_with(&authority.issue_valid(&[&web.host()], leaf));
    web.register_injected(&authority.bundle());
    web
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_ca_that_ends_before_its_certificate_is_due() {
    let web = injected(&Authority::valid("web CA", days(-80, 10)), &days(-80, 285));

    let today = web.diagnose(&[]);
    today.assert_at_risk("cert-expiring", "before that certificate does");

    let later = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(12 * 24);
    let later = web.diagnose(&[&format!("--now={later}")]);
    later.assert_broken_by(&["cert-expired"]);
    assert_eq!(later.point()["expires"], today.point()["expires"]);
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn short_lives_are_no_fault_while_renewals_come_in_time() {
    for (authority, leaf) in [
        (days(-70, 20), days(-5, 25)),
        (days(-1, 1), days(-1, 1)),
        (days(-1, 60), days(-1, 365)),
    ] {
        let web = injected(&Authority::valid("web CA", authority), &leaf);
        web.diagnose(&[]).assert_healthy();
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_ca_that_was_issued_again_with_its_key_takes_over() {
    let old = Authority::valid("web CA", days(-80, 10));
    let key = rcgen::KeyPair::from_pem(&old.key().serialize_pem()).unwrap();
    let new = Authority::with_key("web CA", days(-1, 900), key);
    let web = Installation::new("web");
    web.running_with(&old.issue_valid(&[&web.host()], &days(-80, 285)));
    web.register_injected(&base64(old.pem() + &new.pem()));

    web.diagnose(&[]).assert_healthy();
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_pod_that_missed_a_renewal_fails_once_the_end_is_near() {
    let authority = Authority::valid("web CA", days(-400, 3000));
    let web = injected(&authority, &days(-1, 89));
    let serve = |validity| {
        web.backend
            .serve(&authority.issue_valid(&[&web.host()], &validity))
    };

    serve(days(-70, 20));
    let diagnosis = web.diagnose(&[]);
    diagnosis.assert_at_risk("cert-expiring", "holds a newer one");
    assert_says(
        &diagnosis.finding("cert-expiring")["help"],
        "rollout restart",
    );
    web.call().expect("calls still work");

    serve(days(-30, 60));
    let diagnosis = web.diagnose(&[]);
    assert_eq!(diagnosis.finding("cert-expiring")["severity"], "warning");
    assert_eq!(diagnosis.code, Some(0));

    // The renewal was due this very minute, and the kubelet has yet to pass it on.
    serve(days(-60, 30));
    web.diagnose(&[]).assert_healthy();
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_certificate_that_its_issuer_lets_run_out() {
    let web = injected(&Authority::valid("web CA", days(-400, 3000)), &days(-87, 3));

    web.diagnose(&[])
        .assert_at_risk("cert-expiring", "has not been renewed");
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_controller_may_renew_on_the_last_day() {
    let (web, authority) = (
        Installation::new("web"),
        Authority::valid("CA", days(-700, 3)),
    );
    web.running(&authority);
    web.register("");
    web.api
        .set("olm", &web.configuration_path(), BUNDLE, authority.bundle());

    let diagnosis = web.diagnose(&[]);

    assert_eq!(diagnosis.finding("cert-expiring")["severity"], "warning");
    assert_eq!(diagnosis.code, Some(0));
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_certificate_that_nothing_renews_fails_in_its_last_week() {
    for (left, verdict, code) in [(20, "healthy", 0), (3, "at-risk", 1)] {
        let authority = Authority::valid("web CA", days(-300, left));
        let web = Installation::new("web");
        web.running(&authority);
        web.register(&authority.bundle());

        let diagnosis = web.diagnose(&[]);

        assert_eq!(diagnosis.rules(), ["cert-expiring"]);
        assert_eq!(
            (diagnosis.verdicts(), diagnosis.code),
            (vec![verdict], Some(code))
        );
    }
}
