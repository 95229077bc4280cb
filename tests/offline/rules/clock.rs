//! `--now` sets the time at which certificates are judged.

use jiff::{SignedDuration, Timestamp};

use crate::fixtures::objects::{new_pair, serving};
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_rows;

#[test]
fn a_one_year_certificate_is_judged_at_the_given_time() {
    let (project, manifest) = (Project::new(), serving(&new_pair()).yaml());
    let after = |days: i64| {
        let now = Timestamp::now() + SignedDuration::from_hours(24 * days);
        project
            .lint_piped(&manifest, &["--now", &now.to_string()])
            .verdicts()
    };
    assert_rows([
        ("before it is valid", after(-2), vec!["error cert-expired"]),
        ("in its prime", after(300), vec![]),
        (
            "in its last month",
            after(350),
            vec!["warning cert-expiring"],
        ),
        ("after its end", after(365), vec!["error cert-expired"]),
    ]);
}
