//! `caulk rotate`, and `--rotate`, which rotates or fails.

use std::fs;
use std::process::Command;
use std::sync::atomic::Ordering;

use caulk::pki::Certificate;
use serde_json::json;

use crate::support::certificates::{Authority, Pair};
use crate::support::command::run;
use crate::support::faulty_proxy::{Fault, FaultyProxy, is_write};
use crate::support::helm::Mode;
use crate::support::{api, stub};
use crate::upgrade::release::Release;
use crate::upgrade::rollback::roll_back;
use crate::upgrade::running::{
    CLUSTER, failed_calls, failed_calls_with, trusted_cas, wait_for_rollout,
};
use crate::upgrade::webhook::{PLACEHOLDER, Webhook};

fn rotate(release: &Release) -> Command {
    release.helm.caulk(&["rotate", &release.name])
}

fn pair_in(release: &Release, suffix: &str) -> Pair {
    Pair::from_secret(&release.api.get(&release.path("Secret", suffix)))
}

/// Upgrades to a copy of the chart that reuses the live pair.
fn add_lookup(release: &mut Release) {
    let copy = release.helm.home().join("chart");
    run(Command::new("cp").arg("-R").arg(&release.chart).arg(&copy)).succeeds();
    let file = copy.join("templates/certificates.yaml");
    let live = r#"(lookup "v1" "Secret" .Release.Namespace (print .Release.Name "-tls")).data"#;
    let text = fs::read_to_string(&file).unwrap();
    fs::write(file, text.replace(".Values.secretData", live)).unwrap();
    release.chart = copy;
    release.upgrade().succeeds();
}

fn fingerprint(pem: &str) -> String {
    Certificate::all_in(pem.as_bytes())[0].fingerprint().into()
}

/// Returns the new pair.
#[track_caller]
fn assert_rotated(release: &Release, old: &Pair) -> Pair {
    let new = pair_in(release, "-tls");
    assert!(new.key != old.key && new.authority != old.authority);
    assert_eq!(trusted_cas(release), 1);
    let secrets = api::collection("Secret", &release.helm.namespace);
    let secrets = release.api.get(&secrets).to_string();
    assert!(!secrets.contains("caulk.rotation"));
    new
}

matrix!(three_replicas_get_a_new_key_that_the_next_upgrade_keeps: helm3, helm4);
fn three_replicas_get_a_new_key_that_the_next_upgrade_keeps(mode: Mode) {
    for lookup in [false, true] {
        let values = json!({"replicas": 3, "clientSecret": !lookup});
        let failed = failed_calls_with(values, mode, |release, _| {
            if lookup {
                add_lookup(release);
            } else {
                // This leaves a checksum on the pods, and an earlier CA in the bundle.
                release.upgrade().wrapped().flags(&["--rotate"]).succeeds();
                wait_for_rollout(release);
            }
            let old = pair_in(release, "-tls");
            let shown = run(&mut rotate(release)).succeeds().stdout;
            let new = assert_rotated(release, &old);
            for pem in [&old.authority, &new.authority, &new.certificate] {
                assert!(shown.contains(&fingerprint(pem)), "{shown}");
            }
            if !lookup {
                assert_eq!(pair_in(release, "-client").authority, new.authority);
            }

            let pods = release.live("Deployment")["spec"]["template"].take();
            release.upgrade().wrapped().succeeds();
            if lookup {
                release.upgrade().succeeds();
            }
            assert_eq!(assert_rotated(release, &old), new);
            assert_eq!(release.live("Deployment")["spec"]["template"], pods);
        });
        assert_eq!(failed, [""; 0], "lookup: {lookup}");
    }
}

