//! Releases that caulk 0.1 has edited, which carry no `caulk/edits`. Here `sed` makes its edits.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use caulk::pki::{Certificate, Issuer, sha256_hex};
use jiff::Timestamp;
use serde_json::json;

use crate::support::certificates::{Authority, Pair, base64};
use crate::support::command::run;
use crate::support::helm::Mode;
use crate::upgrade::webhook::{PLACEHOLDER, Webhook};

const PLUGIN: &str = "\
apiVersion: v1
type: postrenderer/v1
name: earlier
version: 0.1.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: ${HELM_PLUGIN_DIR}/render
";

/// Runs `helm VERB` with a post-renderer that makes `edits`, which are commands for `sed`.
fn deploy_with_edits(webhook: &Webhook, verb: &str, edits: &[String]) {
    let helm = &webhook.helm;
    let plugins = helm.home().join("earlier-plugins");
    let (folder, renderer) = (plugins.join("earlier"), plugins.join("earlier/render"));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("plugin.yaml"), PLUGIN).unwrap();
    fs::write(&renderer, "#!/bin/sh\nexec sed -f \"$HOME/edits.sed\"\n").unwrap();
    fs::set_permissions(&renderer, Permissions::from_mode(0o700)).unwrap();
    helm.write("edits.sed", edits.join("\n"));
    helm.write("values.json", webhook.values.to_string());

    let mut command = helm.command(verb);
    command
        .arg(&webhook.name)
        .arg(&webhook.chart)
        .args(["--values=values.json", "--disable-openapi-validation"])
        .arg("--post-renderer");
    if is_server_side(helm.mode) || helm.mode == Mode::Helm3Then4 && verb != "install" {
        command.arg("earlier").env("HELM_PLUGINS", plugins);
    } else {
        command.arg(renderer);
    }
    run(&mut command).succeeds();
}

fn is_server_side(mode: Mode) -> bool {
    matches!(mode, Mode::Helm4 | Mode::Helm4ForceConflicts)
}

fn set(key: &str, value: &str) -> String {
    format!("s|{key}: .*|{key}: {value}|")
}

fn remove(key: &str) -> String {
    format!("/{key}: /d")
}

/// A writer's value was left out under server-side apply, and copied otherwise.
fn yield_to_writer(mode: Mode, key: &str, live: &str) -> String {
    if is_server_side(mode) {
        remove(key)
    } else {
        set(key, live)
    }
}

