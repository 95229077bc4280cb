//! `broken-issuance`: from the backend's Certificate to its root.

use serde_json::{Value, json};

use crate::fixtures::objects::{INJECT_FROM, Objects, WEBHOOK, injected, issuer, namespaced};
use crate::fixtures::upgrade::{Upgrade, assert_charts};

const WARNING: &str = "warning broken-issuance";
const NOTE: &str = "note broken-issuance";
const ERROR: &str = "error broken-issuance";

fn certificate(name: &str, spec: Value) -> Value {
    namespaced(
        "cert-manager.io/v1",
        "Certificate",
        name,
        json!({"spec": spec}),
    )
}

fn issued_by(reference: Value) -> Objects {
    injected().set("Certificate/spec/issuerRef", reference)
}

#[test]
fn the_issuer_must_be_in_the_chart_or_come_from_elsewhere() {
    let public = json!({"kind": "ClusterIssuer", "name": "public"});
    let external = json!({"group": "example.com", "kind": "Issuer", "name": "outside"});
    let unrelated = certificate(
        "web",
        json!({"secretName": "web", "issuerRef": {"name": "x"}}),
    );
    assert_charts([
        ("healthy", injected(), ""),
        ("misnamed", issued_by(json!({"name": "other"})), WARNING),
        ("absent", injected().without("Issuer"), NOTE),
        ("unnamed", issued_by(json!({})), ERROR),
        (
            "another kind",
            issued_by(json!({"kind": "ClusterIssuer", "name": "issuer"})),
            ERROR,
        ),
        (
            "another namespace",
            injected().set("Issuer/metadata/namespace", "other"),
            WARNING,
        ),
        (
            "named after the release",
            issued_by(json!({"name": "lint-rel-issuer"})),
            ERROR,
        ),
        ("the cluster's", issued_by(public), ""),
        ("external", issued_by(external), ""),
        ("not the backend's", injected().with(unrelated), ""),
        (
            "an old Issuer",
            injected().set("Issuer/apiVersion", "cert-manager.io/v1beta1"),
            ERROR,
        ),
        (
            "old",
            injected().set("Certificate/apiVersion", "cert-manager.io/v1alpha2"),
            ERROR,
        ),
    ]);
}

#[test]
fn an_absent_issuer_is_settled_by_the_cluster() {
    let without = injected().without("Issuer");
    assert_eq!(Upgrade::from(without.clone()).verdicts(&without), [ERROR]);
    assert_eq!(Upgrade::from(injected()).verdicts(&without), [""; 0]);
}

#[test]
fn the_injected_certificate_must_sign_what_the_backend_mounts() {
    let second = json!({
        "secretName": "second-tls",
        "dnsNames": ["hook.apps.svc"],
        "issuerRef": {"name": "issuer"},
    });
    let sibling = || {
        injected()
            .with(certificate("second", second.clone()))
            .mounting("second-tls")
    };
    let unmounted = || {
        injected()
            .unset_pod("volumes")
            .unset_pod("containers/0/volumeMounts")
    };
    let elsewhere = injected()
        .set("Certificate/metadata/namespace", "other")
        .set("Issuer/metadata/namespace", "other")
        .annotate(WEBHOOK, INJECT_FROM, "other/hook-cert");
    let flag = json!(["--secret=hook-tls"]);
    assert_charts([
        (
            "another Secret",
            injected().mounting("other-tls"),
            "error missing-reference, warning broken-issuance",
        ),
        ("another namespace", elsewhere, WARNING),
        ("none", unmounted(), NOTE),
        (
            "read through the API",
            unmounted().set_pod("containers/0/args", flag),
            "",
        ),
        ("a self-signed sibling", sibling(), WARNING),
        (
            "a sibling",
            sibling().set("Issuer/spec", json!({"ca": {"secretName": "ca"}})),
            "",
        ),
    ]);
}

#[test]
fn an_issuer_must_read_the_secret_of_the_charts_ca() {
    let outside = || injected().set("Issuer/spec", json!({"ca": {"secretName": "ca"}}));
    let root = certificate("root", json!({"secretName": "root", "isCA": true}));
    assert_charts([
        ("misnamed", outside().with(root), WARNING),
        ("from outside", outside(), ""),
    ]);
}

#[test]
fn a_ca_must_last_as_long_as_what_it_signs() {
    let lasting = |authority: Value, leaf: Value| {
        let spec = json!({
            "secretName": "root",
            "isCA": true,
            "duration": authority,
            "issuerRef": {"name": "issuer"},
        });
        issued_by(json!({"name": "root"}))
            .set("Certificate/spec/duration", leaf)
            .with(issuer("root", json!({"ca": {"secretName": "root"}})))
            .with(certificate("root", spec))
    };
    assert_charts([
        (
            "the default CA",
            lasting(json!(null), json!("8760h")),
            WARNING,
        ),
        (
            "the default leaf",
            lasting(json!("720h0m0s"), json!(null)),
            WARNING,
        ),
        ("both defaults", lasting(json!(null), json!(null)), ""),
        ("a long CA", lasting(json!("43800h"), json!("8760h")), ""),
    ]);
}
