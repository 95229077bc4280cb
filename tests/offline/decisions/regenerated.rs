//! A pair that the chart makes anew at each render: when the live one stays, and each obstacle.

use caulk::helm::SecretLookups;
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256};
use serde_json::{Value, json};
use time::Duration;

use crate::decisions::release::Release;
use crate::fixtures::objects::{
    BUNDLE, HOST, Objects, WEBHOOK, namespaced, new_pair, serving, unrelated_bundle,
};
use crate::fixtures::table::assert_contains;
use crate::support::certificates::{Authority, Pair, Validity, base64};

/// The name of the CA of [`new_pair`].
const CA: &str = "test CA";
const FROM_NOW: Validity = Duration::ZERO..Duration::days(365);

/// What `genCA` and `genSignedCert` make in place of [`new_pair`].
pub fn regenerated_pair() -> Pair {
    Authority::valid(CA, FROM_NOW).issue(&[HOST])
}

#[track_caller]
fn assert_deployed(release: &Release, chart: &Objects, obstacle: &str) {
    let render = release.render(chart);
    assert_eq!(render.output.get("Secret"), chart.get("Secret"));
    assert_contains(&render.notices, obstacle);
}

fn client_secret(pair: &Pair) -> Value {
    let fields = json!({"data": pair.secret_data()});
    namespaced("v1", "Secret", "client", fields)
}

/// A serving and a client certificate from one CA.
fn with_client(authority: &Authority) -> Objects {
    serving(&authority.issue(&[HOST])).with(client_secret(&authority.issue(&["client"])))
}

fn with_settings(pair: &Pair, authority: &str) -> Objects {
    let fields = json!({"data": {"settings": format!("server: hook\nca: {authority}\n")}});
    serving(pair).with(namespaced("v1", "ConfigMap", "settings", fields))
}

#[test]
fn the_live_pair_stays_and_nothing_else_changes() {
    let installed = serving(&new_pair());
    let mut release = Release::of(&installed);
    for _ in 0..2 {
        let render = release.upgrade(&serving(&regenerated_pair()));
        assert_eq!(render.output, installed);
        assert_eq!(render.errors, [""; 0]);
    }
}

#[test]
fn all_that_hangs_on_the_ca_stays_with_it() {
    let installed = with_client(&Authority::new(CA));
    let chart = with_client(&Authority::valid(CA, FROM_NOW));
    assert_eq!(Release::of(&installed).render(&chart).output, installed);
}

#[test]
fn a_ca_nested_in_a_file_stays_with_it() {
    let [installed, chart] =
        [new_pair(), regenerated_pair()].map(|pair| with_settings(&pair, &pair.bundle()));
    assert_eq!(Release::of(&installed).render(&chart).output, installed);
}

#[test]
fn it_stays_when_the_bundle_is_out_of_sight() {
    let [installed, chart] =
        [new_pair(), regenerated_pair()].map(|pair| serving(&pair).without(WEBHOOK));
    assert_eq!(Release::of(&installed).render(&chart).output, installed);
}

#[test]
fn a_hook_that_does_not_run_leaves_the_live_ca_in_force_without_an_error() {
    let live = new_pair();
    let [installed, chart] = [&live, &regenerated_pair()]
        .map(|pair| serving(pair).annotate("Secret", "helm.sh/hook", "pre-install"));
    let render = Release::of(&installed).server_side().render(&chart);
    render.assert_trusts(&[&live]);
    assert_eq!(render.errors, [""; 0]);
}

#[test]
fn a_preview_prints_no_live_key() {
    let mut release = Release::of(&serving(&new_pair()));
    release.operation.is_preview = true;
    let chart = serving(&regenerated_pair());
    assert_deployed(&release, &chart, "the real run will keep");
}

#[test]
fn rotate_deploys_the_new_pair_and_keeps_the_old_ca() {
    let (old, new) = (new_pair(), regenerated_pair());
    let mut release = Release::of(&serving(&old));
    release.options.rotate = true;
    assert_deployed(&release, &serving(&new), "--rotate asks for it");
    release.render(&serving(&new)).assert_trusts(&[&old, &new]);
}

