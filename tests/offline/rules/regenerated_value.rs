//! `regenerated-value`: which differences between two renders matter.

use serde_json::{Value, json};

use crate::fixtures::objects::{Objects, namespaced, new_pair, tls_secret};
use crate::fixtures::table::assert_rows;
use crate::fixtures::upgrade::{lint_chart, rendering_again, verdicts};

fn holding(value: impl Into<Value>) -> Objects {
    let fields = json!({"stringData": {"user": "admin", "password": value.into()}});
    Objects(vec![namespaced("v1", "Secret", "db", fields)])
}

#[test]
fn only_a_value_that_an_upgrade_would_replace_is_reported() {
    let hook = |value, event| holding(value).annotate("Secret", "helm.sh/hook", event);
    let pair = || Objects(vec![tls_secret(&new_pair())]);
    let rows = [
        ("a password", holding("a"), holding("b"), 1),
        (
            "a lone key",
            holding(new_pair().key),
            holding(new_pair().key),
            1,
        ),
        (
            "an upgrade hook",
            hook("a", "pre-upgrade"),
            hook("b", "pre-upgrade"),
            1,
        ),
        (
            "an install hook",
            hook("a", "pre-install"),
            hook("b", "pre-install"),
            0,
        ),
        ("the same", holding("a"), holding("a"), 0),
        ("a certificate", pair(), pair(), 0),
        (
            "a salted hash",
            holding("me:$2a$10$a"),
            holding("me:$2a$10$b"),
            0,
        ),
        (
            "a random name",
            holding("a"),
            holding("b").set("Secret/metadata/name", "x"),
            0,
        ),
    ];
    assert_rows(rows.map(|(name, first, second, count)| {
        let findings = lint_chart(&first, rendering_again(&second));
        (
            name,
            verdicts(&findings),
            vec!["warning regenerated-value"; count],
        )
    }));
}

#[test]
fn the_finding_points_at_the_key_and_holds_no_value() {
    let findings = lint_chart(&holding("hunter2"), rendering_again(&holding("hunter3")));
    assert_eq!(findings[0].path.to_string(), "stringData.password");
    assert!(!format!("{findings:?}").contains("hunter"));
    assert!(!findings[0].may_show_value());
}
