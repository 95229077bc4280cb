//! `orphaned-field`: what Helm's merge keeps or loses, beside the strategies in `faults`.

use serde_json::json;

use crate::fixtures::objects::{
    self, BUNDLE, CRD, CRD_BUNDLE, INJECT_FROM, Objects, WEBHOOK, injected, namespaced, plain_app,
};
use crate::fixtures::table::assert_rows;
use crate::fixtures::upgrade::{Upgrade, assert_charts};

const WARNING: &str = "warning orphaned-field";
const ERROR: &str = "error orphaned-field";

fn with_variables(names: &[&str]) -> Objects {
    let variables: Vec<_> = names
        .iter()
        .map(|name| json!({"name": name, "value": "x"}))
        .collect();
    plain_app().set_pod("containers/0/env", variables)
}

#[track_caller]
fn assert_upgrades<const N: usize>(rows: [(&str, Upgrade, Objects, &str); N]) {
    assert_rows(rows.map(|(name, upgrade, rendered, expected)| {
        (name, upgrade.verdicts(&rendered).join(", "), expected)
    }));
}

#[test]
fn a_variable_given_twice() {
    assert_charts([
        ("twice", with_variables(&["A", "B", "A"]), WARNING),
        ("three times", with_variables(&["A", "A", "A"]), WARNING),
        ("once", with_variables(&["A", "B"]), ""),
    ]);
    let twice = || Upgrade::from(with_variables(&["A", "B", "A"]));
    assert_upgrades([
        (
            "one entry leaves",
            twice(),
            with_variables(&["A", "B"]),
            ERROR,
        ),
        ("both leave", twice(), with_variables(&["B"]), ""),
        (
            "server-side",
            twice().server_side(),
            with_variables(&["A", "B"]),
            "",
        ),
    ]);
}

#[test]
fn a_key_that_leaves_string_data() {
    let secret = |fields| Objects(vec![namespaced("v1", "Secret", "settings", fields)]);
    let installed = || Upgrade::from(secret(json!({"stringData": {"token": "x"}})));
    let stored = || installed().written("helm", "Secret/data/token", "eA==");
    assert_upgrades([
        ("dropped", stored(), secret(json!({})), WARNING),
        (
            "moved to data",
            stored(),
            secret(json!({"data": {"token": "eA=="}})),
            "",
        ),
        ("removed by hand", installed(), secret(json!({})), ""),
    ]);
}

#[test]
fn names_in_the_printed_command_stay_text() {
    let (name, key) = ("a; echo $(id)", "it's");
    let secret = |fields| Objects(vec![namespaced("v1", "Secret", name, fields)]);
    let upgrade = Upgrade::from(secret(json!({"stringData": {key: "x"}})));
    let upgrade = upgrade.written("helm", &format!("Secret/data/{key}"), "eA==");
    let help = upgrade.findings(&secret(json!({}))).remove(0).help;
    let words = shlex::split(help.split('`').nth(1).expect("a command")).expect("shell words");
    let (target, patch) = (
        format!("secret/{name}"),
        json!({"data": {key: null}}).to_string(),
    );
    assert_eq!(
        words,
        ["kubectl", "-n", "apps", "patch", &target, "-p", &patch]
    );
}

#[test]
fn a_trust_point_that_leaves_while_an_injector_owns_its_bundle() {
    let bundle = objects::unrelated_bundle();
    let filled =
        |objects, manager, field| Upgrade::from(objects).written(manager, field, bundle.as_str());
    let renamed = || injected().set_webhook("name", "new.example.com");
    let name = format!("{WEBHOOK}/webhooks/0/name");
    let patched = |manager| filled(injected(), manager, BUNDLE);
    let webhook = |manager| patched(manager).written(manager, &name, "check.example.com");
    let converting = injected()
        .without(WEBHOOK)
        .with(objects::conversion_crd())
        .annotate(CRD, INJECT_FROM, "apps/hook-cert");
    let conversion = filled(converting.clone(), "cainjector", CRD_BUNDLE).server_side();
    let plain = converting.unset(&format!("{CRD}/spec/conversion"));
    assert_upgrades([
        (
            "a webhook",
            webhook("cainjector").server_side(),
            renamed(),
            ERROR,
        ),
        ("a conversion", conversion, plain, ERROR),
        (
            "one that stays",
            webhook("cainjector").server_side(),
            injected(),
            "",
        ),
        ("Helm's own", webhook("helm").server_side(), renamed(), ""),
        (
            "only patched",
            patched("cainjector").server_side(),
            renamed(),
            "",
        ),
        ("client-side", webhook("cainjector"), renamed(), ""),
    ]);
}
