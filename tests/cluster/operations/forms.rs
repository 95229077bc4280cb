//! A template that plain Helm installs gives the same objects with caulk attached.

use std::fs;

use serde_json::{Value, json};

use crate::doctor::fixture::cluster;
use crate::support::api;
use crate::support::cluster::unique_name;
use crate::support::helm::{Helm, Mode};

const MAP: &str = "apiVersion: v1\nkind: ConfigMap\n";
const LIST: &str = "apiVersion: v1\nkind: List\nitems:\n";

/// The ConfigMaps that installing `template` leaves in a new namespace.
fn install(mode: Mode, template: &str, through_caulk: bool) -> Vec<Value> {
    let (api, namespace) = (cluster().api(), unique_name("forms"));
    api.create_namespace(&namespace);
    let helm = Helm::new(mode, cluster(), &namespace);
    fs::create_dir_all(helm.home().join("chart/templates")).unwrap();
    helm.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: a, version: 1.0.0}",
    );
    helm.write("chart/templates/form.yaml", template);
    let deploy = helm.deploy("install", "form", "./chart".as_ref(), &json!({}));
    if through_caulk {
        deploy.through_caulk().succeeds();
    } else {
        deploy.succeeds();
    }

    let mut maps = api.get(&api::collection("ConfigMap", &namespace))["items"].take();
    for map in maps.as_array_mut().unwrap() {
        let metadata = map["metadata"].take();
        map["metadata"] = json!([metadata["name"], metadata["labels"]]);
    }
    serde_json::from_value(maps).unwrap()
}

#[track_caller]
fn assert_same(template: &str, objects: usize) {
    for mode in [Mode::Helm3, Mode::Helm4] {
        let plain = install(mode, template, false);
        assert_eq!(plain.len(), objects, "{mode:?}:\n{template}");
        assert_eq!(
            install(mode, template, true),
            plain,
            "{mode:?}:\n{template}"
        );
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_list_whose_items_share_anchors() {
    let items = r#"
- &first
  apiVersion: v1
  kind: ConfigMap
  metadata: &metadata
    name: east
    labels: {tier: &word "on"}
  data: &limits
    rate: "40"
- <<: *first
  metadata: {name: west}
- apiVersion: v1
  kind: ConfigMap
  metadata:
    <<: *metadata
    name: north
  data: *limits
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: south}
  data:
    <<: *limits
    *word : *word
"#;
    assert_same(&format!("{LIST}{items}"), 4);
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_chart_that_renders_nothing() {
    for template in ["{{ if false }}a{{ end }}", "# off\n---\n", LIST] {
        assert_same(template, 0);
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn unusual_spellings() {
    let documents = [
        r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "json"}}"#.to_owned(),
        format!("{MAP}metadata:\n  name: twice\n  labels:\n    a: b\n    a: c"),
        format!("{MAP}metadata: {{name: old}}\nimmutable: yes\ndata: {{a: 'yes', b: '0744'}}"),
        format!("{MAP}data:\n  a: |+\n    ---\n\nmetadata: {{name: block}}").replace('\n', "\r\n"),
    ];
    assert_same(&documents.join("\n--- # next\n"), 4);
}
