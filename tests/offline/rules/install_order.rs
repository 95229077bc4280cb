//! `install-order`: what Helm creates too early, too late, or only once.

use serde_json::json;

use crate::fixtures::objects::{
    Objects, WEBHOOK, injected, namespaced, patch_job, patched_by_job, plain_app,
};
use crate::fixtures::project::verdicts;
use crate::fixtures::upgrade::{Upgrade, assert_charts};

const WARNING: &str = "warning install-order";
const ERROR: &str = "error install-order";
const HOOK: &str = "helm.sh/hook";
const WEIGHT: &str = "helm.sh/hook-weight";

fn with_widget() -> Objects {
    injected().with(namespaced("example.com/v1", "Widget", "first", json!({})))
}

#[test]
fn an_object_must_not_meet_the_webhook_before_its_backend_runs() {
    let settings = || {
        let settings = namespaced("v1", "ConfigMap", "settings", json!({}));
        injected().catching("configmaps").with(settings)
    };
    let conditional = with_widget().set_webhook("matchConditions", json!([{"name": "some"}]));
    let wave = "argocd.argoproj.io/sync-wave";
    assert_charts([
        ("a custom resource", with_widget(), WARNING),
        ("behind conditions", conditional, "note install-order"),
        (
            "a later hook",
            with_widget().annotate("Widget", HOOK, "post-install"),
            "",
        ),
        (
            "a later wave",
            with_widget().annotate("Widget", wave, "1"),
            "",
        ),
        (
            "a later webhook",
            with_widget().annotate(WEBHOOK, HOOK, "post-install"),
            "",
        ),
        (
            "fail-open",
            with_widget().set_webhook("failurePolicy", "Ignore"),
            "",
        ),
        ("exempt", with_widget().exempting(&["apps"]), ""),
        (
            "another version",
            with_widget().set("Widget/apiVersion", "example.com/v2"),
            "",
        ),
        (
            "a backend elsewhere",
            with_widget().without("Deployment"),
            "",
        ),
        ("an early kind", settings(), ""),
        (
            "an earlier webhook",
            settings().annotate(WEBHOOK, HOOK, "pre-install"),
            WARNING,
        ),
    ]);
    assert_eq!(Upgrade::from(injected()).verdicts(&with_widget()), [""; 0]);
}

#[test]
fn loose_manifests_are_applied_in_their_own_order() {
    let mut objects = with_widget();
    assert_eq!(verdicts(&objects), [WARNING]);
    objects.0.reverse();
    assert_eq!(verdicts(&objects), [""; 0]);
}

#[test]
fn a_pod_must_not_wait_for_a_later_stage() {
    let late = |kind| injected().annotate(kind, HOOK, "post-install,post-upgrade");
    let job_with = |flags| {
        let objects = plain_app().mounting("hook-tls").with(patch_job("hook"));
        objects.set("Job/spec/template/spec/containers/0/args", flags)
    };
    let early_job = || {
        plain_app()
            .with(patch_job("hook"))
            .annotate("Job", HOOK, "pre-install")
    };
    let account_at = |weight| {
        let objects = early_job().annotate("ServiceAccount", HOOK, "pre-install");
        objects.annotate("ServiceAccount", WEIGHT, weight)
    };
    assert_charts([
        ("a late Certificate", late("Certificate"), WARNING),
        ("a late Issuer", late("Issuer"), WARNING),
        (
            "optional",
            late("Certificate").set_pod("volumes/0/secret/optional", true),
            "",
        ),
        (
            "an early one",
            injected().annotate("Certificate", HOOK, "pre-install"),
            "",
        ),
        (
            "a late Job",
            job_with(json!(["create", "--secret-name=hook-tls"])),
            WARNING,
        ),
        (
            "that only reads",
            job_with(json!(["patch", "--secret-name=hook-tls"])),
            "",
        ),
        ("a hook before its account", early_job(), ERROR),
        ("a heavier account", account_at("1"), ERROR),
        ("a lighter account", account_at("-1"), ""),
    ]);
    assert_eq!(Upgrade::from(plain_app()).verdicts(&early_job()), [""; 0]);
}

#[test]
fn a_trust_point_that_is_made_anew_needs_its_writer_again() {
    let running = |webhook, job| {
        let objects = patched_by_job().annotate(WEBHOOK, HOOK, webhook);
        objects.annotate("Job", HOOK, job)
    };
    let early = |events| {
        let mut objects = patched_by_job().annotate("Job", HOOK, events);
        for account in objects
            .0
            .iter_mut()
            .filter(|it| it["kind"] == "ServiceAccount")
        {
            account["metadata"]["annotations"] = json!({HOOK: events, WEIGHT: "-1"});
        }
        objects
    };
    let always = "pre-install,pre-upgrade";
    let mut for_upgrades = patch_job("patcher");
    for_upgrades["metadata"] = json!({"name": "again", "annotations": {HOOK: "post-upgrade"}});
    assert_charts([
        ("install only", running(always, "post-install"), ERROR),
        (
            "too early",
            running("post-install,post-upgrade", "post-install,pre-upgrade"),
            ERROR,
        ),
        ("both", running(always, "post-install,post-upgrade"), ""),
        (
            "a Job for each",
            running(always, "post-install").with(for_upgrades),
            "",
        ),
        ("before the object", early(always), ERROR),
        ("before and after", early("pre-install,post-install"), ""),
        ("made once", running("pre-install", "post-install"), ""),
        (
            "no hook",
            patched_by_job().annotate("Job", HOOK, "post-install"),
            "",
        ),
    ]);
}
