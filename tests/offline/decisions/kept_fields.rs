//! The fields that the configuration names under `keep`.

use serde_json::{Value, json};

use crate::decisions::release::Release;
use crate::fixtures::objects::{Objects, namespaced, plain_app};
use crate::support::certificates::base64;

const REPLICAS: &str = "Deployment/spec/replicas";

fn with_replicas(count: u8) -> Objects {
    plain_app().set(REPLICAS, count)
}

fn autoscaled() -> Release {
    Release::of(&with_replicas(1))
        .written("kube-controller-manager", REPLICAS, 6)
        .keeping("Deployment/hook", "spec.replicas")
}

pub fn with_password(password: &str) -> Objects {
    let data = json!({"password": base64(password), "user": base64(format!("{password}-user"))});
    Objects(vec![namespaced(
        "v1",
        "Secret",
        "db",
        json!({"data": data}),
    )])
}

#[test]
fn the_live_value_stays_until_the_chart_changes_its_own() {
    let mut release = autoscaled();
    for _ in 0..2 {
        assert_eq!(release.upgrade(&with_replicas(1)).output.get(REPLICAS), 6);
    }
    assert_eq!(release.upgrade(&with_replicas(2)).output, with_replicas(2));
}

#[test]
fn it_is_left_out_where_that_keeps_it() {
    let render = autoscaled().server_side().render(&with_replicas(1));
    assert_eq!(render.output.get(REPLICAS), Value::Null);
}

#[test]
fn it_stays_when_the_chart_drops_the_field() {
    assert_eq!(autoscaled().render(&plain_app()).output.get(REPLICAS), 6);
}

#[test]
fn a_count_that_the_chart_leaves_to_its_autoscaler_needs_no_entry() {
    let spec = json!({"spec": {"scaleTargetRef": {"kind": "Deployment", "name": "hook"}}});
    let autoscaler = namespaced("autoscaling/v2", "HorizontalPodAutoscaler", "hook", spec);
    let chart = plain_app().with(autoscaler);
    let mut release = Release::of(&with_replicas(2)).written("autoscaler", REPLICAS, 6);
    assert_eq!(release.render(&plain_app()).output, plain_app());
    for _ in 0..2 {
        assert_eq!(release.upgrade(&chart).output.get(REPLICAS), 6);
    }
    assert_eq!(release.server_side().render(&chart).output, chart);
    assert_eq!(Release::of(&with_replicas(0)).render(&chart).output, chart);
}

#[test]
fn another_object_is_not_touched() {
    let release = Release::of(&with_replicas(1))
        .written("kube-controller-manager", REPLICAS, 6)
        .keeping("Deployment/other", "spec.replicas");
    assert_eq!(release.render(&with_replicas(1)).output, with_replicas(1));
}

#[test]
fn a_secrets_value_always_stays_and_its_other_keys_change() {
    let release = Release::of(&with_password("first")).keeping("Secret/db", "data.password");
    let expected = with_password("second").set("Secret/data/password", base64("first"));
    assert_eq!(release.render(&with_password("second")).output, expected);
}

#[test]
fn it_stays_when_the_chart_writes_it_as_text() {
    let release = Release::of(&with_password("first")).keeping("Secret/db", "data.password");
    let chart = with_password("first")
        .unset("Secret/data")
        .set("Secret/stringData/password", "second");
    let output = release.render(&chart).output;
    assert_eq!(output.get("Secret/data/password"), base64("first"));
    assert_eq!(output.get("Secret/stringData/password"), Value::Null);
}

#[test]
fn a_live_password_reaches_neither_a_preview_nor_another_release() {
    let mut preview = Release::of(&with_password("first"));
    preview.operation.is_preview = true;
    let foreign = Release::of(&plain_app()).beside(with_password("first").get("Secret"));
    for release in [preview, foreign] {
        let (release, chart) = (release.keeping("Secret/*", "data"), with_password("second"));
        assert_eq!(release.render(&chart).output, chart);
    }
}
