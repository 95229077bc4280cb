//! An old CA stays for as long as pods may serve a certificate from it, and no longer.

use caulk::repair::CaMode;
use time::Duration;

use crate::decisions::release::Release;
use crate::fixtures::objects::{BUNDLE, HOST, WEBHOOK, new_pair, serving, without_source};
use crate::support::certificates::{Authority, Pair};

/// A release that has just gone from the first pair to the second.
fn rotated() -> (Release, Pair, Pair) {
    let (old, new) = (new_pair(), new_pair());
    let mut release = Release::of(&serving(&old));
    release.finish_rollout();
    release.upgrade(&serving(&new)).assert_trusts(&[&old, &new]);
    (release, old, new)
}

#[test]
fn it_retires_at_the_first_upgrade_after_a_finished_rollout() {
    let (mut release, old, new) = rotated();
    release.upgrade(&serving(&new)).assert_trusts(&[&old, &new]);
    release.begin_rollout();
    release.upgrade(&serving(&new)).assert_trusts(&[&old, &new]);

    release.finish_rollout();
    let render = release.upgrade(&serving(&new));
    assert_eq!(render.output.get(WEBHOOK), serving(&new).get(WEBHOOK));
    assert_eq!(render.notices, "an old CA of apps/hook:443 has retired");
}

#[test]
fn a_retry_retires_nothing() {
    let (old, new) = (new_pair(), new_pair());
    let mut release = Release::of(&serving(&old));
    release.fail_upgrade(&serving(&new));
    release.begin_rollout();
    release.finish_rollout();

    release.upgrade(&serving(&new)).assert_trusts(&[&old, &new]);
    release.upgrade(&serving(&new)).assert_trusts(&[&new]);
}

#[test]
fn with_no_workload_in_sight_it_retires_at_the_next_upgrade() {
    let (old, new) = (new_pair(), new_pair());
    let [first, second] = [&old, &new].map(|pair| serving(pair).without("Deployment"));
    let mut release = Release::of(&first);
    release.upgrade(&second).assert_trusts(&[&old, &new]);
    release.upgrade(&second).assert_trusts(&[&new]);
}

#[test]
fn three_stay_at_most_the_oldest_and_the_two_latest() {
    let pairs = [(); 7].map(|()| new_pair());
    let mut release = Release::of(&serving(&pairs[0]));
    for pair in &pairs[1..6] {
        release.upgrade(&serving(pair));
    }
    let render = release.upgrade(&serving(&pairs[6]));
    render.assert_trusts(&[&pairs[0], &pairs[4], &pairs[5], &pairs[6]]);
}

#[test]
fn an_expired_one_goes_at_once() {
    let expired = Authority::valid("old", Duration::days(-9)..Duration::days(-1)).issue(&[HOST]);
    let new = new_pair();
    let render = Release::of(&serving(&expired)).render(&serving(&new));
    render.assert_trusts(&[&new]);
}

#[test]
fn a_leaked_one_goes_at_once_with_ca_keep() {
    let (mut release, _, new) = rotated();
    release.options.mode = CaMode::Keep;
    release.render(&serving(&new)).assert_trusts(&[&new]);
}

#[test]
fn undoing_a_stuck_rollout_retires_nothing() {
    let (old, new) = (new_pair(), new_pair());
    let chart = |pair: &Pair| without_source().set(BUNDLE, pair.bundle());
    let mut release = Release::of(&chart(&old));
    release.finish_rollout();
    release.fail_upgrade(&chart(&old).set_pod("hostname", "stuck"));
    release.begin_rollout();

    release.upgrade(&chart(&new)).assert_trusts(&[&old, &new]);
    release.begin_rollout();
    release.finish_rollout();
    release.upgrade(&chart(&new)).assert_trusts(&[&old, &new]);

    release.begin_rollout();
    release.finish_rollout();
    release.upgrade(&chart(&new)).assert_trusts(&[&new]);
}
