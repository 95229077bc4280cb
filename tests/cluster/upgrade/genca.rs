//! Charts that call `genCA` at every render, while the pod goes on serving its old certificate.

use serde_json::{Value, json};
use time::Duration;

use crate::support::certificates::{Authority, Pair, base64};
use crate::support::command::run;
use crate::support::helm::Mode;
use crate::support::tools;
use crate::upgrade::webhook::{API_SERVICE, Webhook};

fn chart(mode: Mode, values: Value) -> Webhook {
    Webhook::of_chart(mode, "genca", values)
}

fn running(webhook: Webhook) -> Webhook {
    webhook.install().succeeds();
    webhook.restart();
    webhook
}

/// Two upgrades leave the Secret as it is, and store the same manifest.
fn assert_stays_put(webhook: &Webhook) {
    let installed = webhook.mounted_pair();
    for _ in 0..2 {
        webhook.upgrade().through_caulk().succeeds();
        assert_eq!(webhook.mounted_pair(), installed);
        assert_eq!(webhook.bundle(), Some(installed.bundle()));
    }
    assert_eq!(webhook.stored("manifest", 2), webhook.stored("manifest", 3));
    webhook.assert_works_before_and_after_restart();
}

matrix!(one_webhook);
fn one_webhook(mode: Mode) {
    assert_stays_put(&running(chart(mode, json!({}))));
}

matrix!(many_webhooks);
fn many_webhooks(mode: Mode) {
    let webhook = running(chart(mode, json!({"webhooks": 3})));
    assert_stays_put(&webhook);
    assert_eq!(
        webhook.call(),
        Ok(6),
        "three mutating and three validating webhooks"
    );
}

matrix!(leaf_as_the_bundle);
fn leaf_as_the_bundle(mode: Mode) {
    assert_stays_put(&running(chart(mode, json!({"leafAsBundle": true}))));
}

matrix!(api_service);
fn api_service(mode: Mode) {
    assert_stays_put(&running(chart(mode, json!({"kind": API_SERVICE}))));
}

matrix!(second_secret_from_the_same_ca);
fn second_secret_from_the_same_ca(mode: Mode) {
    let webhook = running(chart(mode, json!({"clientSecret": true})));
    let client_pair = || Pair::from_secret(&webhook.api.get(&webhook.path("Secret", "-client")));
    let installed = client_pair();

    assert_stays_put(&webhook);
    assert_eq!(client_pair(), installed);
}

matrix!(changed_service_name);
fn changed_service_name(mode: Mode) {
    let mut webhook = running(chart(mode, json!({})));
    let installed = webhook.mounted_pair();

    webhook.set(json!({"serviceSuffix": "-renamed"}));
    webhook.upgrade().through_caulk().succeeds();
    // The old certificate lacks the new name, so no bundle could make it pass before the restart.
    assert_ne!(webhook.mounted_pair(), installed);
    webhook.restart();
    webhook.assert_works();
}

fn assert_hook_secret_survives_upgrades(mode: Mode, events: &str) {
    let webhook = running(chart(mode, json!({"secretHook": events})));
    for _ in 0..3 {
        let upgrade = webhook.upgrade().through_caulk_with(&["--fail-on=error"]);
        upgrade.succeeds();
        webhook.assert_works_before_and_after_restart();
        webhook.finish_rollout();
        // Helm 3 hides the Secret: the rendered CA, the mounted one's, and one about to retire.
        assert!(webhook.certificates_in_bundle() <= 3, "the bundle grows");
    }
}

matrix!(secret_made_by_a_hook_at_every_upgrade);
fn secret_made_by_a_hook_at_every_upgrade(mode: Mode) {
    assert_hook_secret_survives_upgrades(mode, "pre-install,pre-upgrade");
}

// Helm 4 shows the post-renderer a new Secret here, and then does not apply it.
matrix!(secret_made_by_a_hook_at_install_only);
fn secret_made_by_a_hook_at_install_only(mode: Mode) {
    assert_hook_secret_survives_upgrades(mode, "pre-install");
}

matrix!(password_changed_beside_the_certificate);
fn password_changed_beside_the_certificate(mode: Mode) {
    let mut webhook = running(chart(
        mode,
        json!({"extraData": {"password": base64("old")}}),
    ));
    let installed = webhook.mounted_pair();

    webhook.set(json!({"extraData": {"password": base64("new")}}));
    webhook.upgrade().through_caulk().succeeds();
    assert_eq!(webhook.secret()["data"]["password"], base64("new"));
    assert_eq!(webhook.mounted_pair(), installed);
    webhook.assert_works();
}

matrix!(certificate_made_seconds_before_the_upgrade);
fn certificate_made_seconds_before_the_upgrade(mode: Mode) {
    let mut webhook = running(chart(mode, json!({})));

    let fresh = Authority::valid("fresh", Duration::seconds(-3)..Duration::days(365))
        .issue(&[&webhook.host()]);
    webhook.set(json!({"secretData": fresh.secret_data()}));
    webhook.upgrade().through_caulk().succeeds();
    assert_eq!(webhook.mounted_pair(), fresh);
    webhook.assert_works_before_and_after_restart();
}

