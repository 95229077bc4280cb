//! Holds `caulk::upgrade`, the model of what Helm does to a live field, to what Helm really does.
//!
//! Each row in `tables/` is a history, with its results under each way of applying. The model must
//! give those results on plain data. Real Helm must give them too, and before each of its commands
//! the model must foresee the result from the real release record and `managedFields`.

mod forecast;
mod helm;
mod kinds;
mod replay;
mod simulation;
mod table;

use caulk::apply::Method;

use helm::{Version, Way};
use kinds::Kind;
use replay::Replay;
use table::{Case, Command};

#[test]
fn the_model_gives_the_results_in_the_tables() {
    for case in table::cases() {
        for (method, results) in &case.results {
            let simulated = simulation::run(&case, *method);
            assert_eq!(&simulated, results, "{case} under {method:?}");
        }
    }
}

fn replay_all(way: Way) {
    Replay::new(way).run(&table::cases());
}

#[test]
#[ignore = "needs Helm, etcd and kube-apiserver; run scripts/test"]
fn helm3() {
    replay_all(Way::of(Version::Helm3, &[], Method::ThreeWayPatch));
}

#[test]
#[ignore = "needs Helm, etcd and kube-apiserver; run scripts/test"]
fn helm3_with_force() {
    replay_all(Way::of(Version::Helm3, &["--force"], Method::Replace));
}

#[test]
#[ignore = "needs Helm, etcd and kube-apiserver; run scripts/test"]
fn helm4() {
    replay_all(Way::of(Version::Helm4, &[], Method::ServerSide));
}

#[test]
#[ignore = "needs Helm, etcd and kube-apiserver; run scripts/test"]
fn helm4_with_force_conflicts() {
    let flags = &["--force-conflicts"];
    replay_all(Way::of(Version::Helm4, flags, Method::ForcedServerSide));
}

#[test]
#[ignore = "needs Helm, etcd and kube-apiserver; run scripts/test"]
fn helm4_on_a_release_of_helm3() {
    replay_all(Way::of(Version::Helm4, &[], Method::ThreeWayPatch).installed_by(Version::Helm3));
}

#[test]
#[ignore = "needs Helm, etcd and kube-apiserver; run scripts/test"]
fn helm4_with_force_replace() {
    let flags = &["--server-side=false", "--force-replace"];
    replay_all(Way::of(Version::Helm4, flags, Method::Replace).installed_by(Version::Helm3));
}

/// Histories of a single upgrade, on one kind from each table.
fn single_upgrades() -> Vec<Case> {
    let mut cases = table::cases();
    cases.retain(|case| matches!(case.kind, Kind::ValidatingWebhook | Kind::Deployment));
    cases.retain(|case| case.steps[1].command == Command::Upgrade);
    for case in &mut cases {
        case.end_at_first_upgrade();
    }
    cases
}

/// Helm hands the fields that it patched over to its server-side self, those that the server
/// filled in too. No column of the tables says that, so only the forecasts are checked.
#[test]
#[ignore = "needs Helm, etcd and kube-apiserver; run scripts/test"]
fn helm4_moving_a_release_of_helm3_to_server_side() {
    let way = Way::without_column(Version::Helm4, &["--server-side=true"]);
    Replay::new(way.installed_by(Version::Helm3)).run(&single_upgrades());
}

#[test]
#[ignore = "needs Helm, etcd and kube-apiserver; run scripts/test"]
fn helm4_under_another_name_applies_as_helm() {
    let way = Way::of(Version::RenamedHelm4, &[], Method::ServerSide);
    let replay = Replay::new(way);
    let cases = single_upgrades();
    replay.run(&cases);
    assert_eq!(replay.managers_that_applied(&cases), ["helm"]);
}

#[test]
#[ignore = "needs Helm, etcd and kube-apiserver; run scripts/test"]
fn helm4_moving_a_release_of_a_renamed_helm3_to_server_side() {
    let way = Way::without_column(Version::Helm4, &["--server-side=true"]);
    Replay::new(way.installed_by(Version::RenamedHelm3)).run(&single_upgrades());
}
