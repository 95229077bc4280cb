//! What a CRD in `crds/` that differs from the cluster means, with and without `--crds`.

use caulk::helm::StaleCrd;
use caulk::manifest::Object;
use caulk::rules::{Consequence, stale_crd};
use serde_json::json;

#[test]
fn it_is_curable_unless_something_stands_in_the_way() {
    let outcome = |obstacle: Option<&str>, applies| {
        let object = Object::live(json!({"kind": "CustomResourceDefinition"})).into();
        let crd = StaleCrd {
            object,
            is_new: false,
            obstacle: obstacle.map(str::to_owned),
        };
        stale_crd::report(&crd, applies).map(|it| (it.cure, it.consequence))
    };
    assert_eq!(outcome(None, false), Some((Some("--crds"), None)));
    assert_eq!(outcome(None, true), None);
    assert_eq!(outcome(Some("it drops a field"), false), Some((None, None)));
    assert_eq!(
        outcome(Some("it drops a field"), true),
        Some((None, Some(Consequence::Refusal)))
    );
}
