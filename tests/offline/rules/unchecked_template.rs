//! `unchecked-template`: what lint could not render is said, with its guard.

use caulk::helm::{ChartFacts, UnreachedTemplate};

use crate::fixtures::objects::plain_app;
use crate::fixtures::table::assert_contains;
use crate::fixtures::upgrade::{lint_chart, verdicts};

#[test]
fn an_unreached_template_is_a_note_at_its_line() {
    let template = UnreachedTemplate {
        file: "web/templates/hook.yaml".into(),
        line: 3,
        has_trust_point: true,
        guard: Some(".Values.hook".into()),
    };
    let facts = ChartFacts {
        unreached: vec![template],
        ..ChartFacts::default()
    };
    let findings = lint_chart(&plain_app(), facts);
    assert_eq!(verdicts(&findings), ["note unchecked-template"]);
    assert_contains(&findings[0].message, "`.Values.hook`");
    let location = findings[0].location.as_ref().expect("a location");
    assert_eq!(
        (&*location.file, location.line),
        ("web/templates/hook.yaml", Some(3))
    );
}