matrix!(a_stuck_rollout_keeps_the_old_ca_until_a_second_run: helm3, helm4);
fn a_stuck_rollout_keeps_the_old_ca_until_a_second_run(mode: Mode) {
    let failed = failed_calls(mode, |release, node| {
        let old = pair_in(release, "-tls");
        node.is_full.store(true, Ordering::SeqCst);
        let stuck = run(rotate(release).arg("--timeout=1s")).fails_with("still trusted");
        assert_eq!((stuck.code, trusted_cas(release)), (Some(1), 2));
        let doctor = run(&mut release
            .helm
            .caulk(&["doctor", &release.name, "--probe=none"]));
        let said = doctor.stdout + &doctor.stderr;
        assert!(said.contains("is unfinished"), "{said}");

        // An upgrade in between must not take the old CA from the pods that need it.
        let new = pair_in(release, "-tls");
        release.upgrade().wrapped().succeeds();
        assert_eq!(trusted_cas(release), 2);

        node.is_full.store(false, Ordering::SeqCst);
        run(&mut rotate(release)).succeeds();
        assert_eq!(assert_rotated(release, &old), new);
    });
    assert_eq!(failed, [""; 0]);
}

matrix!(an_upgrade_or_a_rollback_between_two_runs: helm3);
fn an_upgrade_or_a_rollback_between_two_runs(mode: Mode) {
    for is_rollback in [false, true] {
        let failed = failed_calls(mode, |release, node| {
            release.upgrade().wrapped().succeeds();
            node.is_full.store(true, Ordering::SeqCst);
            run(rotate(release).arg("--timeout=0s")).fails_with("still trusted");
            if is_rollback {
                roll_back(release, &["1"]).succeeds();
            } else {
                release.upgrade().wrapped().flags(&["--rotate"]).succeeds();
            }
            node.is_full.store(false, Ordering::SeqCst);
            wait_for_rollout(release);

            let before = pair_in(release, "-tls");
            run(&mut rotate(release)).succeeds();
            assert_rotated(release, &before);
        });
        assert_eq!(failed, [""; 0], "rollback: {is_rollback}");
    }
}

matrix!(killed_after_each_write_it_can_be_run_again: helm3, helm4);
fn killed_after_each_write_it_can_be_run_again(mode: Mode) {
    let proxy = FaultyProxy::start(&CLUSTER);
    let failed = failed_calls(mode, |release, _| {
        let kubeconfig = stub::kubeconfig(&proxy.url).to_string();
        release.helm.write("proxy.json", kubeconfig);
        let kubeconfig = release.helm.home().join("proxy.json");
        let play = |fault| proxy.run(rotate(release).env("KUBECONFIG", &kubeconfig), fault);
        let writes = play(None).iter().filter(|it| is_write(it)).count();
        assert!(writes >= 6, "{writes}");
        for write in 0..writes {
            let old = pair_in(release, "-tls");
            play(Some((write, Fault::KillAtWrite)));
            run(&mut rotate(release)).succeeds();
            assert_rotated(release, &old);
            wait_for_rollout(release);
        }
    });
    assert_eq!(failed, [""; 0]);
}

matrix!(a_pair_that_caulk_has_generated: helm3, helm4);
fn a_pair_that_caulk_has_generated(mode: Mode) {
    let webhook = Webhook::new(mode, json!({"caBundle": PLACEHOLDER}));
    let generate = ["--ca=generate"];
    webhook.install().wrapped().flags(&generate).succeeds();
    webhook.restart();
    webhook.finish_rollout();
    let old = webhook.mounted_pair();

    run(rotate(&webhook).arg("--timeout=0s")).fails_with("has not finished");
    webhook.assert_works_before_and_after_restart();
    webhook.finish_rollout();
    run(&mut rotate(&webhook)).succeeds();
    let new = assert_rotated(&webhook, &old);

    webhook.upgrade().wrapped().flags(&generate).succeeds();
    assert_eq!(assert_rotated(&webhook, &old), new);
    webhook.assert_works();
}

