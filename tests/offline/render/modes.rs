//! The flags and the annotation that choose what happens to bundles.

use serde_json::json;

use crate::fixtures::objects::{
    self, API_BUNDLE, BUNDLE, CRD_BUNDLE, HOST, Objects, WEBHOOK, injected, new_pair, serving,
    unrelated_bundle, without_source,
};
use crate::fixtures::project::{Project, verdicts};
use crate::fixtures::report::{NOTHING, text};
use crate::support::certificates::{Authority, base64, unbase64};

fn render(input: &Objects, flags: &[&str]) -> Objects {
    Project::new().render_objects(input, flags)
}

/// The findings on `objects` when read from a file, where a new CA is not taken for a regenerated
/// one.
fn verdicts_on_file(objects: &Objects) -> Vec<String> {
    Project::new()
        .write("output.yaml", objects.yaml())
        .lint(&[])
        .verdicts()
}

#[test]
fn remove_drops_even_a_sound_bundle() {
    let healthy = serving(&new_pair());
    assert_eq!(render(&healthy, &["--ca=remove"]), healthy.unset(BUNDLE));
}

#[test]
fn keep_leaves_bundles_and_repairs_the_rest() {
    let faulty = injected().set(BUNDLE, "Cg==");
    assert_eq!(
        render(
            &faulty.clone().set("Service/metadata/uid", "1234"),
            &["--ca=keep"]
        ),
        faulty
    );
}

#[test]
fn generate_adds_the_secret_that_the_backend_mounts() {
    let output = render(&without_source().mounting("hook-tls"), &["--ca=generate"]);
    assert_eq!(
        output.get("Secret/metadata"),
        json!({"name": "hook-tls", "namespace": "apps"})
    );
    assert_eq!(output.get(BUNDLE), output.get("Secret/data/ca.crt"));
    assert_eq!(verdicts_on_file(&output), NOTHING);
    assert_eq!(render(&output, &["--ca=generate"]), output);
}

#[test]
fn generate_uses_the_key_names_that_the_secret_has() {
    let input = without_source()
        .mounting("hook-tls")
        .with(objects::empty_secret());
    let output = render(
        &input.set("Secret/data", json!({"cert.pem": "", "key.pem": ""})),
        &["--ca=generate"],
    );
    assert!(unbase64(text(&output.get("Secret/data/cert.pem"))).contains("BEGIN CERTIFICATE"));
    assert!(unbase64(text(&output.get("Secret/data/key.pem"))).contains("PRIVATE KEY"));
    assert_eq!(verdicts_on_file(&output), NOTHING);
}

#[test]
fn generate_leaves_a_backend_that_has_a_writer() {
    assert_eq!(render(&injected(), &["--ca=generate"]), injected());
}

#[test]
fn generate_signs_with_a_supplied_ca_and_keeps_its_key_out() {
    let (project, authority) = (Project::new(), Authority::new("company CA"));
    let key = authority.key().serialize_pem();
    project
        .write("ca.pem", authority.pem())
        .write("ca.key", &key);
    let output = project.render_objects(
        &without_source().mounting("hook-tls"),
        &["--ca-file=ca.pem", "--ca-key=ca.key"],
    );
    assert_eq!(output.get(BUNDLE), authority.bundle());
    assert_eq!(verdicts_on_file(&output), NOTHING);
    assert!(!output.yaml().contains(&base64(key)));
}

#[test]
fn a_ca_file_fills_every_kind_of_trust_point_with_certificates_only() {
    let (project, authority) = (Project::new(), Authority::new("company CA"));
    project.write("ca.pem", authority.key().serialize_pem() + &authority.pem());
    let input = without_source()
        .with(objects::conversion_crd())
        .with(objects::api_service());
    let filled = [BUNDLE, CRD_BUNDLE, API_BUNDLE]
        .into_iter()
        .fold(input.clone(), |objects, field| {
            objects.set(field, authority.bundle())
        });
    assert_eq!(
        project.render_objects(&input, &["--ca-file=ca.pem"]),
        filled
    );
}

