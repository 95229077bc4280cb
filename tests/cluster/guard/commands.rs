//! `caulk guard` itself, and the commands that take an installed guard into account.

use serde_json::Value;

use crate::fixtures::table::assert_contains;
use crate::plan::release::{GENCA, Release, webhook};
use crate::support::api;
use crate::support::certificates::{Authority, unbase64};
use crate::support::cluster::Cluster;
use crate::support::command::{Outcome, run};
use crate::support::guard::{self, BUNDLE};
use crate::support::helm::Mode;
use crate::support::tools;

fn caulk(release: &Release, arguments: &[&str]) -> Outcome {
    let mut command = release.helm.beside(&tools::caulk());
    run(command
        .env("HELM_BIN", tools::helm3())
        .args(arguments)
        .args(["-n", &release.helm.namespace]))
}

fn path_of(release: &Release) -> String {
    api::path(
        "ValidatingWebhookConfiguration",
        "",
        &release.helm.namespace,
    )
}

fn live_bundle(release: &Release) -> Value {
    release
        .api
        .get(&path_of(release))
        .pointer(BUNDLE)
        .cloned()
        .unwrap_or_default()
}

#[test]
#[ignore = "needs Helm, kubectl and an API server; run scripts/test"]
fn a_cluster_without_the_api_is_told_what_it_needs() {
    let release = Release::installed_on(Cluster::shared(), Mode::Helm3, &webhook(""));
    caulk(&release, &["guard"])
        .fails_with("MutatingAdmissionPolicy=true")
        .fails_with("caulk gitops");
}

#[test]
#[ignore = "needs Helm, kubectl and an API server; run scripts/test"]
fn plan_audit_and_doctor_count_on_the_guard_and_still_know_the_writer() {
    let cluster = guard::start_cluster();
    let [stale, written] = [(); 2].map(|()| Authority::new("test").bundle());
    let release = Release::installed_on(
        &cluster,
        Mode::Helm3,
        &webhook(&format!("caBundle: {stale}")),
    );
    release
        .api
        .set("controller", &path_of(&release), BUNDLE, written.as_str());
    let verdicts = || {
        let json = |arguments: &[&str]| {
            serde_json::from_str::<Value>(&caulk(&release, arguments).stdout).unwrap()
        };
        let plan = json(&["plan", "r", "./chart", "--format=json"]);
        let codes = [&["audit"][..], &["guard", "--check"]].map(|it| caulk(&release, it).code);
        (plan["outcome"]["plain"].clone(), codes)
    };
    let doctor = || {
        caulk(
            &release,
            &["doctor", &release.helm.namespace, "--probe=none"],
        )
        .stdout
    };
    assert_eq!(verdicts(), ("breaks".into(), [Some(1); 2]));
    assert_contains(&caulk(&release, &["audit"]).stdout, "caulk guard");
    assert_contains(&doctor(), "hardcoded-ca-bundle");

    guard::install(&cluster);
    for _ in 0..2 {
        assert_eq!(verdicts(), ("safe".into(), [Some(0); 2]));
        assert!(!doctor().contains("hardcoded-ca-bundle"));
        release.deploy("upgrade").succeeds();
        assert_eq!(live_bundle(&release), written);
    }
    assert_contains(
        &caulk(&release, &["graph", "--live", "chart", "--release=r"]).stdout,
        "source: controller",
    );
    caulk(&release, &["upgrade", "r", "./chart"]).succeeds();
    assert_contains(
        &unbase64(live_bundle(&release).as_str().unwrap()),
        &unbase64(&written),
    );

    release
        .api
        .apply("controller", &guard::configuration("another", &written));
    assert_contains(
        &caulk(&release, &["guard", "--check"]).stdout,
        "out of date",
    );
}

#[test]
#[ignore = "needs Helm, kubectl and an API server; run scripts/test"]
fn plan_knows_that_a_new_webhook_gets_the_ca_of_its_backend() {
    let (cluster, written) = (guard::start_cluster(), Authority::new("test").bundle());
    let service = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: ExternalName, externalName: localhost}}";
    let template = format!("{service}\n---{}", webhook("caBundle: Cg=="));
    let release = Release::installed_on(&cluster, Mode::Helm3, &template);
    let path = path_of(&release);
    release
        .api
        .set("controller", &path, BUNDLE, written.as_str());
    guard::install(&cluster);
    let entry = template.split_once("webhooks:\n").unwrap().1;
    release.change_to(&format!("{template}{}", entry.replace("check.", "added.")));

    let plan = caulk(&release, &["plan", "r", "./chart", "--format=json"]).stdout;
    let outcome = &serde_json::from_str::<Value>(&plan).unwrap()["outcome"];
    assert_eq!(outcome["plain"], "safe", "{plan}");
    release.deploy("upgrade").succeeds();
    let added = &release.api.get(&path)["webhooks"][1];
    assert_eq!(added["clientConfig"]["caBundle"], written);
}

#[test]
#[ignore = "needs Helm, kubectl and an API server; run scripts/test"]
fn a_writers_ca_goes_once_the_chart_has_its_own_and_the_guard_is_renewed() {
    let cluster = guard::start_cluster();
    let release = Release::installed_on(&cluster, Mode::Helm3, &webhook(""));
    release.api.set(
        "controller",
        &path_of(&release),
        BUNDLE,
        Authority::new("test").bundle(),
    );
    release.change_to(GENCA);
    for expected in [2, 1] {
        guard::install(&cluster);
        release.deploy("upgrade").succeeds();
        let bundle = unbase64(live_bundle(&release).as_str().unwrap());
        assert_eq!(bundle.matches("BEGIN").count(), expected);
    }
}