#[track_caller]
fn assert_refused(webhook: &Webhook, advice: &str) {
    let state = || {
        let secrets = api::collection("Secret", &webhook.helm.namespace);
        let secrets = webhook.api.get(&secrets)["items"].take();
        (secrets, webhook.bundle(), webhook.pod_template())
    };
    let before = state();
    let outcome = run(rotate(webhook).arg("--timeout=0s"));
    assert_eq!(outcome.fails_with(advice).code, Some(1));
    assert_eq!(state(), before);
}

matrix!(a_pair_that_someone_else_supplies_is_left_alone: helm3);
fn a_pair_that_someone_else_supplies_is_left_alone(mode: Mode) {
    let mut from_values = Webhook::new(mode, json!({}));
    from_values.supply(&from_values.new_pair());
    from_values.install().succeeds();
    assert_refused(&from_values, "that you supply");

    let from_controller = Webhook::with_literal_ca(mode);
    from_controller.install().succeeds();
    from_controller.rotate();
    assert_refused(&from_controller, "has a writer");

    let from_cert_manager = Webhook::new(mode, json!({}));
    from_cert_manager.install().succeeds();
    let pair = Authority::new("issuer").issue(&[&from_cert_manager.host()]);
    from_cert_manager.deliver(&pair);
    let source = json!({"cert-manager.io/inject-ca-from": "apps/serving"});
    let patch = json!({"metadata": {"annotations": source}});
    let configuration = from_cert_manager.trust_point();
    from_cert_manager
        .api
        .merge("kubectl", &configuration, &patch);
    from_cert_manager.set_bundle("cainjector", &pair.bundle());
    assert_refused(&from_cert_manager, "cmctl renew");
}

matrix!(what_would_fail_calls_is_refused: helm3);
fn what_would_fail_calls_is_refused(mode: Mode) {
    let installed = |values| {
        let webhook = Webhook::of_chart(mode, "genca", values);
        webhook.install().succeeds();
        webhook
    };
    let annotate = |webhook: &Webhook, path: &str, metadata| {
        webhook
            .api
            .merge("kubectl", path, &json!({"metadata": metadata}));
    };
    assert_refused(&installed(json!({"pinLeaf": true})), "without its root CA");

    let drifted = installed(json!({}));
    drifted.set_bundle("helm", &Authority::new("generated-ca").bundle());
    assert_refused(&drifted, "does not match its bundle");

    let shared = installed(json!({"webhooks": 2}));
    let sibling = shared.path("MutatingWebhookConfiguration", "");
    annotate(
        &shared,
        &sibling,
        json!({"annotations": {"caulk/keep": "true"}}),
    );
    assert_refused(&shared, "caulk/keep");

    let under_flux = installed(json!({}));
    let label = json!({"labels": {"helm.toolkit.fluxcd.io/name": "web"}});
    annotate(&under_flux, &under_flux.trust_point(), label);
    assert_refused(&under_flux, "HelmRelease is suspended");

    let single = installed(json!({"paused": false}));
    let recreate = json!({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}});
    single
        .api
        .merge("kubectl", &single.path("Deployment", ""), &recreate);
    assert_refused(&single, "add --force");
    run(rotate(&single).args(["--force", "--timeout=0s"])).fails_with("has not finished");
}

matrix!(the_flag_fails_where_the_chart_would_keep_its_key: helm3, helm4);
fn the_flag_fails_where_the_chart_would_keep_its_key(mode: Mode) {
    let mut webhook = Webhook::of_chart(mode, "genca", json!({}));
    webhook.install().succeeds();
    add_lookup(&mut webhook);
    let advice = format!("`caulk rotate {} -n", webhook.name);
    let rotate = ["--rotate"];
    webhook
        .upgrade()
        .wrapped()
        .flags(&rotate)
        .fails_with(&advice);
    let record = format!("sh.helm.release.v1.{}.v3", webhook.name);
    let record = api::path("Secret", &webhook.helm.namespace, &record);
    assert!(webhook.api.try_get(&record).is_err());
}
