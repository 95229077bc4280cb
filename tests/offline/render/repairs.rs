//! What a render changes by default, and what it leaves alone.

use serde_json::json;

use crate::fixtures::objects::{
    self, API_BUNDLE, BUNDLE, CRD, CRD_BUNDLE, HOST, INJECT_FROM, Objects, injected, new_pair,
    plain_app, serving, unrelated_bundle,
};
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_rows;
use crate::support::certificates::{Authority, base64};

#[track_caller]
fn assert_repairs<const N: usize>(rows: [(&str, Objects, Objects); N]) {
    let project = Project::new();
    assert_rows(
        rows.map(|(name, faulty, repaired)| (name, project.render_objects(&faulty, &[]), repaired)),
    );
}

const ODD_BUT_VALID: &str = "\
--- # a comment
---
apiVersion: v1
kind: ConfigMap
metadata: {name: 'odd',   labels: {app: a, app: b}}
data:
    mode: 0644
    quoted: \"true\"\r
    bare: yes
    anchored: &text naïve
    aliased: *text
    script: |+
      \tcaBundle: Cg==
      ---

...
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: vault}
spec: {vault: {caBundle: Cg==}, serviceAccount: mine}   # no final newline";

#[test]
fn a_healthy_render_comes_out_byte_for_byte() {
    let project = Project::new();
    let healthy = [
        serving(&new_pair()),
        injected(),
        objects::self_patching(),
        objects::with_outside_secret(),
        objects::at_url(),
        objects::insecure(),
    ];
    for input in healthy.map(|objects| objects.yaml() + ODD_BUT_VALID) {
        let outcome = project.pipe(&input, &["--offline"]).succeeds();
        assert_eq!(outcome.stdout, input);
    }
}

#[test]
fn input_without_objects_comes_out_as_it_went_in() {
    for input in ["", "\n", "---\n# Source: web/templates/empty.yaml\n"] {
        assert_eq!(Project::new().render(input, &[]), input);
    }
}

#[test]
fn a_repair_touches_only_its_own_line() {
    let faulty = injected().set(BUNDLE, "Cg==").yaml() + ODD_BUT_VALID;
    assert_eq!(
        Project::new().render(&faulty, &[]),
        injected().yaml() + ODD_BUT_VALID
    );
}

