//! `webhook-deadlock`: all that a backend needs in order to start and stay up.

use serde_json::json;

use crate::fixtures::objects::{Objects, at_url, injected};
use crate::fixtures::upgrade::assert_charts;

const WARNING: &str = "warning webhook-deadlock";
const ERROR: &str = "error webhook-deadlock";

fn catching(group: &str, resource: &str, operation: &str) -> Objects {
    injected()
        .catching(resource)
        .set_webhook("rules/0/apiGroups", json!([group]))
        .set_webhook("rules/0/operations", json!([operation]))
}

#[test]
fn a_fail_closed_webhook_must_spare_what_brings_its_backend_back() {
    let leases = || catching("coordination.k8s.io", "leases", "UPDATE");
    let system = ["kube-system", "kube-node-lease"];
    let renewals = || catching("cert-manager.io", "certificaterequests", "CREATE");
    let endpoints = || catching("discovery.k8s.io", "endpointslices", "UPDATE");
    assert_charts([
        ("bindings", catching("", "pods/binding", "CREATE"), ERROR),
        ("pod status", catching("", "pods/*", "UPDATE"), ERROR),
        (
            "tokens",
            catching("", "serviceaccounts/token", "CREATE"),
            ERROR,
        ),
        ("endpoints", endpoints(), ERROR),
        (
            "rollouts",
            catching("apps", "deployments", "UPDATE"),
            WARNING,
        ),
        (
            "replica sets",
            catching("apps", "replicasets", "CREATE"),
            WARNING,
        ),
        ("its own leases", leases().exempting(&system), WARNING),
        ("renewals", renewals(), WARNING),
        ("Helm, from afar", at_url().catching("secrets"), WARNING),
        ("others' renewals", renewals().exempting(&["apps"]), ""),
        ("others' endpoints", endpoints().exempting(&["apps"]), ""),
        (
            "new Deployments",
            catching("apps", "deployments", "CREATE"),
            "",
        ),
        ("pod updates", catching("", "pods", "UPDATE"), ""),
        ("shells", catching("", "pods/exec", "CONNECT"), ""),
    ]);
}

#[test]
fn a_fail_open_webhook_must_answer_before_leader_election_gives_up() {
    let open = |objects: Objects| objects.set_webhook("failurePolicy", "Ignore");
    let leases = || open(catching("coordination.k8s.io", "leases", "UPDATE"));
    assert_charts([
        ("the default timeout", leases(), WARNING),
        ("every resource", open(catching("*", "*", "*")), WARNING),
        (
            "a short timeout",
            leases().set_webhook("timeoutSeconds", 3),
            "",
        ),
        ("pods", open(catching("", "pods", "*")), ""),
    ]);
}
