//! `# caulk: ignore RULE` silences one line.

use crate::fixtures::charts::{PLACEHOLDER_LINE, faulty_service};
use crate::fixtures::project::Project;
use crate::fixtures::report::NOTHING;
use crate::fixtures::table::assert_rows;

const FAULTY_LINE: &str = "      nodePort: 30080\n";

#[test]
fn a_comment_on_or_above_a_line_silences_its_rules_there() {
    let project = Project::new();
    let rows = [
        ("      nodePort: 30080 # caulk: ignore orphaned-field\n", 0),
        ("      # caulk: ignore all\n      nodePort: 30080\n", 0),
        (
            "# caulk: ignore ca-mismatch, orphaned-field (why)\r\n#\r\n      nodePort: 30080\n",
            0,
        ),
        ("      nodePort: 30080 # caulk: ignore ca-mismatch\n", 1),
        (
            "      name: a # caulk: ignore orphaned-field\n      nodePort: 30080\n",
            1,
        ),
        (
            "      # caulk: ignore orphaned-field\n\n      nodePort: 30080\n",
            1,
        ),
    ];
    assert_rows(rows.map(|(lines, count)| {
        project.write(
            "web.yaml",
            faulty_service("web").replace(FAULTY_LINE, lines),
        );
        (lines, project.lint(&[]).findings().len(), count)
    }));
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_template_may_use_either_kind_of_comment_and_is_then_not_fixed() {
    for project in Project::with_each_helm() {
        for comment in [
            "# caulk: ignore all",
            "{{- /* caulk: ignore placeholder-ca-bundle */}}",
        ] {
            project.write_webhook_chart("web", &format!("      {comment}\n{PLACEHOLDER_LINE}"));
            assert_eq!(project.lint(&["--fix"]).verdicts(), NOTHING);
            assert!(
                project
                    .read("web/templates/webhook.yaml")
                    .contains(PLACEHOLDER_LINE)
            );
        }
    }
}
