//! The account that a workload runs as, which the server keeps in two fields.

use serde_json::{Value, json};

use crate::decisions::release::Release;
use crate::fixtures::objects::{Objects, account, plain_app};

const NAME: &str = "Deployment/spec/template/spec/serviceAccountName";
const DEPRECATED: &str = "Deployment/spec/template/spec/serviceAccount";

fn without_account() -> Objects {
    plain_app().without("ServiceAccount").unset(NAME)
}

/// A release whose live workload runs as `name`, as the server would spell it.
fn running_as(installed: &Objects, name: &str) -> Release {
    let mut release = Release::of(installed);
    release.live = release.live.set(NAME, name).set(DEPRECATED, name);
    release
}

fn set_by_hand(installed: &Objects) -> Release {
    running_as(installed, "theirs").written("kubectl-set", NAME, "theirs")
}

/// Both spellings in the output.
fn spellings(release: &Release, chart: &Objects) -> Value {
    let output = release.render(chart).output;
    json!([output.get(NAME), output.get(DEPRECATED)])
}

#[test]
fn one_that_the_chart_drops_is_cleared() {
    let release = running_as(&plain_app(), "hook");
    assert_eq!(spellings(&release, &without_account()), json!(["", ""]));
}

#[test]
fn one_that_only_a_failed_revision_named_is_cleared() {
    let mut release = running_as(&without_account(), "hook").beside(account("hook"));
    release.attempts.push(plain_app());
    assert_eq!(spellings(&release, &without_account()), json!(["", ""]));
}

#[test]
fn one_that_is_gone_is_cleared_whoever_set_it() {
    let chart = without_account();
    for release in [running_as(&chart, "gone"), set_by_hand(&chart)] {
        assert_eq!(spellings(&release, &chart), json!(["", ""]));
    }
}

#[test]
fn one_that_an_earlier_upgrade_left_stays_while_it_exists() {
    let chart = without_account();
    let release = running_as(&chart, "left").beside(account("left"));
    assert_eq!(release.render(&chart).output, chart);
}

#[test]
fn someone_elses_stays() {
    let chart = without_account();
    let release = set_by_hand(&chart).beside(account("theirs"));
    assert_eq!(release.render(&chart).output, chart);

    let cleared = chart.clone().set(NAME, "").set(DEPRECATED, "");
    let release = set_by_hand(&cleared).beside(account("theirs"));
    assert_eq!(spellings(&release, &chart), json!(["theirs", null]));
}

#[test]
fn nothing_is_written_that_would_conflict() {
    let chart = without_account();
    let release = set_by_hand(&chart).server_side();
    assert_eq!(release.render(&chart).output, chart);
}

#[test]
fn a_first_account_is_written_both_ways_from_then_on() {
    let mut release = Release::of(&without_account());
    for _ in 0..2 {
        assert_eq!(spellings(&release, &plain_app()), json!(["hook", "hook"]));
        release.upgrade(&plain_app());
    }
}

#[test]
fn one_that_was_named_all_along_needs_no_edit() {
    for release in [Release::absent(), running_as(&plain_app(), "hook")] {
        assert_eq!(release.render(&plain_app()).output, plain_app());
    }
}

#[test]
fn a_lone_deprecated_field_is_mirrored() {
    let chart = plain_app().unset(NAME).set(DEPRECATED, "hook");
    let release = running_as(&chart.clone().set(DEPRECATED, "old"), "old");
    assert_eq!(spellings(&release, &chart), json!(["hook", "hook"]));
}
