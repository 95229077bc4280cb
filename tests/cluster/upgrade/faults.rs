//! Each of caulk's requests fails in turn, and caulk is killed after each of its writes. Calls must
//! work afterwards, and the next command must leave Helm's records right.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::api;
use crate::support::cluster::Cluster;
use crate::support::command::run;
use crate::support::faulty_proxy::{Fault, FaultyProxy, is_write};
use crate::support::helm::Mode;
use crate::support::stub;
use crate::upgrade::webhook::{WEBHOOK, Webhook};

/// Runs `command` on a release from `set_up` with each fault, and then has `check` go on from there.
fn with_each_fault(
    set_up: impl Fn() -> Webhook,
    command: impl Fn(&Webhook) -> Command,
    check: impl Fn(&mut Webhook, &str),
) {
    let proxy = FaultyProxy::start(Cluster::shared());
    let play = |webhook: &Webhook, fault| {
        webhook
            .helm
            .write("proxy.json", stub::kubeconfig(&proxy.url).to_string());
        let kubeconfig = webhook.helm.home().join("proxy.json");
        proxy.run(command(webhook).env("KUBECONFIG", kubeconfig), fault)
    };
    let requests = play(&set_up(), None);
    assert!(requests.iter().any(|it| is_write(it)), "{requests:#?}");
    let mut faults = Vec::new();
    for (index, request) in requests.iter().enumerate() {
        faults.push((index, Fault::Error));
        if is_write(request) {
            faults.extend([(index, Fault::LostReply), (index, Fault::Kill)]);
        }
    }
    println!("{} requests, {} faults", requests.len(), faults.len());

    let mut untouched = None;
    for fault in faults {
        let mut webhook = untouched.take().unwrap_or_else(&set_up);
        let (before, original) = (state_of(&webhook), webhook.stored("manifest", 1));
        play(&webhook, Some(fault));
        if state_of(&webhook) == before {
            untouched = Some(webhook);
            continue;
        }
        webhook.assert_works();
        check(&mut webhook, &original);
        webhook.assert_works();
        let secrets = state_of(&webhook)[0].to_string();
        assert!(
            !secrets.contains("caulk.journal"),
            "{fault:?} left a journal"
        );
    }
}

/// All that caulk may write to.
fn state_of(webhook: &Webhook) -> [Value; 2] {
    let secrets = api::collection("Secret", &webhook.helm.namespace);
    [
        webhook.api.get(&secrets)["items"].take(),
        webhook.live(WEBHOOK),
    ]
}

fn rotated(mode: Mode) -> Webhook {
    let webhook = Webhook::with_literal_ca(mode);
    webhook.install().succeeds();
    webhook.rotate();
    webhook
}

#[track_caller]
fn assert_stores_no_live_bundle(webhook: &Webhook) {
    let (bundle, secrets) = (webhook.bundle().unwrap(), state_of(webhook)[0].take());
    for revision in 1..=secrets.as_array().unwrap().len() as u32 {
        let manifest = webhook.stored("manifest", revision);
        assert!(!manifest.contains(&bundle), "revision {revision} holds it");
    }
}

matrix!(while_a_field_is_handed_over: helm3);
fn while_a_field_is_handed_over(mode: Mode) {
    with_each_fault(
        || rotated(mode),
        |webhook| webhook.upgrade().wrapped().into_command(),
        |webhook, _| {
            webhook.upgrade().wrapped().succeeds();
            assert_stores_no_live_bundle(webhook);
        },
    );
}

matrix!(while_a_revision_is_corrected: helm3);
fn while_a_revision_is_corrected(mode: Mode) {
    let roll_back = |webhook: &Webhook| {
        let mut plain = webhook.helm.command("rollback");
        webhook.helm.wrapped(plain.args([&webhook.name, "1"]))
    };
    with_each_fault(
        || rotated(mode),
        roll_back,
        |webhook, original| {
            run(&mut roll_back(webhook)).succeeds();
            assert_eq!(webhook.stored("manifest", 1), original);
        },
    );
}

matrix!(while_a_new_ca_is_trusted_first: helm4);
fn while_a_new_ca_is_trusted_first(mode: Mode) {
    with_each_fault(
        || {
            let mut webhook = Webhook::new(mode, json!({}));
            webhook.supply(&webhook.new_pair());
            webhook.install().succeeds();
            webhook.restart();
            webhook.supply(&webhook.new_pair());
            webhook
        },
        |webhook| webhook.upgrade().wrapped().into_command(),
        |webhook, _| {
            webhook.assert_works_before_and_after_restart();
            webhook.upgrade().wrapped().succeeds();
            webhook.assert_works_before_and_after_restart();
        },
    );
}
