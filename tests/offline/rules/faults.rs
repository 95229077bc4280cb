//! The faults that charts ship, each beside its nearest healthy twin.

use serde_json::{Value, json};
use time::Duration;

use crate::fixtures::objects::{
    self, API_BUNDLE, BUNDLE, CRD, CRD_BUNDLE, HOST, INJECT_FROM, Objects, WEBHOOK, injected,
    new_pair, plain_app, serving,
};
use crate::fixtures::project::verdicts;
use crate::fixtures::report::NOTHING;
use crate::fixtures::table::assert_rows;
use crate::support::certificates::{Authority, base64};

/// Each fault is a name, a variation on `healthy`, and its findings, joined by commas.
#[track_caller]
fn assert_twins<const N: usize>(healthy: &Objects, faults: [(&str, Objects, &str); N]) {
    assert_eq!(verdicts(healthy), NOTHING, "the healthy twin has findings");
    assert_rows(
        faults.map(|(name, faulty, expected)| (name, verdicts(&faulty).join(", "), expected)),
    );
}

#[test]
fn a_bundle_beside_a_writer() {
    for healthy in [
        injected(),
        objects::patched_by_job(),
        objects::self_patching(),
    ] {
        let with = |bundle: Value| healthy.clone().set(BUNDLE, bundle);
        let expired = Authority::valid("old CA", Duration::days(-9)..Duration::days(-1));
        assert_twins(
            &healthy,
            [
                ("empty", with("".into()), "error placeholder-ca-bundle"),
                ("null", with(Value::Null), "error placeholder-ca-bundle"),
                (
                    "a newline",
                    with("Cg==".into()),
                    "error placeholder-ca-bundle",
                ),
                (
                    "a variable",
                    with("${CA_BUNDLE}".into()),
                    "error placeholder-ca-bundle",
                ),
                (
                    "an expired literal",
                    with(expired.bundle().into()),
                    "error hardcoded-ca-bundle",
                ),
            ],
        );
    }
}

#[test]
fn a_bundle_beside_an_injector_on_each_kind_of_trust_point() {
    for (object, kind, field) in [
        (objects::conversion_crd(), CRD, CRD_BUNDLE),
        (objects::api_service(), "APIService", API_BUNDLE),
    ] {
        let healthy =
            injected()
                .without(WEBHOOK)
                .with(object)
                .annotate(kind, INJECT_FROM, "apps/hook-cert");
        assert_twins(
            &healthy,
            [
                (
                    "a placeholder",
                    healthy.clone().set(field, "Cg=="),
                    "error placeholder-ca-bundle",
                ),
                (
                    "a literal",
                    healthy.clone().set(field, objects::unrelated_bundle()),
                    "error hardcoded-ca-bundle",
                ),
            ],
        );
    }
}

#[test]
fn broken_wiring() {
    let naming = |target| injected().annotate(WEBHOOK, INJECT_FROM, target);
    let short_names = injected().set("Certificate/spec/dnsNames", json!(["hook", "hook.apps"]));
    assert_twins(
        &injected(),
        [
            (
                "another Certificate",
                naming("apps/other"),
                "error broken-injection",
            ),
            (
                "another namespace",
                naming("default/hook-cert"),
                "error broken-injection",
            ),
            (
                "a Certificate out of sight",
                injected().without("Certificate"),
                "warning broken-injection",
            ),
            ("no full DNS name", short_names, "error cert-name-mismatch"),
            (
                "a renamed Service",
                injected().set("Service/metadata/name", "other"),
                "error missing-service",
            ),
            (
                "no port 443",
                injected().set("Service/spec/ports/0/port", 9443),
                "error missing-service",
            ),
            (
                "a Service out of sight",
                injected().without("Service"),
                "warning missing-service",
            ),
        ],
    );
}

