//! A bundle is removed from the object that has a writer, however the YAML spells it.

use serde_json::json;

use crate::fixtures::objects::{BUNDLE, Objects, injected};
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_rows;

const HEAD: &str = "\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: hook
  annotations: {cert-manager.io/inject-ca-from: apps/hook-cert}
webhooks:
";
const SERVICE: &str = "service: {name: hook, namespace: apps}";

fn with_config(client_config: &str) -> String {
    format!(
        "{HEAD}- name: check.example.com\n  clientConfig:{client_config}\n  \
         sideEffects: None # kept\n"
    )
}

#[test]
fn in_a_block_mapping() {
    let (project, repaired) = (Project::new(), with_config(&format!("\n    {SERVICE}")));
    let entries = [
        "caBundle: Cg==",
        "caBundle: \"Cg==\"",
        "'caBundle': 'Cg=='",
        "\"ca\\x42undle\": Cg==",
        "caBundle:",
        "caBundle: ~",
        "caBundle: !!str Cg==",
        "caBundle:\n      Cg==",
        "caBundle: |\n      Cg==",
        "caBundle: >-\n      Cg\n      ==",
        "? caBundle\n    : Cg==",
        "caBundle: ''\n    caBundle: Cg==",
    ];
    let placings = |entry| {
        [
            format!("\n    {entry}\n    {SERVICE}"),
            format!("\n    {SERVICE}\n    {entry}"),
        ]
    };
    assert_rows(entries.into_iter().flat_map(placings).map(|config| {
        let output = project.render(&with_config(&config), &[]);
        (config, output, repaired.as_str())
    }));
}

#[test]
fn below_a_block_scalar_that_would_take_in_the_next_line() {
    let project = Project::new();
    let rows = [("|-", "        # why"), ("|+", ""), (">", "      # why")];
    assert_rows(rows.map(|(header, below)| {
        let with = |line| {
            with_config(&format!(
                "\n    note: {header}\n      text\n    {line}\n{below}\n    {SERVICE}"
            ))
        };
        (
            header,
            project.render(&with("caBundle: Cg=="), &[]),
            with("#"),
        )
    }));
}

#[test]
fn in_a_flow_mapping() {
    let (project, repaired) = (Project::new(), with_config(&format!(" {{{SERVICE}}}")));
    let configs = [
        format!(" {{caBundle: Cg==, {SERVICE}}}"),
        format!(" {{{SERVICE}, caBundle: \"Cg==\"}}"),
        format!(" {{caBundle: '', {SERVICE}, caBundle: Cg==}}"),
    ];
    assert_rows(configs.iter().map(|config| {
        (
            config,
            project.render(&with_config(config), &[]),
            repaired.as_str(),
        )
    }));
}

#[test]
fn in_json() {
    let (project, faulty) = (Project::new(), injected().set(BUNDLE, "Cg=="));
    let indented = |objects: &Objects| {
        objects
            .0
            .iter()
            .map(|object| format!("---\n{object:#}\n"))
            .collect::<String>()
    };
    assert_eq!(
        project.render(&faulty.json_list(), &[]),
        injected().json_list()
    );
    assert_eq!(
        project.render(&indented(&faulty), &[]),
        indented(&injected())
    );
}

#[test]
fn in_a_list_or_a_resource_list() {
    for (api_version, kind) in [("v1", "List"), ("config.kubernetes.io/v1", "ResourceList")] {
        let listed = |objects: Objects| {
            Objects(vec![
                json!({"apiVersion": api_version, "kind": kind, "items": objects.0}),
            ])
        };
        let output = Project::new().render(&listed(injected().set(BUNDLE, "Cg==")).yaml(), &[]);
        assert_eq!(output, listed(injected()).yaml());
    }
}

#[test]
fn through_anchors_and_merges() {
    let first = format!(
        "{HEAD}- name: a.example.com\n  clientConfig: &config\n    \
         caBundle: &ca Cg==\n    {SERVICE}\n"
    );
    let seconds = [
        " *config".to_owned(),
        "\n    <<: *config".to_owned(),
        "\n    <<: *config\n    caBundle: ''".to_owned(),
        format!("\n    caBundle: *ca\n    {SERVICE}"),
    ];
    let config = json!({"service": {"name": "hook", "namespace": "apps"}});
    let repaired = json!([
        {"name": "a.example.com", "clientConfig": config},
        {"name": "b.example.com", "clientConfig": config},
    ]);
    assert_rows(seconds.iter().map(|second| {
        let output = Project::new().render(
            &format!("{first}- name: b.example.com\n  clientConfig:{second}\n"),
            &[],
        );
        (
            second,
            Objects::parse(&output).get("ValidatingWebhookConfiguration/webhooks"),
            repaired.clone(),
        )
    }));
}

#[test]
fn an_object_that_shares_the_anchor_keeps_its_value() {
    let input = "\
apiVersion: v1
kind: List
items:
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata: {name: v1.example.com, annotations: {cert-manager.io/inject-ca-from: apps/hook-cert}}
  spec: &spec
    caBundle: &ca Cg==
    service: {name: hook, namespace: apps}
- {apiVersion: example.com/v1, kind: Widget, metadata: {name: copy}, spec: *spec, status: {ca: *ca}}
";
    let output = Objects::parse(&Project::new().render(input, &[]));
    let expected = Objects::parse(input).unset("List/items/0/spec/caBundle");
    assert_eq!(output, expected);
}