#[test]
fn only_a_lookup_of_that_secret_makes_a_new_pair_a_request() {
    let (installed, chart) = (serving(&new_pair()), serving(&regenerated_pair()));
    let mut release = Release::of(&installed);

    let of_another = ("a.yaml", r#"{{ lookup "v1" "Secret" "apps" "password" }}"#);
    release.operation.lookups = Some(SecretLookups::in_templates([of_another]));
    assert_eq!(release.render(&chart).output, installed);

    let of_this = ("a.yaml", r#"{{ lookup "v1" "Secret" "apps" "hook-tls" }}"#);
    release.operation.lookups = Some(SecretLookups::in_templates([of_this]));
    assert_deployed(&release, &chart, "`lookup`");
}

#[test]
fn a_pair_that_differs_by_more_than_chance_is_deployed() {
    let other_key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap();
    let longer = Duration::ZERO..Duration::days(3650);
    let release = Release::of(&serving(&new_pair()));
    for (authority, hosts, obstacle) in [
        (Authority::valid(CA, FROM_NOW), &[HOST, "more"][..], "names"),
        (Authority::valid("renamed", FROM_NOW), &[HOST], "names"),
        (Authority::valid(CA, longer), &[HOST], "lifetime"),
        (
            Authority::with_key(CA, FROM_NOW, other_key),
            &[HOST],
            "key type",
        ),
        (Authority::new(CA), &[HOST], "another signer"),
    ] {
        let pair = authority.issue_valid(hosts, &FROM_NOW);
        assert_deployed(&release, &serving(&pair), obstacle);
    }
}

#[test]
fn a_live_pair_that_is_no_longer_as_good_is_replaced() {
    let aged = Authority::valid(CA, Duration::days(-200)..Duration::days(165)).issue(&[HOST]);
    let with_another_key = Pair {
        key: new_pair().key,
        ..new_pair()
    };
    let with_another_ca = Pair {
        authority: new_pair().authority,
        ..new_pair()
    };
    for (live, obstacle) in [
        (aged, "the second half of its life"),
        (with_another_key, "lacks a key"),
        (with_another_ca, "does not verify the live certificate"),
    ] {
        let chart = serving(&regenerated_pair());
        assert_deployed(&Release::of(&serving(&live)), &chart, obstacle);
    }
}

#[test]
fn half_a_group_is_never_kept() {
    let chart = with_client(&Authority::valid(CA, FROM_NOW));
    let alone = serving(&new_pair());
    let from_two_cas = alone.clone().with(client_secret(&new_pair()));
    assert_deployed(&Release::of(&alone), &chart, "lacks one of its Secrets");
    assert_deployed(&Release::of(&from_two_cas), &chart, "one and the same CA");
}

#[test]
fn a_ca_that_the_cluster_has_lost_cannot_be_kept() {
    let [installed, chart] =
        [new_pair(), regenerated_pair()].map(|pair| serving(&pair).unset("Secret/data/ca.crt"));
    let release = Release::of(&installed.set(BUNDLE, unrelated_bundle()));
    assert_deployed(&release, &chart, "no bundle holds the live CA");
}

#[test]
fn a_copy_that_cannot_be_swapped_is_an_obstacle() {
    let [installed, chart] = [new_pair(), regenerated_pair()]
        .map(|pair| with_settings(&pair, &base64(pair.authority.replace('\n', "\r\n"))));
    assert_deployed(&Release::of(&installed), &chart, "cannot swap it");
}

#[test]
fn an_object_that_has_opted_out_is_an_obstacle() {
    let chart = serving(&regenerated_pair()).annotate("Secret", "caulk/keep", "true");
    let release = Release::of(&serving(&new_pair()));
    assert_deployed(&release, &chart, "may not be edited");
}

#[test]
fn a_hidden_hook_on_the_same_ca_is_an_obstacle() {
    let authority = Authority::new(CA);
    let mut hook = client_secret(&authority.issue(&["client"]));
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-install,pre-upgrade"});
    let mut release = Release::of(&serving(&authority.issue(&[HOST])).with(hook));
    release.operation.hides_hooks = true;
    let chart = serving(&regenerated_pair());
    assert_deployed(&release, &chart, "a hook that Helm 3 hides");
}

#[test]
fn a_secret_from_outside_the_release_gives_up_no_key() {
    let installed = serving(&new_pair());
    let release = Release::of(&installed.clone().without("Secret")).beside(installed.get("Secret"));
    let chart = serving(&regenerated_pair());
    assert_deployed(&release, &chart, "lacks one of its Secrets");
}

#[test]
fn a_pair_from_the_users_values_gives_way_to_a_generated_one() {
    let release = Release::of(&serving(&new_pair())).with_certificate_in_values();
    assert_deployed(&release, &serving(&regenerated_pair()), "was not generated");
}
