//! Every rule has a case that it reports and a healthy twin that it does not.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use time::Duration;

use crate::fixtures::objects::{
    self, BUNDLE, HOST, INJECT_FROM, Objects, WEBHOOK, new_pair, serving,
};
use crate::fixtures::project::Project;
use crate::fixtures::table::{assert_contains, assert_rows};
use crate::fixtures::upgrade::Upgrade;
use crate::support::certificates::{Authority, Pair, base64};

struct Case {
    rule: &'static str,
    severity: &'static str,
    faulty: String,
    healthy: String,
    previous: Option<Objects>,
}

fn case(severity: &'static str, rule: &'static str, faulty: Objects, healthy: Objects) -> Case {
    Case {
        rule,
        severity,
        faulty: faulty.yaml(),
        healthy: healthy.yaml(),
        previous: None,
    }
}

fn bundle_cases() -> Vec<Case> {
    let (pair, injected) = (new_pair(), objects::injected);
    let api_service = serving(&pair)
        .without(WEBHOOK)
        .with(objects::api_service())
        .set(objects::API_BUNDLE, pair.bundle());
    let filled_at_run_time = objects::self_patching()
        .mounting("hook-tls")
        .with(objects::empty_secret());
    let filled_at_run_time = filled_at_run_time.unset("Secret/data/tls.key");
    vec![
        case(
            "error",
            "hardcoded-ca-bundle",
            objects::self_patching().set(BUNDLE, pair.bundle()),
            objects::self_patching(),
        ),
        case(
            "error",
            "placeholder-ca-bundle",
            injected().set(BUNDLE, "Cg=="),
            injected(),
        ),
        case(
            "error",
            "invalid-ca-bundle",
            serving(&pair).set(BUNDLE, base64(pair.bundle())),
            serving(&pair),
        ),
        case(
            "error",
            "no-ca-source",
            objects::without_source(),
            serving(&pair),
        ),
        case(
            "error",
            "ca-mismatch",
            serving(&pair).set(BUNDLE, objects::unrelated_bundle()),
            serving(&pair),
        ),
        case(
            "error",
            "broken-injection",
            injected().annotate(WEBHOOK, INJECT_FROM, "apps/hook-tls"),
            injected(),
        ),
        case(
            "warning",
            "insecure-api-service",
            objects::insecure(),
            api_service,
        ),
        case(
            "warning",
            "contested-field",
            filled_at_run_time.clone(),
            filled_at_run_time.unset("Secret/data"),
        ),
    ]
}

fn certificate_cases() -> Vec<Case> {
    let authority = Authority::new("test CA");
    let healthy = || serving(&authority.issue(&[HOST]));
    let until = |days| {
        serving(&authority.issue_valid(&[HOST], &(Duration::days(-90)..Duration::days(days))))
    };
    let with_another_key = Pair {
        key: new_pair().key,
        ..authority.issue(&[HOST])
    };
    let with_key_of_ca = Pair {
        key: authority.key().serialize_pem(),
        ..authority.issue(&[HOST])
    };
    // To caulk, a CA that dates from after its own start was made by the render that it is reading.
    let just_generated =
        Authority::valid("generated", Duration::hours(1)..Duration::days(365)).issue(&[HOST]);
    vec![
        case(
            "error",
            "cert-name-mismatch",
            serving(&authority.issue(&["hook.apps"])),
            healthy(),
        ),
        case("error", "cert-expired", until(-1), healthy()),
        case("warning", "cert-expiring", until(29), until(31)),
        case(
            "error",
            "cert-unusable",
            serving(&with_another_key),
            healthy(),
        ),
        case(
            "error",
            "cert-unusable",
            serving(&with_key_of_ca),
            healthy(),
        ),
        case(
            "warning",
            "regenerated-ca",
            serving(&just_generated),
            healthy(),
        ),
    ]
}

fn webhook_cases() -> Vec<Case> {
    let healthy = objects::injected;
    let old_api = healthy().set(
        &format!("{WEBHOOK}/apiVersion"),
        "admissionregistration.k8s.io/v1beta1",
    );
    let on_pods = || healthy().catching("pods");
    vec![
        case(
            "error",
            "missing-service",
            healthy().set_webhook("clientConfig/service/port", 8443),
            healthy(),
        ),
        case(
            "error",
            "webhook-deadlock",
            on_pods(),
            on_pods().exempting(&["apps", "kube-system"]),
        ),
        case("error", "removed-api-version", old_api, healthy()),
    ]
}

