//! Service accounts, which the API server keeps in two fields that fill each other in.

use serde_json::{Value, json};

use crate::support::helm::Mode;
use crate::upgrade::release::Release;

fn installed(mode: Mode, values: Value) -> Release {
    let release = Release::new(mode, "workload", values);
    release.install().succeeds();
    release
}

/// The account that pods will run as; empty for the default.
fn account_of(release: &Release, kind: &str) -> String {
    release.live(kind)["spec"]["template"]["spec"]["serviceAccountName"]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

/// Upgrades through caulk to a chart that names `account`.
fn upgrade_to(release: &mut Release, account: &str) {
    release.set(json!({"account": account}));
    release.upgrade().through_caulk().succeeds();
}

fn assert_foreign_account_stays(release: &mut Release) {
    let metadata = json!({"namespace": release.helm.namespace, "name": "foreign"});
    release
        .api
        .create(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    release.api.set(
        "kubectl-set",
        &release.path("Deployment", ""),
        "/spec/template/spec/serviceAccountName",
        "foreign",
    );

    for _ in 0..2 {
        upgrade_to(release, "");
        assert_eq!(account_of(release, "Deployment"), "foreign");
    }
}

matrix!(removed_account);
fn removed_account(mode: Mode) {
    let mut release = installed(mode, json!({"account": "old"}));
    for _ in 0..2 {
        upgrade_to(&mut release, "");
        assert_eq!(account_of(&release, "Deployment"), "");
    }
}

matrix!(renamed_account);
fn renamed_account(mode: Mode) {
    let mut release = installed(mode, json!({"account": "old"}));
    upgrade_to(&mut release, "new");
    assert_eq!(account_of(&release, "Deployment"), "new");
}

matrix!(account_renamed_through_the_deprecated_field);
fn account_renamed_through_the_deprecated_field(mode: Mode) {
    let mut release = installed(
        mode,
        json!({"account": "old", "accountField": "serviceAccount"}),
    );
    upgrade_to(&mut release, "new");
    assert_eq!(account_of(&release, "Deployment"), "new");
}

// `--force` is left out from here on. Its purpose is to discard what others have set, and it fails
// on any Job.

matrix!(foreign_account: helm3, helm3_then_4, helm4, helm4_force_conflicts);
fn foreign_account(mode: Mode) {
    assert_foreign_account_stays(&mut installed(mode, json!({})));
}

matrix!(foreign_account_set_after_caulk_cleared_one:
    helm3, helm3_then_4, helm4, helm4_force_conflicts);
fn foreign_account_set_after_caulk_cleared_one(mode: Mode) {
    let mut release = installed(mode, json!({"account": "old"}));
    upgrade_to(&mut release, "");
    assert_eq!(account_of(&release, "Deployment"), "");

    assert_foreign_account_stays(&mut release);
}

matrix!(account_removed_from_an_immutable_job: helm3, helm3_then_4, helm4, helm4_force_conflicts);
fn account_removed_from_an_immutable_job(mode: Mode) {
    let mut release = installed(mode, json!({"kind": "Job", "account": "old"}));
    upgrade_to(&mut release, "");
    assert_eq!(account_of(&release, "Job"), "old");
}

// The API server ignores this rename, which is the only reason that plain Helm gets it past a Job.
matrix!(account_renamed_on_an_immutable_job: helm3, helm3_then_4, helm4, helm4_force_conflicts);
fn account_renamed_on_an_immutable_job(mode: Mode) {
    let mut release = installed(
        mode,
        json!({"kind": "Job", "account": "old", "accountField": "serviceAccount"}),
    );
    upgrade_to(&mut release, "new");
    assert_eq!(account_of(&release, "Job"), "old");
}