fn signed_by(ca: &Authority) -> Value {
    json!({"signingCA": {"cert": ca.bundle(), "key": base64(ca.key().serialize_pem())}})
}

matrix!(replaced_signing_ca);
fn replaced_signing_ca(mode: Mode) {
    let mut webhook = running(chart(mode, signed_by(&Authority::new("signer"))));

    let next = Authority::new("signer");
    webhook.set(signed_by(&next));
    webhook.upgrade().through_caulk().succeeds();
    assert_eq!(webhook.mounted_pair().authority, next.pem());
    webhook.assert_works_before_and_after_restart();
}

matrix!(ten_month_old_pair_is_renewed);
fn ten_month_old_pair_is_renewed(mode: Mode) {
    let mut webhook = chart(mode, json!({}));
    let aged = Authority::valid("generated-ca", Duration::days(-304)..Duration::days(61))
        .issue(&[&webhook.host()]);
    webhook.set(json!({"secretData": aged.secret_data()}));
    let mut webhook = running(webhook);

    webhook.set(json!({"secretData": null}));
    webhook.upgrade().through_caulk().succeeds();
    assert_ne!(webhook.mounted_pair(), aged);
    webhook.assert_works_before_and_after_restart();
}

matrix!(dry_run_prints_no_live_key);
fn dry_run_prints_no_live_key(mode: Mode) {
    let webhook = running(chart(mode, json!({})));
    let live_key = base64(webhook.mounted_pair().key);

    for flag in ["--dry-run", "--dry-run=server"] {
        let preview = webhook.upgrade().through_caulk().flags(&[flag]).succeeds();
        assert!(
            preview.stdout.contains("tls.key:"),
            "{flag} shows no Secret at all"
        );
        assert!(
            !(preview.stdout + &preview.stderr).contains(&live_key),
            "{flag} printed the live key"
        );
    }
}

// Helm 3 gives the hook the new CA out of caulk's sight, so keeping the old pair would split them.
matrix!(a_hook_on_the_same_ca_stays_in_step);
fn a_hook_on_the_same_ca_stays_in_step(mode: Mode) {
    let webhook = running(chart(
        mode,
        json!({"clientSecret": true, "clientSecretHook": "pre-install,pre-upgrade"}),
    ));
    webhook.upgrade().through_caulk().succeeds();
    let client = Pair::from_secret(&webhook.api.get(&webhook.path("Secret", "-client")));
    assert_eq!(client.bundle(), webhook.mounted_pair().bundle());
    webhook.assert_works_before_and_after_restart();
}

matrix!(rotate_deploys_the_new_pair_without_a_gap);
fn rotate_deploys_the_new_pair_without_a_gap(mode: Mode) {
    let webhook = running(chart(mode, json!({})));
    let (installed, pods) = (webhook.mounted_pair(), webhook.pod_template());

    webhook
        .upgrade()
        .through_caulk_with(&["--rotate"])
        .succeeds();
    let rotated = webhook.mounted_pair();
    assert_ne!(rotated, installed);
    assert_ne!(webhook.pod_template(), pods);
    webhook.assert_old_ca_retires(&[]);
    assert_eq!(webhook.mounted_pair(), rotated);
}

matrix!(many_webhooks_get_one_message: helm3, helm4);
fn many_webhooks_get_one_message(mode: Mode) {
    let webhook = running(chart(mode, json!({"webhooks": 3})));
    for (flags, words) in [
        (&[][..], "kept the live CA"),
        (&["--rotate"], "kept the old CA"),
    ] {
        let messages = webhook
            .upgrade()
            .through_caulk_with(flags)
            .succeeds()
            .stderr;
        assert_eq!(messages.matches(words).count(), 1, "{messages}");
    }
}

matrix!(a_program_that_embeds_helm_may_take_its_time: helm3);
fn a_program_that_embeds_helm_may_take_its_time(mode: Mode) {
    let webhook = Webhook::of_chart(mode, "genca", json!({}));
    webhook.install().succeeds();
    let live = webhook.secret()["data"]["tls.crt"].take();
    // awk stands for Terraform's provider: no shell, and no Helm, is caulk's parent.
    let (helm, caulk, name, namespace) = (
        tools::helm3(),
        tools::caulk(),
        &webhook.name,
        &webhook.helm.namespace,
    );
    let render = format!(
        "{} template {name} {} -n {namespace}",
        helm.display(),
        webhook.chart.display()
    );
    let correct = format!(
        "exec {} --live --release={name} -n {namespace}",
        caulk.display()
    );
    let program = format!(
        "BEGIN {{ while (({render:?} | getline line) > 0) text = text line ORS; \
         system(\"sleep 3\"); print text | {correct:?}; close({correct:?}) }}"
    );
    let output = run(webhook.helm.beside("awk".as_ref()).arg(program))
        .succeeds()
        .stdout;
    assert!(output.contains(live.as_str().unwrap()));
}
