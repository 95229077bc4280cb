//! `--ca=generate`, on a chart that has a placeholder and no certificate.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};
use jiff::{SignedDuration, Timestamp};
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_RSA_SHA256};
use serde_json::json;
use time::Duration;

use crate::support::certificates::{Authority, base64};
use crate::support::command::run;
use crate::support::helm::Mode;
use crate::support::tools;
use crate::upgrade::webhook::{PLACEHOLDER, Webhook};

const GENERATE: &str = "--ca=generate";

fn without_a_certificate(mode: Mode) -> Webhook {
    Webhook::new(mode, json!({"caBundle": PLACEHOLDER}))
}

fn assert_works_at_install_and_is_stable(webhook: &Webhook, flags: &[&str]) {
    webhook.install().through_caulk_with(flags).succeeds();
    webhook.restart();
    webhook.assert_works();

    let state = || {
        (
            webhook.mounted_pair(),
            webhook.bundle(),
            webhook.pod_template(),
        )
    };
    let installed = state();
    webhook.upgrade().through_caulk_with(flags).succeeds();
    assert_eq!(state(), installed);
    webhook.assert_works();
}

matrix!(works_at_install_and_is_stable);
fn works_at_install_and_is_stable(mode: Mode) {
    assert_works_at_install_and_is_stable(&without_a_certificate(mode), &[GENERATE]);
}

matrix!(renewed_in_the_second_half_of_its_life);
fn renewed_in_the_second_half_of_its_life(mode: Mode) {
    // The API server's clock cannot move, so the install is put six of the ten years in the past.
    let then = format!(
        "--now={:.0}",
        Timestamp::now() - SignedDuration::from_hours(6 * 365 * 24)
    );
    let webhook = without_a_certificate(mode);
    webhook
        .install()
        .through_caulk_with(&[GENERATE, &then])
        .succeeds();
    webhook.restart();
    let (aged, aged_pods) = (webhook.mounted_pair(), webhook.pod_template());

    webhook.upgrade().through_caulk_with(&[GENERATE]).succeeds();
    let (renewed, renewed_pods) = (webhook.mounted_pair(), webhook.pod_template());
    assert_ne!(renewed, aged);
    assert_ne!(renewed_pods, aged_pods, "a new certificate rolls the pods");
    webhook.assert_works_before_and_after_restart();

    webhook.assert_old_ca_retires(&[GENERATE]);
    assert_eq!(
        (webhook.mounted_pair(), webhook.pod_template()),
        (renewed, renewed_pods)
    );
}

matrix!(rotated_on_request);
fn rotated_on_request(mode: Mode) {
    let webhook = without_a_certificate(mode);
    webhook.install().through_caulk_with(&[GENERATE]).succeeds();
    webhook.restart();
    let installed = webhook.mounted_pair();

    let upgrade = webhook
        .upgrade()
        .through_caulk_with(&[GENERATE, "--rotate"]);
    upgrade.succeeds();
    assert_ne!(webhook.mounted_pair(), installed);
    webhook.assert_old_ca_retires(&[GENERATE]);
}

fn assert_signs_with(mode: Mode, key: KeyPair, label: &str, key_der: &[u8]) {
    let authority = Authority::with_key(
        "company-ca",
        Duration::days(-1)..Duration::days(20 * 365),
        key,
    );
    let webhook = without_a_certificate(mode);
    webhook.helm.write("ca.crt", authority.pem());
    webhook.helm.write(
        "ca.key",
        format!(
            "-----BEGIN {label}-----\n{}\n-----END {label}-----\n",
            base64(key_der)
        ),
    );

    assert_works_at_install_and_is_stable(
        &webhook,
        &[GENERATE, "--ca-file=ca.crt", "--ca-key=ca.key"],
    );
    assert_eq!(webhook.bundle(), Some(authority.bundle()));
}

matrix!(own_ca_with_a_pkcs8_key);
fn own_ca_with_a_pkcs8_key(mode: Mode) {
    let key = KeyPair::generate().unwrap();
    let pkcs8 = key.serialize_der();
    assert_signs_with(mode, key, "PRIVATE KEY", &pkcs8);
}

// The key's encoding has no bearing on how Helm applies the result, so one mode is enough for the
// others.

matrix!(own_ca_with_a_pkcs1_key: helm3);
fn own_ca_with_a_pkcs1_key(mode: Mode) {
    /// PKCS#8 is PKCS#1 behind a header, whose length is the same for all common RSA key sizes.
    const PKCS8_HEADER: usize = 26;
    let key = KeyPair::generate_for(&PKCS_RSA_SHA256).unwrap();
    let pkcs8 = key.serialize_der();
    assert_signs_with(mode, key, "RSA PRIVATE KEY", &pkcs8[PKCS8_HEADER..]);
}

matrix!(own_ca_with_a_sec1_key: helm4);
fn own_ca_with_a_sec1_key(mode: Mode) {
    let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap();
    let parsed =
        EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, key.serialized_der()).unwrap();
    let sec1 = parsed.private_key().as_der().unwrap();
    assert_signs_with(mode, key, "EC PRIVATE KEY", sec1.as_ref());
}

matrix!(forgetting_the_flag_carries_the_pair_forward);
fn forgetting_the_flag_carries_the_pair_forward(mode: Mode) {
    let webhook = without_a_certificate(mode);
    webhook.install().through_caulk_with(&[GENERATE]).succeeds();
    webhook.restart();
    let installed = (webhook.mounted_pair(), webhook.pod_template());

    for _ in 0..2 {
        let upgrade = webhook.upgrade().through_caulk_with(&["--fail-on=error"]);
        assert!(
            upgrade
                .succeeds()
                .stderr
                .contains("came from `--ca generate`")
        );
        assert_eq!((webhook.mounted_pair(), webhook.pod_template()), installed);
        webhook.assert_works();
    }
}

matrix!(another_releases_render_gets_no_live_key: helm3);
fn another_releases_render_gets_no_live_key(mode: Mode) {
    let webhook = without_a_certificate(mode);
    webhook.install().through_caulk_with(&[GENERATE]).succeeds();
    let live_key = webhook.secret()["data"]["tls.key"]
        .as_str()
        .unwrap()
        .to_owned();
    let render = |instance: &str| {
        let mut manifest = Vec::new();
        for document in serde_yaml::Deserializer::from_str(&webhook.stored("manifest", 1)) {
            let mut object: serde_json::Value = serde::Deserialize::deserialize(document).unwrap();
            if object.is_object() && object["kind"] != "Secret" {
                if !instance.is_empty() {
                    object["metadata"]["labels"] = json!({"app.kubernetes.io/instance": instance});
                }
                manifest.push(object.to_string());
            }
        }
        webhook.helm.write("render.yaml", manifest.join("\n---\n"));
        let arguments = [
            "render.yaml",
            "--live",
            GENERATE,
            "-n",
            &webhook.helm.namespace,
        ];
        run(webhook.helm.beside(&tools::caulk()).args(arguments))
            .succeeds()
            .stdout
    };
    assert!(render("").contains(&live_key));
    assert!(!render("someone-else").contains(&live_key));
}
