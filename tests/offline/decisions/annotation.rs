//! The annotation `caulk/edits`.

use caulk::history::edits::digest;
use serde_json::{Value, json};

use crate::decisions::contested::rotated_to;
use crate::decisions::kept_fields::with_password;
use crate::decisions::regenerated::regenerated_pair;
use crate::decisions::release::{EDITS, Release};
use crate::fixtures::objects::{
    BUNDLE, Objects, WEBHOOK, new_pair, self_patching, serving, unrelated_bundle,
};
use crate::support::certificates::{Pair, base64};

const UNREADABLE: [&str; 5] = [
    "",
    "not JSON",
    r#"{"v":1,"fields":[]}"#,
    r#"{"v":2,"fields":{}}"#,
    r#"{"v":1,"fields":{"webhooks[check.example.com].clientConfig.caBundle":{"said":1}}}"#,
];

/// A chart with a literal, and a release whose manifest holds a copy of the controller's bundle.
fn with_a_copy(written: &Pair) -> (Objects, Release) {
    let chart = self_patching().set(BUNDLE, unrelated_bundle());
    let mut release = Release::of(&chart).written("controller", BUNDLE, written.bundle());
    release.upgrade(&chart);
    (chart, release)
}

fn annotate(release: &mut Release, text: &str) {
    release.stored = release.stored.clone().annotate(WEBHOOK, EDITS, text);
    release.live = release.live.clone().annotate(WEBHOOK, EDITS, text);
}

#[test]
fn it_holds_what_the_chart_said_and_that_the_value_is_a_copy() {
    let (chart, release) = with_a_copy(&new_pair());
    let record = json!({"said": digest(Some(&chart.get(BUNDLE))), "copy": true});
    let fields = json!({"webhooks[check.example.com].clientConfig.caBundle": record});
    let render = release.render(&chart);
    assert_eq!(render.edits_on(WEBHOOK), json!({"v": 1, "fields": fields}));
}

#[test]
fn it_stays_the_same_across_upgrades_that_change_nothing() {
    let (chart, release) = with_a_copy(&new_pair());
    assert_eq!(release.render(&chart).output, release.stored);

    let (chart, mut release) = (serving(&new_pair()), Release::of(&serving(&new_pair())));
    release.upgrade(&chart);
    release.begin_rollout();
    assert_eq!(release.render(&chart).output, release.stored);
}

#[test]
fn one_that_cannot_be_read_loses_no_written_bundle_and_is_replaced() {
    for text in UNREADABLE {
        let written = new_pair();
        let (chart, mut release) = with_a_copy(&written);
        let sound = release.stored.clone();
        annotate(&mut release, text);
        assert_eq!(release.render(&chart).output, sound, "{text}");
    }
}

#[test]
fn one_that_cannot_be_read_neither_loses_an_old_ca_nor_keeps_it_for_ever() {
    for text in UNREADABLE {
        let (old, new) = (new_pair(), new_pair());
        let mut release = Release::of(&serving(&old));
        release.upgrade(&serving(&new));
        annotate(&mut release, text);
        release.upgrade(&serving(&new)).assert_trusts(&[&old, &new]);

        release.begin_rollout();
        release.finish_rollout();
        release.upgrade(&serving(&new)).assert_trusts(&[&new]);
    }
}

#[test]
fn a_kept_password_leaves_no_record() {
    let as_text = with_password("second")
        .unset("Secret/data")
        .set("Secret/stringData/password", "second");
    for field in ["data.password", "stringData.password", "data", "stringData"] {
        let release = Release::of(&with_password("first")).keeping("Secret/db", field);
        for chart in [&with_password("second"), &as_text] {
            let render = release.render(chart);
            assert_eq!(render.output.get("Secret/data/password"), base64("first"));
            assert_eq!(render.edits_on("Secret"), Value::Null);
        }
    }
}

/// Were there a digest of a key in it, another key would give another annotation.
#[test]
fn it_does_not_depend_on_any_private_key() {
    for shipped in [new_pair(), regenerated_pair()] {
        let rotated = new_pair();
        let [one, other] = [(); 2].map(|()| {
            let [shipped, rotated] = [&shipped, &rotated].map(|pair| Pair {
                key: new_pair().key,
                ..pair.clone()
            });
            let render = rotated_to(&serving(&shipped), &rotated).render(&serving(&shipped));
            [render.edits_on("Secret"), render.edits_on(WEBHOOK)]
        });
        assert!(one[0]["fields"]["data.tls.crt"].is_object(), "{one:?}");
        assert_eq!(one, other);
    }
}

#[test]
fn nor_on_a_key_that_shares_a_file_with_its_certificate() {
    let (shipped, rotated) = (new_pair(), new_pair());
    let [one, other] = [(); 2].map(|()| {
        let chart = serving(&Pair {
            certificate: shipped.certificate.clone() + &new_pair().key,
            ..shipped.clone()
        });
        let mut release = rotated_to(&chart, &rotated);
        let first = release.upgrade(&chart);
        assert_eq!(release.render(&chart).output, first.output);
        first.edits_on("Secret")
    });
    assert!(one["fields"]["data.tls.crt"].is_object(), "{one}");
    assert_eq!(one, other);
}