#[test]
fn mutually_exclusive_fields() {
    let healthy = plain_app()
        .mounting("settings")
        .set_pod(
            "containers/0/livenessProbe",
            json!({"httpGet": {"port": 80}, "exec": null}),
        )
        .set("Service/spec/ports/0/nodePort", Value::Null)
        .set(
            "Deployment/spec/strategy",
            json!({"type": "Recreate", "rollingUpdate": null}),
        );
    let with = |field, value| healthy.clone().set(field, value);
    let with_pod = |field, value| healthy.clone().set_pod(field, value);
    assert_twins(
        &healthy,
        [
            (
                "rollingUpdate",
                with("Deployment/spec/strategy/rollingUpdate", json!({})),
                "error orphaned-field",
            ),
            (
                "nodePort",
                with("Service/spec/ports/0/nodePort", json!(30443)),
                "error orphaned-field",
            ),
            (
                "traffic policy",
                with("Service/spec/externalTrafficPolicy", json!("Local")),
                "error orphaned-field",
            ),
            (
                "two handlers",
                with_pod("containers/0/livenessProbe/exec", json!({})),
                "error conflicting-fields",
            ),
            (
                "two volume sources",
                with_pod("volumes/0/emptyDir", json!({})),
                "error conflicting-fields",
            ),
        ],
    );
}

#[test]
fn deadlocks() {
    let on_pods = || injected().catching("pods");
    let on_leases = injected()
        .catching("leases")
        .set_webhook("rules/0/apiGroups", json!(["coordination.k8s.io"]));
    let conditional = on_pods().set_webhook(
        "matchConditions",
        json!([{"name": "some", "expression": "true"}]),
    );
    let opted_in =
        on_pods().set_webhook("objectSelector", json!({"matchLabels": {"inject": "true"}}));
    assert_twins(
        &on_pods().set_webhook("failurePolicy", "Ignore"),
        [
            (
                "its own pods",
                on_pods().exempting(&["kube-system"]),
                "error webhook-deadlock",
            ),
            (
                "Helm's Secrets",
                injected().catching("secrets"),
                "error webhook-deadlock",
            ),
            (
                "kube-system",
                on_pods().exempting(&["apps"]),
                "warning webhook-deadlock",
            ),
            ("leases", on_leases, "warning webhook-deadlock"),
            (
                "behind matchConditions",
                conditional,
                "note webhook-deadlock",
            ),
            ("only pods that opt in", opted_in, ""),
        ],
    );
}

#[test]
fn a_certificate_hook_that_does_not_run_in_time() {
    let on = |events| objects::patched_by_job().annotate("Job", "helm.sh/hook", events);
    assert_twins(
        &on("post-install,post-upgrade"),
        [
            ("a test", on("test"), "error no-ca-source"),
            ("at uninstall", on("pre-delete"), "error no-ca-source"),
        ],
    );
}

#[test]
fn no_usable_source() {
    let authority = Authority::new("test CA");
    let pair = authority.issue(&[HOST]);
    let with = |bundle: String| serving(&pair).set(BUNDLE, bundle);
    let glued = Authority::new("other").pem().trim_end().to_owned() + &authority.pem();
    assert_twins(
        &serving(&pair),
        [
            (
                "no Secret and no bundle",
                serving(&pair).without("Secret").unset(BUNDLE),
                "error no-ca-source",
            ),
            (
                "no backend in sight",
                objects::without_source().without("Deployment"),
                "warning no-ca-source",
            ),
            (
                "a Secret from outside",
                serving(&pair).without("Secret"),
                "note no-ca-source",
            ),
            (
                "PEM without base64",
                with(authority.pem()),
                "error invalid-ca-bundle",
            ),
            (
                "DER",
                with(base64(authority.der())),
                "error invalid-ca-bundle",
            ),
            ("glued PEMs", with(base64(glued)), "error invalid-ca-bundle"),
            (
                "a private key",
                with(base64(authority.pem() + &pair.key)),
                "error invalid-ca-bundle",
            ),
            (
                "the right name on the wrong key",
                with(new_pair().bundle()),
                "error ca-mismatch",
            ),
        ],
    );
}

#[test]
fn a_ca_that_ends_before_its_certificate() {
    let ending_in = |days| {
        let authority = Authority::valid("test CA", Duration::days(-90)..Duration::days(days));
        serving(&authority.issue_valid(&[HOST], &(Duration::days(-90)..Duration::days(365))))
    };
    assert_twins(
        &ending_in(90),
        [
            ("soon", ending_in(7), "warning cert-expiring"),
            ("already", ending_in(-1), "error cert-expired"),
        ],
    );
}

