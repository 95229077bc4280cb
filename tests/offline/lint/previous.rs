//! `--previous` with a chart folder, an archive or a manifest.

use crate::fixtures::charts::selecting_tier;
use crate::fixtures::objects::plain_app;
use crate::fixtures::project::Project;
use crate::fixtures::report::NOTHING;
use crate::fixtures::table::assert_contains;

const REFUSED: [&str; 1] = ["error immutable-field"];

pub(super) fn write_versions(project: &Project, old: &str, new: &str) {
    for (folder, template) in [("old/web", old), ("web", new)] {
        project
            .write_chart(folder)
            .write(&format!("{folder}/templates/all.yaml"), template);
    }
}

fn claim(name: &str) -> String {
    format!("apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {{name: {name}}}\n")
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_folder_or_an_archive_is_rendered_like_the_new_chart() {
    for project in Project::with_each_helm() {
        write_versions(&project, &selecting_tier("a"), &selecting_tier("b"));
        let report = project.lint(&["web", "--previous=old/web"]);
        assert_eq!(report.verdicts(), REFUSED);
        assert_contains(&report.places()[0], "web/templates/all.yaml:");
        project.pack("old/web", "old");
        assert_eq!(
            project
                .lint(&["web", "--previous=old/web-1.0.0.tgz"])
                .verdicts(),
            REFUSED
        );
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_renamed_claim_is_a_loss() {
    for project in Project::with_each_helm() {
        write_versions(&project, &claim("data"), &claim("storage"));
        let report = project.lint(&["web", "--previous=old"]);
        assert_eq!(report.verdicts(), ["error deleted-in-use"]);
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn each_set_of_values_is_compared_with_itself() {
    let by_values = selecting_tier("{{ .Values.tier | default \"a\" }}");
    for project in Project::with_each_helm() {
        write_versions(&project, &by_values, &by_values);
        project.write("web/ci/other-values.yaml", "tier: b\n");
        let manifest = project.helm(&["template", "lint-rel", "old/web", "-n", "lint-ns"]);
        project.write("last.txt", manifest.stdout);
        for previous in ["--previous=old", "--previous=last.txt"] {
            assert_eq!(project.lint(&["web", previous]).verdicts(), NOTHING);
        }

        project.write("old/web/templates/all.yaml", selecting_tier("a"));
        let report = project.lint(&["web", "--previous=old"]);
        assert_eq!(report.verdicts(), REFUSED);
        assert_eq!(
            report.only_finding()["renderedWith"]["values"][0],
            "web/ci/other-values.yaml"
        );
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn it_is_said_when_nothing_matches() {
    for project in Project::with_each_helm() {
        write_versions(&project, &selecting_tier("a"), &selecting_tier("b"));
        project.write("last.txt", project.helm(&["template", "old/web"]).stdout);
        let notices = |previous| project.lint(&["web", previous]).notices();
        assert_contains(&notices("--previous=last.txt"), "nothing was compared");
        project.write_chart("other");
        assert_contains(&notices("--previous=other"), "no such chart");
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn what_worked_before_must_go_on_working() {
    let old = plain_app().set("Service/metadata/name", "front");
    let rows = [
        (
            old.clone().set("Service/spec/selector/app", "other"),
            "error unreachable-backend",
        ),
        (
            old.clone().set("Service/spec/ports/0/targetPort", "web"),
            "error unreachable-backend",
        ),
        (
            old.clone().unset_pod("serviceAccountName"),
            "error stale-service-account",
        ),
    ];
    for project in Project::with_each_helm() {
        for (new, expected) in &rows {
            write_versions(&project, &old.yaml(), &new.yaml());
            assert_eq!(project.lint(&["web"]).verdicts(), NOTHING);
            assert_eq!(
                project.lint(&["web", "--previous=old"]).verdicts(),
                [*expected]
            );
        }
    }
}
