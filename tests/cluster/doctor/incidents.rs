//! Five outages that users of real products reported. Each test first shows that the API server
//! fails as it did then.

use serde_json::{Value, json};

use crate::doctor::fixture::diagnosis::{Diagnosis, assert_says};
use crate::doctor::fixture::installation::{BUNDLE, Installation, creation_of};
use crate::doctor::fixture::listener::Closed;
use crate::doctor::fixture::private_cluster;
use crate::support::api;
use crate::support::certificates::{Authority, base64};
use crate::support::helm::{Helm, Mode};
use crate::support::wait::wait_until;

#[track_caller]
fn assert_unknown_authority(installation: &Installation) {
    let error = installation.call().unwrap_err();
    assert!(
        error.contains("x509: certificate signed by unknown authority"),
        "{error}"
    );
}

fn wait_until_creation_is_blocked(
    installation: &Installation,
    kind: &str,
    namespace: &str,
    object: &Value,
) {
    let path = api::collection(kind, namespace) + "?dryRun=All";
    wait_until("the webhook to block the request", || {
        installation
            .api
            .post(&path, object)
            .is_err_and(|error| error.contains(&installation.webhook()))
    });
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn tensile_kube_has_a_ca_with_the_right_name_and_another_key() {
    let tensile = Installation::new("tensile");
    let pair = tensile.issue(&Authority::new("Kubernetes"));
    let data = json!({
        "ca.pem": pair.bundle(),
        "cert.pem": base64(&pair.certificate),
        "key.pem": base64(&pair.key),
    });
    tensile.store("wbssecret", &data);
    tensile.deploy(&["wbssecret"], &[]);
    tensile.serve(&pair);
    tensile.register(&Authority::new("Kubernetes").bundle());
    assert_unknown_authority(&tensile);

    let diagnosis = tensile.diagnose(&[]);

    diagnosis.assert_broken_by(&["ca-mismatch"]);
    let finding = diagnosis.finding("ca-mismatch");
    assert_says(
        &finding["message"],
        "a CA with the right name and a different key",
    );
    assert_says(
        &finding["help"],
        &format!("caulk doctor {} --fix", tensile.host()),
    );
    assert_says(
        &diagnosis.point()["evidence"],
        "Secret/wbssecret (cert.pem)",
    );
}

const KRUISE_SECRET: &str = "kruise-webhook-certs";

fn openkruise_is_diagnosed_and_repaired(mounted: &[&str]) {
    let (kruise, authority) = (
        Installation::new("kruise"),
        Authority::new("webhook-cert-ca"),
    );
    let pair = kruise.issue(&authority);
    let data = json!({
        "ca-cert.pem": authority.bundle(),
        "ca-key.pem": base64(authority.key().serialize_pem()),
        "cert.pem": base64(&pair.certificate),
        "key.pem": base64(&pair.key),
    });
    kruise.store(KRUISE_SECRET, &data);
    kruise.deploy(mounted, &["--enable-leader-election"]);
    kruise.serve(&pair);
    kruise.register("");
    kruise.api.set(
        "kruise-manager",
        &kruise.configuration_path(),
        BUNDLE,
        Authority::new("webhook-cert-ca").bundle(),
    );
    assert_unknown_authority(&kruise);

    let diagnosis = kruise.diagnose(&[]);
    diagnosis.assert_broken_by(&["ca-mismatch"]);
    assert_says(&diagnosis.finding("ca-mismatch")["help"], "--fix");
    assert_eq!(diagnosis.point()["lastWriter"], "kruise-manager");

    assert_eq!(kruise.diagnose(&["--fix", "--yes"]).code, Some(0));
    assert_eq!(kruise.live_bundle(), authority.bundle());
    kruise.call().unwrap();
    kruise.diagnose(&[]).assert_healthy();
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn openkruise_has_drifted_from_a_secret_that_it_mounts() {
    openkruise_is_diagnosed_and_repaired(&[KRUISE_SECRET]);
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn openkruise_has_drifted_from_a_secret_that_it_reads_through_the_api() {
    openkruise_is_diagnosed_and_repaired(&[]);
}

/// Kyverno names its Secrets after its Service. It has no pod, and its webhook refuses every new
/// one.
fn diagnose_kyverno(kyverno: &Installation, arguments: &[&str]) -> Diagnosis {
    let authority = Authority::new("*.kyverno.svc");
    let data =
        json!({"tls.crt": authority.bundle(), "tls.key": base64(authority.key().serialize_pem())});
    kyverno.store(&format!("{}.kyverno-tls-ca", kyverno.host()), &data);
    kyverno.deploy(&[], arguments);
    let mut configuration = kyverno.configuration(&authority.bundle());
    configuration["webhooks"][0]["rules"] = creation_of("pods");
    configuration["webhooks"][0]["objectSelector"] = json!({});
    kyverno.api.apply("kyverno", &configuration);
    let container = json!({"name": "server", "image": "server"});
    let pod = json!({"metadata": {"name": "repair"}, "spec": {"containers": [container]}});
    wait_until_creation_is_blocked(kyverno, "Pod", &kyverno.name, &pod);

    let diagnosis = kyverno.diagnose(&[]);

    diagnosis.assert_broken_by(&["missing-service", "missing-tls-secret", "webhook-deadlock"]);
    assert_says(
        &diagnosis.finding("missing-service")["message"],
        "no ready endpoint",
    );
    assert_says(
        &diagnosis.finding("missing-tls-secret")["help"],
        "rollout restart deployment/server",
    );
    let deadlock = diagnosis.finding("webhook-deadlock");
    assert_eq!(deadlock["severity"], "error");
    assert_says(&deadlock["message"], "its own pods");
    assert_says(
        &deadlock["help"],
        &format!(
            "kubectl delete validatingwebhookconfiguration {}",
            kyverno.name
        ),
    );
    diagnosis
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn kyverno_has_lost_the_pair_that_its_arguments_name() {
    let kyverno = Installation::new("kyverno");
    let (ca, pair) = (
        format!("{}.kyverno-tls-ca", kyverno.host()),
        format!("{}.kyverno-tls-pair", kyverno.host()),
    );

    let diagnosis = diagnose_kyverno(
        &kyverno,
        &[
            &format!("--caSecretName={ca}"),
            &format!("--tlsSecretName={pair}"),
        ],
    );

    assert_says(&diagnosis.finding("missing-tls-secret")["message"], &pair);
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn kyverno_has_lost_a_pair_that_nothing_names() {
    let diagnosis = diagnose_kyverno(&Installation::new("kyverno"), &[]);

    assert_says(
        &diagnosis.finding("missing-tls-secret")["message"],
        "kyverno-tls-ca, but the Secret for its serving pair",
    );
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn kube_fledged_keeps_its_certificate_in_the_pod_and_helm_put_the_literal_back() {
    let fledged = Installation::new("fledged");
    let helm = Helm::new(Mode::Helm3, fledged.cluster, &fledged.name);
    let chart = fledged.chart(&Authority::new("the chart's CA").bundle());
    helm.deploy("install", "fledged", &chart, &json!({}))
        .succeeds();
    let pair = fledged.issue(&Authority::new("kubefledged.io"));
    fledged.deploy(&[], &[]);
    fledged.serve(&pair);
    fledged.api.set(
        "kubefledged-webhook-server",
        &fledged.configuration_path(),
        BUNDLE,
        pair.bundle(),
    );
    let forewarning = fledged.diagnose(&[]);
    assert_eq!(
        (forewarning.rules(), forewarning.verdicts()),
        (vec!["hardcoded-ca-bundle"], vec!["at-risk"])
    );
    helm.deploy("upgrade", "fledged", &chart, &json!({}))
        .succeeds();
    assert_unknown_authority(&fledged);

    let diagnosis = fledged.diagnose(&[]);

    diagnosis.assert_broken_by(&["ca-mismatch"]);
    let finding = diagnosis.finding("ca-mismatch");
    assert_says(&finding["message"], "the certificate from Pod/server-0");
    assert_says(
        &finding["message"],
        "the chart's own literal, from the Helm release fledged",
    );
    assert_says(&finding["help"], "rollout restart deployment/server");
    assert_says(&finding["help"], "`caulk upgrade fledged");
    assert_eq!(
        diagnosis.point()["release"],
        format!("{}/fledged", fledged.name)
    );
    assert_eq!(diagnosis.point()["lastWriter"], "helm");
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn k3s_nodes_cannot_join_past_a_url_webhook_on_every_secret() {
    let (cluster, down) = (private_cluster(), Closed::reserve());
    let k3s = Installation::on(&cluster, "k3s");
    let mut configuration = k3s.configuration("");
    let webhook = &mut configuration["webhooks"][0];
    webhook["clientConfig"] = json!({"url": format!("https://127.0.0.1:{}/secrets", down.port())});
    webhook["rules"] = creation_of("secrets");
    (webhook["namespaceSelector"], webhook["objectSelector"]) = (json!({}), json!({}));
    k3s.api.create(&configuration);
    let node_password = json!({"metadata": {"name": "agent.node-password.k3s"}});
    wait_until_creation_is_blocked(&k3s, "Secret", "kube-system", &node_password);

    let diagnosis = k3s.diagnose(&[]);

    assert_eq!(
        (diagnosis.rules(), diagnosis.code),
        (vec!["webhook-deadlock"], Some(1))
    );
    let finding = diagnosis.finding("webhook-deadlock");
    assert_says(
        &finding["message"],
        "Secrets in kube-system (which nodes may need to join)",
    );
    assert_says(
        &finding["help"],
        "Exclude kube-system with a namespaceSelector",
    );
}
