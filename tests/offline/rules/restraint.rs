//! Thin or misleading evidence: what is still a fault, and what must not be called one.

use serde_json::json;

use crate::fixtures::objects::{
    BUNDLE, HOST, INJECT_FROM, Objects, WEBHOOK, empty_secret, injected, new_pair, self_patching,
    serving, tls_secret, unrelated_bundle, webhook_configuration, with_outside_secret,
    without_source,
};
use crate::fixtures::project::{Project, verdicts};
use crate::fixtures::table::assert_rows;
use crate::support::certificates::Authority;

const FROM_SECRET: &str = "cert-manager.io/inject-ca-from-secret";

#[track_caller]
fn assert_verdicts<const N: usize>(rows: [(&str, Objects, &[&str]); N]) {
    assert_rows(
        rows.map(|(name, objects, expected)| (name, verdicts(&objects), expected.to_vec())),
    );
}

fn with_literal(objects: Objects) -> Objects {
    objects.set(BUNDLE, unrelated_bundle())
}

#[test]
fn faults_show_without_the_whole_chain() {
    let misnamed = Authority::new("ca").issue(&["hook.elsewhere.svc"]);
    let offered = serving(&new_pair()).unset(BUNDLE).annotate(
        "Secret",
        "cert-manager.io/allow-direct-injection",
        "true",
    );
    let openshift = "service.beta.openshift.io/inject-cabundle";
    assert_verdicts([
        (
            "a misnamed, unmounted Secret",
            serving(&misnamed).without("Deployment"),
            &["error cert-name-mismatch"],
        ),
        (
            "a literal beside a password",
            with_literal(self_patching()).set_pod(
                "volumes",
                json!([{"name": "db", "secret": {"secretName": "db-password"}}]),
            ),
            &["warning hardcoded-ca-bundle"],
        ),
        (
            "a Secret in another namespace",
            offered
                .clone()
                .annotate(WEBHOOK, FROM_SECRET, "other/hook-tls"),
            &["error broken-injection"],
        ),
        (
            "a misspelt Secret",
            offered.annotate(WEBHOOK, FROM_SECRET, "apps/typo"),
            &["error broken-injection"],
        ),
        (
            "a value that OpenShift ignores",
            without_source().annotate(WEBHOOK, openshift, "enabled"),
            &["error broken-injection"],
        ),
        (
            "an unquoted boolean",
            without_source().annotate(WEBHOOK, openshift, "yes"),
            &["error broken-injection"],
        ),
        (
            "pods known by a selector",
            injected()
                .without("Deployment")
                .catching("pods")
                .exempting(&["kube-system"]),
            &["warning webhook-deadlock"],
        ),
    ]);
    assert!(
        verdicts(&self_patching().with(empty_secret()))
            .contains(&"warning contested-field".to_owned())
    );
}

#[test]
fn a_certificate_may_arrive_in_ways_that_caulk_cannot_follow() {
    let from_environment = json!([{"secretRef": {"name": "hook-tls"}}]);
    let client = Authority::new("ca").issue(&["client"]);
    let beside_a_client = with_outside_secret()
        .with(tls_secret(&client))
        .set("Secret/metadata/name", "client")
        .set_pod(
            "volumes",
            json!([
                {"name": "certs", "secret": {"secretName": "hook-tls"}},
                {"name": "client", "secret": {"secretName": "client"}},
            ]),
        )
        .set(BUNDLE, client.bundle());
    assert_verdicts([
        (
            "envFrom",
            with_literal(self_patching()).set_pod("containers/0/envFrom", from_environment),
            &["note no-ca-source"],
        ),
        (
            "an external name",
            with_literal(self_patching()).set(
                "Service/spec",
                json!({"type": "ExternalName", "externalName": "hook.example.com"}),
            ),
            &["note no-ca-source"],
        ),
        (
            "an argument",
            with_literal(without_source())
                .set_pod("containers/0/args", json!(["--tls-secret-name=hook-tls"])),
            &["warning no-ca-source"],
        ),
        (
            "beside a client certificate",
            beside_a_client,
            &["note no-ca-source"],
        ),
        (
            "beside a metrics Certificate",
            injected()
                .unset(&format!("{WEBHOOK}/metadata/annotations"))
                .granting("hook")
                .set("Certificate/spec/dnsNames", json!(["metrics.apps.svc"])),
            &[],
        ),
        (
            "from the platform's CA",
            injected().annotate(WEBHOOK, INJECT_FROM, "apps/platform-root-ca"),
            &["warning broken-injection"],
        ),
    ]);
}

#[test]
fn generating_for_one_service_spares_another_on_the_same_secret() {
    let pair = Authority::new("ca").issue(&[HOST, "second.apps.svc"]);
    let first = serving(&pair);
    let (mut service, mut webhook) = (first.get("Service"), webhook_configuration("second"));
    service["metadata"]["name"] = "second".into();
    webhook["webhooks"][0]["clientConfig"] =
        json!({"service": {"namespace": "apps", "name": "second"}, "caBundle": pair.bundle()});
    let both = first.with(service).with(webhook);
    assert_eq!(
        Project::new().render_objects(&both, &["--ca=generate", "--select=*/hook"]),
        both
    );
}

#[test]
fn a_changed_file_can_be_checked_with_its_neighbours() {
    let project = Project::new();
    project.write(
        "deploy/app.yaml",
        self_patching().without("ClusterRole").yaml(),
    );
    project.write(
        "deploy/rbac.yaml",
        self_patching().only("ClusterRole").yaml(),
    );
    assert_eq!(
        project.lint(&["deploy/app.yaml"]).verdicts(),
        ["error no-ca-source"]
    );
    assert!(
        project
            .lint(&["deploy/app.yaml", "--with-neighbours"])
            .findings()
            .is_empty()
    );
}