#[test]
fn skipped_verification_beside_a_ca() {
    let healthy = injected().without(WEBHOOK).with(objects::api_service());
    let healthy = healthy.annotate("APIService", INJECT_FROM, "apps/hook-cert");
    let beside_injector = healthy
        .clone()
        .set("APIService/spec/insecureSkipTLSVerify", true);
    let beside_bundle = objects::insecure().set(API_BUNDLE, objects::unrelated_bundle());
    assert_twins(
        &healthy,
        [
            ("an injector", beside_injector, "error insecure-api-service"),
            ("a bundle", beside_bundle, "error insecure-api-service"),
        ],
    );
}

#[test]
fn an_account_out_of_sight() {
    let missing = || plain_app().without("ServiceAccount");
    let test = missing().annotate("Deployment", "helm.sh/hook", "test");
    assert_twins(
        &plain_app(),
        [
            ("of a server", missing(), "warning missing-service-account"),
            ("of a test", test, "note missing-service-account"),
        ],
    );
}

#[test]
fn an_annotation_without_its_certificate() {
    let dangling = |objects: Objects| objects.annotate(WEBHOOK, INJECT_FROM, "apps/absent");
    let rows = [
        ("a bundle that verifies", serving(&new_pair()), "note"),
        (
            "a Secret from outside",
            objects::with_outside_secret(),
            "warning",
        ),
        ("the backend's has another name", injected(), "error"),
    ];
    assert_rows(rows.map(|(name, objects, severity)| {
        let mut found = verdicts(&dangling(objects));
        found.retain(|verdict| verdict.ends_with("broken-injection"));
        (name, found, [format!("{severity} broken-injection")])
    }));
}

#[test]
fn an_expired_bundle_matters_only_where_it_is_used() {
    let expired = Authority::valid("old CA", Duration::days(-9)..Duration::days(-1));
    let with_versions = |count| {
        let crd = Objects(vec![objects::conversion_crd()]).set(CRD_BUNDLE, expired.bundle());
        let crd = crd.set(&format!("{CRD}/spec/versions"), vec![json!({}); count]);
        verdicts(&crd).contains(&"error cert-expired".to_owned())
    };
    assert_eq!([with_versions(1), with_versions(2)], [false, true]);
}

#[test]
fn a_conversion_that_is_never_called_gets_notes_only() {
    let with_versions = |count| {
        let objects = injected().without(WEBHOOK).with(objects::conversion_crd());
        objects
            .annotate(CRD, INJECT_FROM, "apps/hook-cert")
            .set(&format!("{CRD}/spec/versions"), vec![json!({}); count])
            .set("Service/spec/ports/0/port", 8443)
    };
    assert_eq!(verdicts(&with_versions(1)), ["note missing-service"]);
    assert_eq!(verdicts(&with_versions(2)), ["error missing-service"]);
}

#[test]
fn two_spellings_of_an_account() {
    let also = |account| plain_app().set_pod("serviceAccount", account);
    assert_twins(
        &plain_app(),
        [
            (
                "that agree",
                also("hook"),
                "note deprecated-service-account",
            ),
            (
                "of which a hook has only the old one",
                also("hook")
                    .set_pod("serviceAccountName", json!(null))
                    .annotate("Deployment", "helm.sh/hook", "post-install"),
                "note deprecated-service-account",
            ),
            (
                "that differ",
                also("other"),
                "error deprecated-service-account",
            ),
        ],
    );
}

#[test]
fn an_empty_request_for_a_secret_hides_the_one_for_a_certificate() {
    let annotation = format!("{WEBHOOK}/metadata/annotations");
    for empty in [json!(""), json!(null)] {
        let mut annotations = injected().get(&annotation);
        annotations["cert-manager.io/inject-ca-from-secret"] = empty;
        let verdicts = verdicts(&injected().set(&annotation, annotations));
        assert_eq!(verdicts, ["error broken-injection"]);
    }
}
