//! caulk stops before a loss, an outage or a half-applied upgrade, and says how to go ahead.

use serde_json::json;

use crate::plan::release::{Release, crd, deployment};
use crate::support::command::{Outcome, isolated, run};
use crate::support::helm::Mode;
use crate::support::wait::wait_until;
use crate::support::{api, tools};

const CLAIM: &str = "PersistentVolumeClaim";

fn with_claim(name: &str) -> String {
    let volumes =
        format!("      volumes: [{{name: data, persistentVolumeClaim: {{claimName: {name}}}}}]");
    format!(
        "{}{volumes}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{name: {name}}}
spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}
",
        deployment("")
    )
}

/// The next upgrade renames a bound claim, so that nothing names the old one afterwards.
fn about_to_lose_a_claim(mode: Mode) -> Release {
    let release = Release::installed(mode, &with_claim("data"));
    let status = format!("{}/status", release.path(CLAIM, "data"));
    release
        .api
        .merge("binder", &status, &json!({"status": {"phase": "Bound"}}));
    release.change_to(&with_claim("renamed"));
    release
}

fn has_claim(release: &Release) -> bool {
    let claim = release.api.try_get(&release.path(CLAIM, "data"));
    claim.is_ok_and(|it| it["metadata"]["deletionTimestamp"].is_null())
}

/// Checks that Helm has made no revision, and returns the flags that the message gives.
#[track_caller]
fn assert_stopped(release: &Release, outcome: &Outcome) -> Vec<String> {
    assert_eq!(outcome.code, Some(1));
    let record = release.path("Secret", "sh.helm.release.v1.r.v2");
    assert!(release.api.try_get(&record).is_err());
    let (_, flags) = outcome
        .stderr
        .split_once("To go ahead, add ")
        .expect("advice");
    shlex::split(flags.lines().next().unwrap()).unwrap()
}

matrix!(a_loss_stops_the_wrapper_and_the_bare_post_renderer: helm3, helm4);
fn a_loss_stops_the_wrapper_and_the_bare_post_renderer(mode: Mode) {
    for is_wrapped in [true, false] {
        let release = about_to_lose_a_claim(mode);
        let upgrade = || match is_wrapped {
            true => release.upgrade().wrapped(),
            false => release.upgrade().through_caulk(),
        };
        let flags = assert_stopped(&release, &upgrade().fails_with("deleted-in-use"));
        assert!(has_claim(&release));

        run(upgrade().into_command().args(flags)).succeeds();
        assert!(!has_claim(&release));
    }
}

matrix!(only_the_accepted_damage_gets_through: helm3);
fn only_the_accepted_damage_gets_through(mode: Mode) {
    let release = about_to_lose_a_claim(mode);
    for flag in [
        "--accept=deleted-in-use:PersistentVolumeClaim/other",
        "--accept=failing-calls",
    ] {
        let upgrade = release.upgrade().wrapped().flags(&[flag]);
        assert_stopped(&release, &upgrade.fails_with("deleted-in-use"));
    }
    let upgrade = release.upgrade().wrapped();
    upgrade
        .flags(&["--accept=deleted-in-us"])
        .fails_with("there is no rule");
    assert!(has_claim(&release));

    release
        .helm
        .write(".caulk.yaml", "accept: [deleted-in-use]");
    release.upgrade().wrapped().succeeds();

    let release = about_to_lose_a_claim(mode);
    release
        .upgrade()
        .wrapped()
        .flags(&["--fail-on", "never"])
        .succeeds();
}

matrix!(a_replaced_stateful_set_is_a_loss: helm3);
fn a_replaced_stateful_set_is_a_loss(mode: Mode) {
    let claims = "  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";
    let template = deployment("").replace("Deployment", "StatefulSet") + claims;
    let release = Release::installed(mode, &template);
    release.change_to(&template.replace("{name: web}", "{name: broker}"));
    assert_stopped(
        &release,
        &release.upgrade().wrapped().fails_with("StatefulSet/web"),
    );
}

matrix!(a_refusal_stops_it_before_anything_is_applied: helm3, helm4);
fn a_refusal_stops_it_before_anything_is_applied(mode: Mode) {
    let settings = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n";
    let release = Release::installed(mode, &deployment(""));
    release.change_to(&(deployment("").replace("app: web", "app: other") + settings));
    assert_stopped(
        &release,
        &release.upgrade().wrapped().fails_with("selector"),
    );
    assert!(
        release
            .api
            .try_get(&release.path("ConfigMap", "settings"))
            .is_err()
    );
}

matrix!(a_rollback_keeps_the_data_and_goes_on: helm3, helm4);
fn a_rollback_keeps_the_data_and_goes_on(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    release.change_to(&(deployment("") + &crd(&["v1"])));
    release.upgrade().succeeds();
    let namespace = &release.helm.namespace;
    let group = format!("{namespace}.example.com");
    let widgets = format!("/apis/{group}/v1/namespaces/{namespace}/widgets");
    let widget =
        json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "a"}});
    wait_until("the CRD", || release.api.post(&widgets, &widget).is_ok());

    let mut plain = release.helm.command("rollback");
    let said = run(&mut release.helm.wrapped(plain.args(["r", "1"])))
        .succeeds()
        .stderr;

    assert!(said.contains("have Helm keep it"), "{said}");
    release.api.get(&format!("{widgets}/a"));
    release
        .api
        .delete(&api::path(
            "CustomResourceDefinition",
            "",
            &format!("widgets.{group}"),
        ))
        .unwrap();
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn the_help_lists_caulks_flags_and_then_helms() {
    let home = tempfile::TempDir::new().unwrap();
    let mut caulk = isolated(&tools::caulk(), home.path());
    caulk
        .env("HELM_BIN", tools::helm3())
        .args(["upgrade", "--help"]);
    let help = run(&mut caulk).succeeds().stdout;
    for flag in [
        "--accept",
        "--no-prepare",
        "--verify-calls",
        "--rotate",
        "--reuse-values",
    ] {
        assert!(help.contains(flag), "{help}");
    }
}
