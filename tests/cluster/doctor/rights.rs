//! Doctor works with what its user may see, and says what it may not.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::doctor::fixture::account::{Account, rule};
use crate::doctor::fixture::diagnosis::{Diagnosis, assert_says};
use crate::doctor::fixture::installation::Installation;
use crate::doctor::fixture::private_cluster;
use crate::support::certificates::Authority;
use crate::support::command::run;

const TRUST_POINTS: [&str; 4] = [
    "validatingwebhookconfigurations",
    "mutatingwebhookconfigurations",
    "customresourcedefinitions",
    "apiservices",
];

fn example_objects() -> Vec<Value> {
    let text = fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/examples/doctor-cronjob.yaml"),
    );
    serde_yaml::Deserializer::from_str(&text.unwrap())
        .map(|document| Value::deserialize(document).unwrap())
        .collect()
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn the_example_cronjob_sees_all_that_an_administrator_sees() {
    let cluster = private_cluster();
    let [healthy, drifted, down] =
        ["healthy", "drifted", "down"].map(|name| Installation::on(&cluster, name));
    let authority = Authority::new("web CA");
    healthy.running(&authority);
    healthy.register(&authority.bundle());
    drifted.running(&Authority::new("another CA"));
    drifted.register(&authority.bundle());
    down.deploy(&[], &[]);
    let mut injected = down.configuration("");
    injected["metadata"]["annotations"] =
        json!({"cert-manager.io/inject-ca-from": format!("{}/serving", down.name)});
    down.api.create(&injected);

    let objects = example_objects();
    objects
        .iter()
        .for_each(|object| _ = healthy.api.apply("kubectl", object));
    let of_kind = |kind: &str| {
        objects
            .iter()
            .find(|object| object["kind"] == kind)
            .unwrap()
    };
    let pod = &of_kind("CronJob")["spec"]["jobTemplate"]["spec"]["template"]["spec"];
    let account = Account::existing(
        &cluster,
        "caulk",
        pod["serviceAccountName"].as_str().unwrap(),
    );
    account.wait_for_right(&of_kind("ClusterRole")["rules"][0]);
    let arguments = Vec::<String>::deserialize(&pod["containers"][0]["args"]).unwrap();

    let diagnosis = Diagnosis::of(
        healthy
            .caulk()
            .args(&arguments)
            .env("KUBECONFIG", account.kubeconfig()),
    );

    assert_eq!(diagnosis.verdicts(), ["broken", "broken", "healthy"]);
    assert_eq!(
        diagnosis.report,
        Diagnosis::of(healthy.caulk().args(&arguments)).report
    );
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn without_secrets_the_handshake_still_finds_a_wrong_bundle() {
    let (web, _) = Installation::drifted();
    let backends = [
        "services",
        "endpointslices",
        "namespaces",
        "deployments",
        "pods",
        "pods/portforward",
    ];
    let rules = [
        rule(&["list"], &TRUST_POINTS),
        rule(&["get", "list", "create"], &backends),
    ];

    let diagnosis = web.diagnose_as(&Account::with_rules(web.cluster, &rules), &[]);

    diagnosis.assert_broken_by(&["ca-mismatch"]);
    diagnosis.assert_notice(&format!(
        "reading Secret/serving-tls in {} is forbidden",
        web.name
    ));
    assert_eq!(diagnosis.finding("ca-mismatch")["fixable"], false);
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn without_port_forward_a_good_secret_is_not_enough() {
    let web = Installation::healthy();
    let backends = [
        "services",
        "endpointslices",
        "deployments",
        "pods",
        "secrets",
    ];
    let rules = [
        rule(&["list"], &TRUST_POINTS),
        rule(&["get", "list"], &backends),
    ];

    let diagnosis = web.diagnose_as(&Account::with_rules(web.cluster, &rules), &[]);

    assert_eq!(
        (diagnosis.rules(), diagnosis.verdicts()),
        (vec![], vec!["unknown"])
    );
    assert_says(&diagnosis.point()["unseen"], "port-forward is forbidden");
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_user_who_may_get_one_configuration_can_name_it() {
    let web = Installation::healthy();
    let mut only_this = rule(&["get"], &["validatingwebhookconfigurations"]);
    only_this["resourceNames"] = json!([web.name]);

    let diagnosis = web.diagnose_as(&Account::with_rules(web.cluster, &[only_this]), &[]);

    assert_eq!(
        (diagnosis.rules(), diagnosis.verdicts()),
        (vec![], vec!["unknown"])
    );
    diagnosis.assert_notice(&format!(
        "reading Service/{} in {} is forbidden",
        web.service, web.name
    ));
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_user_who_may_see_nothing_gets_an_error_and_no_clean_report() {
    let web = Installation::healthy();
    let nobody = Account::with_rules(web.cluster, &[]);

    let outcome = run(web
        .caulk()
        .arg("doctor")
        .env("KUBECONFIG", nobody.kubeconfig()))
    .fails_with("is forbidden");

    assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(2), ""));
}
