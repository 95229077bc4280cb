//! `unused-service-account`: rights that no pod gets.

use serde_json::json;

use crate::fixtures::objects::{namespaced, plain_app};
use crate::fixtures::upgrade::assert_charts;

#[test]
fn an_account_with_rights_needs_a_user() {
    let bare = || plain_app().unset_pod("serviceAccountName");
    let dropped = || bare().granting("hook");
    let user = json!({"spec": {"serviceAccountName": "hook"}});
    assert_charts([
        ("used", plain_app().granting("hook"), ""),
        ("dropped", dropped(), "error unused-service-account"),
        (
            "of another name",
            dropped().set("Deployment/metadata/name", "web"),
            "warning unused-service-account",
        ),
        ("without rights", bare(), ""),
        (
            "pods without a token",
            dropped().set_pod("automountServiceAccountToken", false),
            "",
        ),
        (
            "named by a custom resource",
            dropped().with(namespaced("example.com/v1", "Widget", "w", user)),
            "",
        ),
    ]);
}
