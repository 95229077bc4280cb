//! What a manifest asks for, beside what the server would store.

use caulk::apply::{missing_fields, pruned_field};
use serde_json::{Value, json};

fn missing(rendered: Value, stored: Value) -> Vec<String> {
    let paths = missing_fields(&json!({"spec": rendered}), &json!({"spec": stored}));
    paths.iter().map(ToString::to_string).collect()
}

#[test]
fn a_pruned_field_and_a_merged_entry_are_missing() {
    let (tcp, udp) = (json!({"port": 53}), json!({"port": 53, "protocol": "UDP"}));
    assert_eq!(
        missing(
            json!({"cap": {"a": 1}, "ports": [tcp, udp]}),
            json!({"ports": [{"port": 53, "protocol": "TCP"}]})
        ),
        ["spec.cap", "spec.ports[1]"]
    );
}

#[test]
fn an_empty_value_a_respelled_one_and_an_added_item_are_not() {
    let rendered = json!({"paused": false, "none": {"list": []}, "cpu": "1000m", "tolerations": [{"key": "a"}]});
    let stored = json!({"cpu": "1", "tolerations": [{"operator": "Exists"}, {"key": "a"}]});
    assert_eq!(missing(rendered, stored), [""; 0]);
}

#[test]
fn a_schema_prunes_only_what_it_neither_names_nor_preserves() {
    let schema = json!({"properties": {
        "free": {"x-kubernetes-preserve-unknown-fields": true},
        "map": {"additionalProperties": {"type": "string"}},
        "list": {"items": {"properties": {"a": {}}}},
    }});
    let mut object = json!({"metadata": {"name": "a"}, "free": {"x": {"y": 1}}, "map": {"k": "v"}, "list": [{"a": 1}]});
    assert_eq!(pruned_field(&schema, &object), None);
    object["list"][0]["b"] = 2.into();
    assert_eq!(
        pruned_field(&schema, &object).unwrap().to_string(),
        "list[0].b"
    );
}
