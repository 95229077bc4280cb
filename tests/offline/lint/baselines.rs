//! A baseline accepts today's findings and no others.

use crate::fixtures::charts::{PLACEHOLDER_LINE, faulty_service, webhook_template};
use crate::fixtures::project::Project;
use crate::fixtures::report::{NOTHING, Report};
use crate::support::command::run;
use crate::support::tools;

const WRITE: &str = "--write-baseline=baseline.json";
const READ: &str = "--baseline=baseline.json";

fn project_with_baseline() -> Project {
    let project = Project::new();
    project
        .write("app/web.yaml", faulty_service("web"))
        .caulk(&["lint", WRITE])
        .succeeds();
    project
}

#[test]
fn it_survives_moved_lines_and_reordered_lists() {
    let moved = format!(
        "# A new comment.\n{}",
        faulty_service("web").replace("ports:\n", "ports:\n    - port: 81\n")
    );
    assert_eq!(
        project_with_baseline()
            .write("app/web.yaml", moved)
            .lint(&[READ])
            .verdicts(),
        NOTHING
    );
}

#[test]
fn a_new_fault_is_reported_even_beside_an_accepted_one() {
    let project = project_with_baseline();
    project.write("app/db.yaml", faulty_service("db"));
    project.write(
        "app/web.yaml",
        faulty_service("web") + "    - port: 81\n      nodePort: 30081\n",
    );
    assert_eq!(
        project.lint(&[READ]).places(),
        ["app/db.yaml:8", "app/web.yaml:10"]
    );
}

#[test]
fn it_works_from_another_folder() {
    let project = project_with_baseline();
    let mut command = project.command(&tools::caulk());
    command.current_dir(project.path("app")).args([
        "lint",
        "--format=json",
        "--baseline=../baseline.json",
    ]);
    assert_eq!(Report::of(&run(&mut command)).verdicts(), NOTHING);
}

#[test]
fn an_accepted_finding_is_not_fixed() {
    let project = project_with_baseline();
    project.caulk(&["lint", READ, "--fix"]).succeeds();
    assert_eq!(project.read("app/web.yaml"), faulty_service("web"));
}

#[test]
fn a_run_that_failed_writes_none() {
    let project = Project::new();
    assert_eq!(
        project
            .write("web.yaml", faulty_service("web"))
            .lint(&["web.yaml", "absent", WRITE])
            .code,
        Some(2)
    );
    assert!(!project.path("baseline.json").exists());
}

#[test]
fn one_that_cannot_be_read_is_an_error() {
    let project = Project::new();
    project
        .write("web.yaml", faulty_service("web"))
        .caulk(&["lint", READ])
        .fails_with("baseline.json");
    project
        .write("baseline.json", r#"{"version": 2, "findings": []}"#)
        .caulk(&["lint", READ])
        .fails_with("newer caulk");
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn it_survives_moved_template_lines_in_every_set_of_values() {
    for project in Project::with_each_helm() {
        project
            .write_webhook_chart("web", PLACEHOLDER_LINE)
            .write("web/ci/a-values.yaml", "unused: true\n");
        assert_eq!(
            project.lint(&[WRITE]).verdicts(),
            ["error placeholder-ca-bundle"]
        );
        project.write(
            "web/templates/webhook.yaml",
            format!("# A new comment.\n{}", webhook_template(PLACEHOLDER_LINE)),
        );
        assert_eq!(project.lint(&[READ]).verdicts(), NOTHING);
    }
}

#[test]
fn the_configuration_may_name_it() {
    let project = project_with_baseline();
    project.write(".caulk.yaml", "baseline: baseline.json\n");
    assert_eq!(project.lint(&["app"]).verdicts(), NOTHING);

    project.caulk(&["lint", WRITE]).succeeds();
    assert_eq!(project.lint(&["app"]).verdicts(), NOTHING);

    project.write(".caulk.yaml", "baseline: absent.json\n");
    project.caulk(&["lint"]).fails_with("absent.json");
}
