//! Pods restart when, and only when, they may hold another certificate than the one wanted.

use serde_json::{Value, json};

use crate::decisions::release::Release;
use crate::fixtures::objects::{Objects, new_pair, serving};
use crate::fixtures::table::assert_contains;
use crate::support::certificates::base64;

const TEMPLATE: &str = "Deployment/spec/template";

fn template_after(release: &mut Release, chart: &Objects) -> Value {
    release.upgrade(chart).output.get(TEMPLATE)
}

#[test]
fn each_new_certificate_restarts_them_once() {
    let mut release = Release::of(&serving(&new_pair()));
    for _ in 0..2 {
        let (before, chart) = (release.live.get(TEMPLATE), serving(&new_pair()));
        let restarted = template_after(&mut release, &chart);
        assert_ne!(restarted, before);
        assert_eq!(template_after(&mut release, &chart), restarted);
    }
}

#[test]
fn another_key_of_the_secret_does_not() {
    let installed = serving(&new_pair());
    let chart = installed.clone().set("Secret/data/password", base64("new"));
    assert_eq!(Release::of(&installed).render(&chart).output, chart);
}

#[test]
fn nor_does_a_certificate_that_they_do_not_project() {
    let items = ["tls.crt", "tls.key"].map(|key| json!({"key": key, "path": key}));
    let installed = serving(&new_pair())
        .set_pod("volumes/0/secret/items", items)
        .set("Secret/data/client.crt", base64(new_pair().certificate));
    let chart = installed
        .clone()
        .set("Secret/data/client.crt", base64(new_pair().certificate));
    assert_eq!(Release::of(&installed).render(&chart).output, chart);
}

#[test]
fn a_retry_makes_up_for_a_plain_upgrade_that_failed() {
    let chart = serving(&new_pair());
    let mut release = Release::of(&serving(&new_pair()));
    release.live = chart.clone();
    release.attempts.push(chart.clone());
    assert_ne!(template_after(&mut release, &chart), chart.get(TEMPLATE));
}

#[test]
fn a_retry_does_not_restart_them_a_second_time() {
    let chart = serving(&new_pair());
    let mut release = Release::of(&serving(&new_pair()));
    release.fail_upgrade(&chart);
    let restarted = release.live.get(TEMPLATE);
    assert_eq!(template_after(&mut release, &chart), restarted);
}

#[test]
fn an_argo_rollout_restarts_too() {
    let [installed, chart] = [new_pair(), new_pair()].map(|pair| {
        serving(&pair)
            .set("Deployment/apiVersion", "argoproj.io/v1alpha1")
            .set("Deployment/kind", "Rollout")
    });
    let render = Release::of(&installed).render(&chart);
    let template = "Rollout/spec/template";
    assert_ne!(render.output.get(template), chart.get(template));
}

#[test]
fn a_restart_that_caulk_cannot_cause_is_announced() {
    let [installed, chart] = [new_pair(), new_pair()].map(|pair| {
        serving(&pair)
            .set("Deployment/spec/updateStrategy/type", "OnDelete")
            .set("Deployment/kind", "StatefulSet")
    });
    let notices = Release::of(&installed).render(&chart).notices;
    assert_contains(&notices, "StatefulSet/hook in apps need a restart");
}