#[test]
fn a_ca_file_reaches_an_unverified_api_service_only_when_selected() {
    let (project, authority) = (Project::new(), Authority::new("company CA"));
    project.write("ca.pem", authority.pem());
    let verified = objects::insecure()
        .unset("APIService/spec/insecureSkipTLSVerify")
        .set(API_BUNDLE, authority.bundle());
    assert_eq!(
        project.render_objects(&objects::insecure(), &["--ca-file=ca.pem"]),
        objects::insecure()
    );
    assert_eq!(
        project.render_objects(
            &objects::insecure(),
            &["--ca-file=ca.pem", "--select=APIService/*"]
        ),
        verified
    );
}

#[test]
fn a_ca_secret_may_be_in_the_input() {
    let pair = Authority::new("company CA").issue(&[HOST]);
    let input = objects::at_url().with(objects::tls_secret(&pair));
    let output = render(&input, &["--ca-secret=apps/hook-tls", "--select=*/hook"]);
    assert_eq!(output, input.set(BUNDLE, pair.bundle()));
}

#[test]
fn select_limits_the_edits() {
    let input = injected()
        .with(objects::conversion_crd())
        .set(BUNDLE, "Cg==")
        .set(CRD_BUNDLE, "Cg==");
    assert_eq!(
        render(&input, &["--select=Validating*/hook"]),
        input.clone().unset(BUNDLE)
    );
    assert_eq!(
        render(&input, &["--select=*/hook", "--select=*/widgets.*"]),
        input.clone().unset(BUNDLE).unset(CRD_BUNDLE)
    );
    assert_eq!(render(&input, &["--select=*/other"]), input);
}

#[test]
fn the_keep_annotation_stops_edits_but_not_findings() {
    let kept = injected()
        .set(BUNDLE, "Cg==")
        .annotate(WEBHOOK, "caulk/keep", "true");
    assert_eq!(render(&kept, &[]), kept);
    assert_eq!(render(&kept, &["--ca=remove"]), kept);
    assert_eq!(verdicts(&kept), ["error placeholder-ca-bundle"]);
}

#[test]
fn silencing_a_finding_does_not_stop_its_repair() {
    let project = Project::new();
    project.write("quiet.yaml", "rules: {hardcoded-ca-bundle: 'off'}\n");
    let healthy = objects::self_patching().annotate(WEBHOOK, "caulk/ignore", "all");
    let faulty = healthy.clone().set(BUNDLE, unrelated_bundle());
    assert_eq!(
        project.render_objects(&faulty, &["--config=quiet.yaml"]),
        healthy
    );
}

#[test]
fn a_configuration_is_read_only_when_named() {
    let project = Project::new();
    project.write(
        ".caulk.yaml",
        "trust: [{object: '*/hook', source: controller}]\n",
    );
    let literal = without_source().set(BUNDLE, unrelated_bundle());
    assert_eq!(project.render_objects(&literal, &[]), literal);
    assert_eq!(
        project.render_objects(&literal, &["--config=.caulk.yaml"]),
        without_source()
    );
}

#[test]
fn generating_finds_the_secret_and_keys_that_the_pod_uses() {
    let mounting = || without_source().mounting("hook-tls");
    let items = json!([{"key": "a.pem", "path": "tls.crt"}, {"key": "b.pem", "path": "tls.key"}]);
    let sub_paths = json!([
        {"name": "certs", "subPath": "a.pem", "mountPath": "/etc/server.crt"},
        {"name": "certs", "subPath": "b.pem", "mountPath": "/etc/server.key"},
    ]);
    let script = json!([
        "sh",
        "-c",
        "exec server --cert=/certs/a.pem --key /certs/b.pem"
    ]);
    let two_volumes = json!([
        {"name": "db", "secret": {"secretName": "db-client-tls"}},
        {"name": "certs", "secret": {"secretName": "hook-tls"}},
    ]);
    for objects in [
        mounting().set_pod("volumes/0/secret/items", items),
        mounting().set_pod("containers/0/volumeMounts", sub_paths),
        mounting()
            .set_pod("containers/0/command", script)
            .set_pod("volumes", two_volumes),
    ] {
        let output = Project::new().render_objects(&objects, &["--ca=generate"]);
        let holds = |key: &str, label: &str| {
            unbase64(output.get(&format!("Secret/data/{key}")).as_str().unwrap()).contains(label)
        };
        assert_eq!(output.get("Secret/metadata/name"), "hook-tls");
        assert!(
            holds("a.pem", "CERTIFICATE") && holds("b.pem", "PRIVATE KEY"),
            "{}",
            objects.yaml()
        );
    }
}