#[test]
fn an_unreadable_document_passes_through_while_others_are_repaired() {
    let unreadable = "---\nkind: [Pod\n";
    let outcome = Project::new()
        .pipe(
            injected().set(BUNDLE, "Cg==").yaml() + unreadable,
            &["--offline"],
        )
        .succeeds();
    assert_eq!(outcome.stdout, injected().yaml() + unreadable);
    assert!(
        outcome.stderr.contains("unreadable-document"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn a_bundle_yields_to_its_writer() {
    let crd =
        injected()
            .with(objects::conversion_crd())
            .annotate(CRD, INJECT_FROM, "apps/hook-cert");
    let api = injected().with(objects::api_service()).annotate(
        "APIService",
        INJECT_FROM,
        "apps/hook-cert",
    );
    assert_repairs([
        (
            "a controller",
            objects::self_patching().set(BUNDLE, unrelated_bundle()),
            objects::self_patching(),
        ),
        (
            "a Job",
            objects::patched_by_job().set(BUNDLE, ""),
            objects::patched_by_job(),
        ),
        ("on a CRD", crd.clone().set(CRD_BUNDLE, "Cg=="), crd),
        (
            "on an APIService",
            api.clone().set(API_BUNDLE, unrelated_bundle()),
            api,
        ),
    ]);
}

#[test]
fn without_a_writer_a_placeholder_goes_and_a_certificate_stays() {
    let literal = objects::without_source().set(BUNDLE, unrelated_bundle());
    assert_repairs([
        (
            "a placeholder",
            objects::without_source().set(BUNDLE, "${CA}"),
            objects::without_source(),
        ),
        ("a certificate", literal.clone(), literal),
    ]);
}

#[test]
fn a_bundle_gains_the_ca_in_the_mounted_secret() {
    let (pair, other) = (new_pair(), Authority::new("unrelated CA"));
    let healthy = serving(&pair);
    assert_repairs([
        (
            "another CA",
            healthy.clone().set(BUNDLE, other.bundle()),
            healthy
                .clone()
                .set(BUNDLE, base64(other.pem() + &pair.authority)),
        ),
        (
            "a placeholder",
            healthy.clone().set(BUNDLE, "Cg=="),
            healthy.clone(),
        ),
        ("no bundle", healthy.clone().unset(BUNDLE), healthy),
    ]);
}

#[test]
fn a_misencoded_bundle_is_encoded_again() {
    let authority = Authority::new("test CA");
    let with = |bundle: String| objects::with_outside_secret().set(BUNDLE, bundle);
    let with_key = base64(authority.pem() + &authority.issue(&[HOST]).key);
    assert_repairs([
        (
            "not at all",
            with(authority.pem()),
            with(authority.bundle()),
        ),
        (
            "twice",
            with(base64(authority.bundle())),
            with(authority.bundle()),
        ),
        (
            "as DER",
            with(base64(authority.der())),
            with(authority.bundle()),
        ),
        (
            "with a private key",
            with(with_key),
            with(authority.bundle()),
        ),
    ]);
}

#[test]
fn fields_that_the_server_refuses_are_dropped() {
    let recreated = plain_app().set("Deployment/spec/strategy/type", "Recreate");
    let exported = plain_app()
        .set("Service/metadata/uid", "1234")
        .set("Service/metadata/resourceVersion", "7");
    assert_repairs([
        ("exported metadata", exported, plain_app()),
        (
            "nodePort",
            plain_app().set("Service/spec/ports/0/nodePort", 30443),
            plain_app(),
        ),
        (
            "a traffic policy",
            plain_app().set("Service/spec/externalTrafficPolicy", "Local"),
            plain_app(),
        ),
        (
            "rollingUpdate",
            recreated
                .clone()
                .set("Deployment/spec/strategy/rollingUpdate/maxSurge", 1),
            recreated,
        ),
    ]);
}

#[test]
fn nothing_is_guessed() {
    let two_sources = plain_app()
        .mounting("settings")
        .set_pod("volumes/0/emptyDir", json!({}));
    let empty_keys = objects::self_patching()
        .mounting("hook-tls")
        .with(objects::empty_secret());
    assert_repairs([
        ("which volume source wins", two_sources.clone(), two_sources),
        (
            "whether a Secret has been filled",
            empty_keys.clone(),
            empty_keys,
        ),
    ]);
}

#[test]
fn a_lone_deprecated_account_is_mirrored_except_on_a_job() {
    let lone = plain_app()
        .unset_pod("serviceAccountName")
        .set_pod("serviceAccount", "hook");
    let on_job = lone
        .clone()
        .set("Deployment/apiVersion", "batch/v1")
        .set("Deployment/kind", "Job");
    assert_repairs([
        (
            "a Deployment",
            lone.clone(),
            lone.set_pod("serviceAccountName", "hook"),
        ),
        ("a Job", on_job.clone(), on_job),
    ]);
}

#[test]
fn an_account_that_the_previous_manifest_named_is_cleared() {
    let project = Project::new();
    project.write("previous.yaml", plain_app().yaml());
    let dropped = plain_app()
        .without("ServiceAccount")
        .unset_pod("serviceAccountName");
    let cleared = dropped
        .clone()
        .set_pod("serviceAccountName", "")
        .set_pod("serviceAccount", "");

    assert_eq!(
        project.render_objects(&dropped, &["--previous=previous.yaml"]),
        cleared
    );
    assert_eq!(project.render_objects(&dropped, &[]), dropped);
    assert_eq!(
        project.render_objects(&plain_app(), &["--previous=previous.yaml"]),
        plain_app()
    );
}
