//! What the guard adds to the write of a webhook configuration, with 500 bundles in the cluster.
//!
//! Run `scripts/install-test-tools`, then `cargo bench --bench guard`.

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use serde_json::json;

use support::api;
use support::certificates::Authority;
use support::guard::{self, BUNDLE, configuration};

const BUNDLES: usize = 500;
const POLICY: &str =
    "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies/caulk-guard";

fn main() {
    let [stale, written] = [(); 2].map(|()| Authority::new("bench").bundle());
    let name = |index| format!("an-operator-of-some-kind-{index}-validating-webhook");
    let clusters = [(); 2].map(|()| guard::start_cluster());
    let apis = clusters.each_ref().map(|it| it.api());
    for (api, index) in apis
        .iter()
        .flat_map(|api| (0..BUNDLES).map(move |it| (api, it)))
    {
        let mut object = configuration(&name(index), &stale);
        object["metadata"]["annotations"] =
            json!({"kubectl.kubernetes.io/last-applied-configuration": object.to_string()});
        api.create(&object);
        api.set(
            "cert-controller",
            &api::path_of(&object),
            BUNDLE,
            written.as_str(),
        );
    }
    guard::install(&clusters[1]);
    let policy = apis[1].get(POLICY);
    let lists = [0, 1].map(|it| {
        policy["spec"]["variables"][it]["expression"]
            .as_str()
            .unwrap()
            .len()
    });
    println!(
        "the longest expression has {} letters (limit: 100,000)",
        lists[0].max(lists[1])
    );

    for (case, bundle) in [
        ("leaves the bundle", &written),
        ("brings a stale bundle", &stale),
    ] {
        let mut samples = [Vec::new(), Vec::new()];
        for index in 0..BUNDLES {
            let mut object = configuration(&name(index), bundle);
            object["metadata"]["labels"] = json!({"case": case.replace(' ', "-")});
            for side in [index % 2, 1 - index % 2] {
                let start = Instant::now();
                let stored = guard::bundle_after(&apis[side], "helm", &object);
                samples[side].push(start.elapsed().as_secs_f64() * 1e3);
                // Past its cost limit, the policy would be skipped.
                assert_eq!(stored, *[bundle, &written][side]);
            }
        }
        let [plain, guarded] = samples.map(|mut it| {
            it.sort_by(f64::total_cmp);
            it[it.len() / 2]
        });
        let added = (guarded / plain - 1.0) * 100.0;
        println!(
            "a write that {case}: {plain:.2} ms, guarded {guarded:.2} ms, {added:.0}% more (target: under 10%)"
        );
    }

    let mut large = configuration("large", &written);
    let with_name = |index| {
        let mut webhook = large["webhooks"][0].clone();
        webhook["name"] = format!("w{index}.example.com").into();
        webhook
    };
    large["webhooks"] = (0..200).map(with_name).collect();
    apis[1].apply("cert-controller", &large);
    let large = serde_json::from_str(&large.to_string().replace(&written, &stale)).unwrap();
    assert_ne!(guard::bundle_after(&apis[1], "helm", &large), stale);
    println!("a configuration of 200 webhooks stays within the cost limit");
}
