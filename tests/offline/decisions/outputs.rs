//! The least output that has the wanted effect on the live bundle.

use serde_json::Value;

use crate::decisions::release::{Release, bundle_of};
use crate::fixtures::objects::{
    API_BUNDLE, BUNDLE, Objects, WEBHOOK, api_service, insecure, new_pair, self_patching, serving,
    unrelated_bundle, with_outside_secret, without_source,
};
use crate::support::certificates::base64;

fn with_literal() -> Objects {
    self_patching().set(BUNDLE, unrelated_bundle())
}

#[test]
fn as_rendered_when_that_loses_nothing() {
    let chart = self_patching();
    let release = Release::of(&chart).written("controller", BUNDLE, unrelated_bundle());
    assert_eq!(release.render(&chart).output, chart);
    assert_eq!(release.server_side().render(&chart).output, chart);
}

#[test]
fn omitted_when_helm_would_then_leave_the_live_value_alone() {
    let chart = with_literal();
    for release in [
        Release::of(&chart).server_side(),
        Release::of(&self_patching()),
    ] {
        let release = release.written("controller", BUNDLE, unrelated_bundle());
        assert_eq!(release.render(&chart).output.get(BUNDLE), Value::Null);
    }
}

#[test]
fn the_live_value_byte_for_byte_when_omitting_would_delete_it() {
    let written = base64(format!("# issued today\n{}", new_pair().authority.trim()));
    for (chart, replaces) in [(with_literal(), false), (self_patching(), true)] {
        let mut release = Release::of(&chart).written("controller", BUNDLE, written.as_str());
        release.operation.replaces = replaces;
        let render = release.render(&chart);
        assert_eq!(render.output.get(BUNDLE), written);
        assert!(render.notices.contains("caulk disown demo -n apps"));
    }
}

#[test]
fn the_whole_set_when_neither_value_covers_it() {
    let (old, new) = (new_pair(), new_pair());
    let render = Release::of(&serving(&old)).render(&serving(&new));
    assert_eq!(render.output.get(BUNDLE), bundle_of(&[&new, &old]));
}

#[test]
fn omitted_when_all_else_conflicts_and_the_live_value_will_work() {
    let chart = with_outside_secret();
    let release = Release::of(&chart).written("operator", BUNDLE, unrelated_bundle());
    let render = release.server_side().render(&chart);
    assert_eq!(render.output.get(BUNDLE), Value::Null);
    assert_eq!(render.errors, [""; 0]);
}

#[test]
fn as_rendered_with_an_error_when_all_conflicts_and_the_live_value_will_not_work() {
    let (installed, next) = (serving(&new_pair()), new_pair());
    let release = Release::of(&installed).written("kubectl-edit", BUNDLE, unrelated_bundle());
    let render = release.server_side().render(&serving(&next));
    render.assert_trusts(&[&next]);
    assert!(render.errors.contains(&"apply-conflict"));
}

#[test]
fn as_rendered_and_without_an_error_when_helm_does_not_send_the_field() {
    let aggregated = self_patching()
        .without(WEBHOOK)
        .with(api_service())
        .set("ClusterRole/rules/0/apiGroups/0", "apiregistration.k8s.io")
        .set("ClusterRole/rules/0/resources/0", "apiservices");
    let unexplained = without_source().without(WEBHOOK).with(api_service());
    for chart in [aggregated, unexplained] {
        for stub in ["Cg==".into(), unrelated_bundle()] {
            let chart = chart.clone().set(API_BUNDLE, stub);
            let release = Release::of(&chart).written("server", API_BUNDLE, unrelated_bundle());
            let render = release.render(&chart);
            assert_eq!(render.output, chart);
            assert_eq!(render.errors, [""; 0]);
        }
    }
}

#[test]
fn cleared_when_a_live_bundle_would_stay_beside_insecure_skip_verify() {
    let verified = insecure().unset("APIService/spec/insecureSkipTLSVerify");
    let release = Release::of(&verified).written("server", API_BUNDLE, unrelated_bundle());
    assert_eq!(release.render(&insecure()).output.get(API_BUNDLE), "");
}

#[test]
fn as_rendered_for_an_object_that_has_opted_out() {
    let chart = with_literal().annotate(WEBHOOK, "caulk/keep", "true");
    let release = Release::of(&chart).written("controller", BUNDLE, unrelated_bundle());
    assert_eq!(release.render(&chart).output, chart);
}
