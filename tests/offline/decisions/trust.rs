//! What must be trusted after the upgrade: each row of the table, and whose bundle an entry takes.

use serde_json::{Value, json};
use time::Duration;

use crate::decisions::release::Release;
use crate::fixtures::objects::{
    BUNDLE, INJECT_FROM, Objects, WEBHOOK, account, at_url, injected, new_pair, patched_by_job,
    self_patching, serving, tls_secret, unrelated_bundle, with_outside_secret, without_source,
    workload,
};
use crate::support::certificates::Authority;

const SECOND_BUNDLE: &str = "ValidatingWebhookConfiguration/webhooks/1/clientConfig/caBundle";

/// Charts whose sign of a writer is weak.
fn with_weak_signs() -> [Objects; 4] {
    let agent = json!({"vault.hashicorp.com/agent-inject": "true"});
    [
        with_outside_secret().annotate(WEBHOOK, INJECT_FROM, "apps/absent"),
        self_patching().mounting("provisioner-password"),
        self_patching().set("Deployment/spec/template/metadata/annotations", agent),
        without_source()
            .with(account("operator"))
            .with(workload("DaemonSet", "operator", "operator"))
            .granting("operator"),
    ]
}

fn with_firm_writers() -> [Objects; 3] {
    [injected(), patched_by_job(), self_patching()]
}

fn with_second_entry(chart: &Objects) -> Objects {
    let first = chart.get(WEBHOOK)["webhooks"][0].take();
    let mut second = first.clone();
    second["name"] = "second.example.com".into();
    let entries = json!([first, second]);
    chart.clone().set(&format!("{WEBHOOK}/webhooks"), entries)
}

#[test]
fn a_bundle_that_signed_the_mounted_certificate_outweighs_a_firm_writer() {
    let chart = serving(&new_pair()).granting("hook");
    assert_eq!(Release::absent().render(&chart).output, chart);
}

#[test]
fn a_weak_sign_never_removes_an_unexpired_certificate() {
    for chart in with_weak_signs() {
        let chart = chart.set(BUNDLE, unrelated_bundle());
        for release in [Release::absent(), Release::of(&chart)] {
            let mut render = release.render(&chart);
            assert_eq!(render.output, chart);
            render.errors.retain(|&rule| rule != "missing-tls-secret");
            assert_eq!(render.errors, [""; 0]);
        }
    }
}

#[test]
fn a_weak_sign_removes_an_expired_certificate() {
    let expired = Authority::valid("expired", Duration::days(-9)..Duration::days(-1));
    for chart in with_weak_signs() {
        let render = Release::absent().render(&chart.set(BUNDLE, expired.bundle()));
        assert_eq!(render.output.get(BUNDLE), Value::Null);
    }
}

#[test]
fn a_bundle_written_beside_a_standing_literal_gives_the_union_for_good() {
    let (literal, written) = (new_pair(), new_pair());
    let chart = with_outside_secret().set(BUNDLE, literal.bundle());
    let mut release = Release::of(&chart).written("operator", BUNDLE, written.bundle());
    for _ in 0..3 {
        release.upgrade(&chart).assert_trusts(&[&literal, &written]);
        release.begin_rollout();
        release.finish_rollout();
    }
}

#[test]
fn a_written_bundle_wins_over_a_literal_whoever_wrote_it() {
    let written = new_pair();
    for chart in with_firm_writers() {
        let chart = chart.set(BUNDLE, unrelated_bundle());
        for manager in ["controller", "kubectl-patch", "argocd-controller"] {
            let release = Release::of(&chart).written(manager, BUNDLE, written.bundle());
            release.render(&chart).assert_trusts(&[&written]);
        }
    }
}

#[test]
fn an_idle_writer_leaves_the_bundle_to_the_chart() {
    let (first, second) = (new_pair(), new_pair());
    let chart = self_patching().set(BUNDLE, first.bundle());
    let release = Release::of(&chart);
    assert_eq!(release.render(&chart).output, chart);

    let changed = chart.set(BUNDLE, second.bundle());
    release.render(&changed).assert_trusts(&[&first, &second]);
}

#[test]
fn without_a_certificate_or_a_writer_the_live_bundle_stays() {
    let pair = new_pair();
    let installed = without_source().set(BUNDLE, pair.bundle());
    for chart in [without_source(), without_source().set(BUNDLE, "Cg==")] {
        let render = Release::of(&installed).render(&chart);
        render.assert_trusts(&[&pair]);
    }
}

#[test]
fn a_firm_writer_gets_a_new_object_without_the_field() {
    for chart in with_firm_writers() {
        for stub in [unrelated_bundle(), "Cg==".into(), String::new()] {
            let render = Release::absent().render(&chart.clone().set(BUNDLE, stub));
            assert_eq!(render.output.get(BUNDLE), Value::Null);
        }
    }
}

#[test]
fn a_repair_adds_the_mounted_secrets_ca_and_removes_nothing() {
    let (mounted, rendered) = (new_pair(), new_pair());
    let chart = with_outside_secret().set(BUNDLE, rendered.bundle());
    let render = Release::absent()
        .beside(tls_secret(&mounted))
        .render(&chart);
    render.assert_trusts(&[&rendered, &mounted]);
}

#[test]
fn a_url_that_drops_its_bundle_goes_over_to_the_systems_roots() {
    let release = Release::of(&at_url().set(BUNDLE, unrelated_bundle()));
    assert_eq!(release.render(&at_url()).output, at_url());
}

#[test]
fn a_new_or_renamed_entry_borrows_its_backends_bundle() {
    let (chart, written) = (self_patching(), new_pair());
    let release = Release::of(&chart).written("controller", BUNDLE, written.bundle());

    let added = release.render(&with_second_entry(&chart));
    assert_eq!(added.output.get(SECOND_BUNDLE), written.bundle());
    for field in ["webhooks/0/name", "metadata/name"] {
        let renamed = chart.clone().set(&format!("{WEBHOOK}/{field}"), "renamed");
        release.render(&renamed).assert_trusts(&[&written]);
    }
}

#[test]
fn a_new_entry_borrows_nothing_when_a_writer_is_about_to_fill_it() {
    let restarted = self_patching().set_pod("containers/0/image", "example:2");
    for (installed, chart) in [
        (injected(), injected()),
        (patched_by_job(), patched_by_job()),
        (self_patching(), restarted),
    ] {
        let release = Release::of(&installed).written("writer", BUNDLE, unrelated_bundle());
        let render = release.render(&with_second_entry(&chart));
        assert_eq!(render.output.get(SECOND_BUNDLE), Value::Null);
    }
}

#[test]
fn an_edit_of_caulks_own_does_not_pass_for_a_restart() {
    let (chart, written) = (self_patching(), unrelated_bundle());
    let checksum = json!({"caulk/certificate-checksum": "0"});
    for edited in [
        chart.clone().set_pod("serviceAccount", "hook"),
        chart
            .clone()
            .set("Deployment/spec/template/metadata/annotations", checksum),
    ] {
        let release = Release::of(&edited).written("controller", BUNDLE, written.as_str());
        let render = release.render(&with_second_entry(&chart));
        assert_eq!(render.output.get(SECOND_BUNDLE), written);
    }
}

#[test]
fn an_entry_that_moves_to_another_backend_inherits_nothing() {
    let next = new_pair();
    let moved = with_outside_secret()
        .set_webhook("clientConfig/service/name", "elsewhere")
        .set(BUNDLE, next.bundle());
    let render = Release::of(&with_outside_secret()).render(&moved);
    render.assert_trusts(&[&next]);
}
