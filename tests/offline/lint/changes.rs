//! With a git revision, and in the hook, only what the change brings fails.

use crate::fixtures::charts::{faulty_service, selecting_tier};
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_contains;

const APP: &str = "web/templates/app.yaml";

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_revision_excuses_its_own_faults_and_is_the_start_of_the_upgrade() {
    for project in Project::with_each_helm() {
        project
            .write_faulty_chart("web")
            .write(APP, selecting_tier("a"))
            .commit();
        let lint = || project.lint(&["--previous=HEAD", "--summary=summary.md"]);
        assert_eq!(lint().verdicts(), ["note orphaned-field"]);

        project.write(APP, selecting_tier("b"));
        assert_eq!(
            lint().verdicts(),
            ["error immutable-field", "note orphaned-field"]
        );
        assert_contains(&project.read("summary.md"), "immutable-field");
    }
}

#[test]
fn a_fault_that_has_only_moved_is_not_new() {
    let project = Project::new();
    project.write("a.yaml", faulty_service("old")).commit();
    project.write(
        "a.yaml",
        format!("{}---\n{}", faulty_service("new"), faulty_service("old")),
    );
    let report = project.lint(&["--previous=HEAD"]);
    assert_eq!(
        report.verdicts(),
        ["error orphaned-field", "note orphaned-field"]
    );
}

#[test]
fn a_revision_that_git_lacks_is_an_error() {
    let project = Project::new();
    project.write("a.yaml", faulty_service("a")).commit();
    project
        .caulk(&["lint", "--previous=origin/main"])
        .fails_with("origin/main is neither");
}

#[test]
fn the_hook_does_not_fail_for_a_neighbour() {
    let project = Project::new();
    project
        .write(
            "good.yaml",
            selecting_tier("a").replace("{{ .Release.Name }}", "web"),
        )
        .write("faulty.yaml", faulty_service("web"))
        .write("blank.yaml", "apiVersion: v1\nkind: [Pod\n");
    let hook = |file| project.lint(&["--with-neighbours", file]).code;
    assert_eq!([hook("good.yaml"), hook("faulty.yaml")], [Some(0), Some(1)]);
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn the_hook_fails_for_what_a_helper_does_to_another_template() {
    let helper = |port: &str| format!("{{{{ define \"port\" }}}}{port}{{{{ end }}}}");
    let service = faulty_service("web").replace("nodePort: 30080", "{{ include \"port\" . }}");
    for project in Project::with_each_helm() {
        project
            .write_faulty_chart("web")
            .write(APP, selecting_tier("a"))
            .write(
                "web/templates/web.yaml",
                service.replace("name: web", "name: other"),
            )
            .write("web/templates/_port.tpl", helper("name: http"))
            .commit();
        let hook = |file| project.lint(&["--with-neighbours", file]).code;
        assert_eq!([hook(APP), hook("web/templates/_port.tpl")], [Some(0); 2]);
        project.write("web/templates/_port.tpl", helper("nodePort: 30080"));
        assert_eq!(hook("web/templates/_port.tpl"), Some(1));
    }
}