fn secret_keys(pair: &Pair) -> [(&'static str, String); 3] {
    [
        ("tls.crt", base64(&pair.certificate)),
        ("tls.key", base64(&pair.key)),
        ("ca.crt", pair.bundle()),
    ]
}

fn annotate_pods(certificates: &str) -> String {
    let certificates = Certificate::salvage(certificates.as_bytes());
    let mut fingerprints: Vec<_> = certificates.iter().map(Certificate::fingerprint).collect();
    fingerprints.sort_unstable();
    let checksum = sha256_hex(fingerprints.concat().as_bytes());
    format!("/^    metadata:$/a\\\n      annotations: {{caulk/certificate-checksum: {checksum}}}")
}

/// Upgrades that find the writer's bundle as caulk 0.1 left it, then one after a rotation.
fn assert_writers_bundle_survives(webhook: &Webhook) {
    for _ in 0..2 {
        webhook.upgrade().through_caulk().succeeds();
        webhook.assert_works();
        webhook.finish_rollout();
    }
    webhook.rotate();
    webhook.upgrade().through_caulk().succeeds();
    webhook.assert_works();
}

/// Two upgrades, which must neither change the pair nor restart the pods.
fn assert_pair_stays_put(webhook: &Webhook, flags: &[&str]) {
    let before = (webhook.mounted_pair(), webhook.pod_template());
    for _ in 0..2 {
        webhook.upgrade().through_caulk_with(flags).succeeds();
        assert_eq!((webhook.mounted_pair(), webhook.pod_template()), before);
        webhook.assert_works();
    }
}

matrix!(literal_removed_at_install);
fn literal_removed_at_install(mode: Mode) {
    let webhook = Webhook::with_literal_ca(mode);
    deploy_with_edits(&webhook, "install", &[remove("caBundle")]);
    webhook.rotate();
    assert_writers_bundle_survives(&webhook);
}

fn assert_yielded_bundle_survives(webhook: &Webhook) {
    webhook.install().succeeds();
    let edit = yield_to_writer(webhook.helm.mode, "caBundle", &webhook.rotate().bundle());
    deploy_with_edits(webhook, "upgrade", &[edit]);
    assert_writers_bundle_survives(webhook);
}

matrix!(bundle_yielded_to_the_backend);
fn bundle_yielded_to_the_backend(mode: Mode) {
    assert_yielded_bundle_survives(&Webhook::with_literal_ca(mode));
}

matrix!(bundle_yielded_to_a_writer_out_of_sight);
fn bundle_yielded_to_a_writer_out_of_sight(mode: Mode) {
    let values = json!({"caBundle": Authority::new("hard-coded").bundle()});
    assert_yielded_bundle_survives(&Webhook::new(mode, values));
}

matrix!(keys_yielded_to_a_rotator);
fn keys_yielded_to_a_rotator(mode: Mode) {
    let empty = json!({"tls.crt": "", "tls.key": "", "ca.crt": ""});
    let webhook = Webhook::new(mode, json!({"patcher": "backend", "secretData": empty}));
    webhook.install().succeeds();
    let pair = webhook.rotate();
    let (path, data) = (webhook.path("Secret", "-tls"), pair.secret_data());
    webhook
        .api
        .merge("controller", &path, &json!({"data": data}));
    let mut edits =
        Vec::from(secret_keys(&pair).map(|(key, live)| yield_to_writer(mode, key, &live)));
    if mode == Mode::Helm3Force {
        edits.push(format!(
            "/^    clientConfig:/a\\\n      caBundle: {}",
            pair.bundle()
        ));
    }
    deploy_with_edits(&webhook, "upgrade", &edits);

    assert_pair_stays_put(&webhook, &[]);
}

matrix!(old_ca_kept_beside_a_new_one);
fn old_ca_kept_beside_a_new_one(mode: Mode) {
    let mut webhook = Webhook::new(mode, json!({}));
    let (old, new) = (webhook.new_pair(), webhook.new_pair());
    webhook.supply(&old);
    webhook.install().succeeds();
    webhook.restart();
    webhook.supply(&new);
    let edits = [
        set("caBundle", &base64(new.authority.clone() + &old.authority)),
        annotate_pods(&(new.certificate + &new.authority)),
    ];
    deploy_with_edits(&webhook, "upgrade", &edits);

    let pods = webhook.pod_template();
    webhook.assert_old_ca_retires(&[]);
    assert_eq!(webhook.pod_template(), pods);
}

matrix!(regenerated_pair_kept);
fn regenerated_pair_kept(mode: Mode) {
    let webhook = Webhook::of_chart(mode, "genca", json!({}));
    webhook.install().succeeds();
    webhook.restart();
    let pair = webhook.mounted_pair();
    let mut edits = Vec::from(secret_keys(&pair).map(|(key, live)| set(key, &live)));
    edits.push(set("caBundle", &pair.bundle()));
    deploy_with_edits(&webhook, "upgrade", &edits);

    assert_pair_stays_put(&webhook, &[]);
}

matrix!(pair_generated_at_install);
fn pair_generated_at_install(mode: Mode) {
    let webhook = Webhook::new(mode, json!({"caBundle": PLACEHOLDER}));
    let (name, namespace, host) = (&webhook.name, &webhook.helm.namespace, webhook.host());
    let names = [
        host.clone(),
        format!("{host}.cluster.local"),
        format!("{name}.{namespace}"),
        name.clone(),
    ];
    let now = Timestamp::now();
    let issued = Issuer::new(now, now).issue(&names).unwrap();
    let pair = Pair {
        certificate: issued.certificate.pem(),
        key: issued.key_pem,
        authority: issued.authority.pem(),
    };
    let edits = [
        set("caBundle", &pair.bundle()),
        annotate_pods(&pair.certificate),
        format!(
            "$a\\\n---\\\napiVersion: v1\\\nkind: Secret\\\nmetadata: {{name: {name}-tls}}\\\n\
             type: kubernetes.io/tls\\\ndata: {}",
            pair.secret_data()
        ),
    ];
    deploy_with_edits(&webhook, "install", &edits);
    webhook.restart();

    assert_pair_stays_put(&webhook, &[]);
    assert_pair_stays_put(&webhook, &["--ca=generate"]);
}