fn workload_cases() -> Vec<Case> {
    let app = objects::plain_app;
    let unnamed = || app().unset_pod("serviceAccountName");
    let strategy = |kind| {
        app().set(
            "Deployment/spec/strategy",
            json!({"type": kind, "rollingUpdate": {"maxSurge": 1}}),
        )
    };
    let variable = |value| {
        let from = json!({"fieldRef": {"fieldPath": "metadata.name"}});
        app().set_pod(
            "containers/0/env",
            json!([{"name": "POD", "value": value, "valueFrom": from}]),
        )
    };
    let created = |time| app().set("Service/metadata/creationTimestamp", time);
    vec![
        case(
            "warning",
            "exported-metadata",
            created(json!("2024-01-01T00:00:00Z")),
            created(json!(null)),
        ),
        case(
            "warning",
            "deprecated-service-account",
            unnamed().set_pod("serviceAccount", "hook"),
            app(),
        ),
        Case {
            previous: Some(app()),
            ..case("error", "stale-service-account", unnamed(), app())
        },
        case(
            "warning",
            "missing-service-account",
            app().without("ServiceAccount"),
            app(),
        ),
        case(
            "error",
            "orphaned-field",
            strategy("Recreate"),
            strategy("RollingUpdate"),
        ),
        case(
            "error",
            "conflicting-fields",
            variable("fixed"),
            variable(""),
        ),
        Case {
            faulty: app().yaml() + "---\nkind: [Pod\n",
            ..case("error", "unreadable-document", app(), app())
        },
    ]
}

fn offline_cases() -> impl Iterator<Item = Case> {
    [
        bundle_cases,
        certificate_cases,
        webhook_cases,
        workload_cases,
    ]
    .into_iter()
    .flat_map(|cases| cases())
}

/// Rules that need a cluster: the rule, the release as it stands, a faulty chart and a healthy one.
fn live_cases() -> Vec<(&'static str, Upgrade, Objects, Objects)> {
    let mounted = serving(&new_pair());
    let policy = |value| objects::injected().set_webhook("failurePolicy", value);
    let edited = Upgrade::from(policy("Fail")).server_side().written(
        "kubectl-edit",
        &format!("{WEBHOOK}/webhooks/0/failurePolicy"),
        "Ignore",
    );
    vec![
        (
            "missing-tls-secret",
            Upgrade::from(mounted.clone().without("Secret")),
            mounted.clone().without("Secret"),
            mounted,
        ),
        ("apply-conflict", edited, policy("Fail"), policy("Ignore")),
    ]
}

/// The warnings and errors on both twins of each case.
fn assert_cases(cases: impl IntoIterator<Item = Case>) {
    let now = format!("--now={}", Timestamp::now() + SignedDuration::from_hours(2));
    assert_rows(cases.into_iter().map(|case| {
        let (project, mut flags) = (Project::new(), vec![now.as_str()]);
        if let Some(previous) = &case.previous {
            project.write("previous.yaml", previous.yaml());
            flags.push("--previous=previous.yaml");
        }
        let mut on_faulty = project.lint_piped(&case.faulty, &flags).verdicts();
        on_faulty.retain(|verdict| !verdict.starts_with("note"));
        let on_healthy = project.lint_piped(&case.healthy, &flags).verdicts();
        (
            case.rule,
            [on_faulty, on_healthy],
            [vec![format!("{} {}", case.severity, case.rule)], vec![]],
        )
    }));
}

fn listed_rules() -> BTreeSet<String> {
    let list = Project::new().caulk(&["explain"]).succeeds().stdout;
    let name = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [name, "error" | "warning" | "note", ..] if line.starts_with(name) => Some(name.to_owned()),
        _ => None,
    };
    list.lines().filter_map(name).collect()
}

#[test]
fn each_rule_reports_its_case_and_not_the_healthy_twin() {
    assert_cases(offline_cases());
}

#[test]
fn each_live_rule_reports_its_case_and_not_the_healthy_twin() {
    assert_rows(live_cases().iter().map(|(rule, upgrade, faulty, healthy)| {
        let mut on_faulty = upgrade.verdicts(faulty);
        on_faulty.retain(|verdict| !verdict.starts_with("note"));
        (
            rule,
            [on_faulty, upgrade.verdicts(healthy)],
            [vec![format!("error {rule}")], vec![]],
        )
    }));
}

#[test]
fn every_rule_has_a_case_here_or_a_test_file_of_its_own() {
    let mut untested = listed_rules();
    for case in offline_cases() {
        untested.remove(case.rule);
    }
    for (rule, ..) in live_cases() {
        untested.remove(rule);
    }
    let modules = include_str!("mod.rs");
    untested.retain(|rule| !modules.contains(&format!("mod {};", rule.replace('-', "_"))));
    assert_eq!(untested, BTreeSet::new());
}

#[test]
fn every_rule_is_explained() {
    let project = Project::new();
    for rule in listed_rules() {
        assert_contains(&project.caulk(&["explain", &rule]).succeeds().stdout, &rule);
    }
    assert_eq!(
        project
            .caulk(&["explain", "no-such-rule"])
            .fails_with("no-such-rule")
            .code,
        Some(2)
    );
}

#[test]
fn the_rule_reference_is_current() {
    let generated = Project::new()
        .caulk(&["explain", "--markdown"])
        .succeeds()
        .stdout;
    let stored = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/rules.md"))
        .unwrap_or_default();
    assert!(
        stored == generated,
        "docs/rules.md is stale: run `cargo run -- explain --markdown > docs/rules.md`"
    );
}
