//! What a render says of its changes.

use serde_json::json;

use crate::decisions::regenerated::regenerated_pair;
use crate::decisions::release::Release;
use crate::fixtures::objects::{
    BUNDLE, CRD_BUNDLE, Objects, WEBHOOK, conversion_crd, new_pair, serving,
};
use crate::support::certificates::Pair;

/// Three webhooks and a CRD, which all dial one backend.
fn with_four_trust_points(pair: &Pair) -> Objects {
    let chart = serving(pair);
    let entries = ["a", "b", "c"].map(|name| {
        let mut entry = chart.get(WEBHOOK)["webhooks"][0].take();
        entry["name"] = json!(format!("{name}.example.com"));
        entry
    });
    let bundle = chart.get(BUNDLE);
    chart
        .set(&format!("{WEBHOOK}/webhooks"), entries)
        .with(conversion_crd())
        .set(CRD_BUNDLE, bundle)
}

#[test]
fn a_rotation_is_told_once_for_the_backend() {
    let release = Release::of(&with_four_trust_points(&new_pair()));
    let render = release.render(&with_four_trust_points(&new_pair()));
    assert_eq!(
        render.changes,
        [
            "apps/hook:443: kept the old CA in caBundle, since running pods may still need it \
             (4 places)",
            "Deployment/hook: will restart its pods, because its certificate changes",
        ]
    );
    assert_eq!(render.notices.lines().count(), 1);
}

#[test]
fn a_kept_pair_is_told_once_for_the_secret_and_once_for_the_backend() {
    let release = Release::of(&with_four_trust_points(&new_pair()));
    let render = release.render(&with_four_trust_points(&regenerated_pair()));
    assert_eq!(
        render.changes,
        [
            "apps/hook:443: kept the live CA, which the chart would replace at every render \
             (4 places)",
            "Secret/hook-tls: kept the live certificates, which the chart would replace at every render (3 places)",
        ]
    );
}
