//! `deleted-in-use`: objects and keys that leave the manifest while something needs them.

use serde_json::{Value, json};

use crate::fixtures::objects::{Objects, namespaced, object, plain_app};
use crate::fixtures::table::assert_rows;
use crate::fixtures::upgrade::Upgrade;

const ERROR: &str = "error deleted-in-use";

fn stored(kind: &str) -> Value {
    namespaced("v1", kind, "db", json!({"data": {"pass": "YQ=="}}))
}

fn mounting(mut source: Value) -> Objects {
    source["name"] = "db".into();
    plain_app().set_pod("volumes", json!([source]))
}

fn verdicts(before: Objects, after: Objects) -> String {
    Upgrade::from(before).verdicts(&after).join(", ")
}

#[test]
fn an_object_may_go_only_when_nothing_needs_it() {
    let dropping = |kind, app: Objects| verdicts(app.clone().with(stored(kind)), app);
    let secret = mounting(json!({"secret": {"secretName": "db"}}));
    let optional = mounting(json!({"secret": {"secretName": "db", "optional": true}}));
    let settings = mounting(json!({"projected": {"sources": [{"configMap": {"name": "db"}}]}}));
    let claim = mounting(json!({"persistentVolumeClaim": {"claimName": "db"}}));
    let kept = secret.clone().with(stored("Secret"));
    let kept = kept.annotate("Secret", "helm.sh/resource-policy", "keep");
    let space = object("v1", "Namespace", "apps", json!({}));
    assert_rows([
        ("a Secret", dropping("Secret", secret.clone()), ERROR),
        ("a ConfigMap", dropping("ConfigMap", settings), ERROR),
        ("a claim", dropping("PersistentVolumeClaim", claim), ERROR),
        (
            "the namespace",
            verdicts(plain_app().with(space), plain_app()),
            ERROR,
        ),
        ("an optional one", dropping("Secret", optional), ""),
        ("an unused one", dropping("Secret", plain_app()), ""),
        ("a namesake", dropping("ConfigMap", secret.clone()), ""),
        ("a kept one", verdicts(kept, secret), ""),
    ]);
}

#[test]
fn a_key_may_go_only_when_nothing_picks_it() {
    let renaming = |items: Value| {
        let before = mounting(json!({"secret": {"secretName": "db", "items": items}}));
        let before = before.with(stored("Secret"));
        verdicts(
            before.clone(),
            before.set("Secret/data", json!({"new": "YQ=="})),
        )
    };
    assert_rows([
        (
            "picked",
            renaming(json!([{"key": "pass", "path": "p"}])),
            ERROR,
        ),
        ("all keys", renaming(json!([])), ""),
    ]);
}
