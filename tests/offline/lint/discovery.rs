//! Which files and charts a run checks.

use crate::fixtures::charts::faulty_service;
use crate::fixtures::objects::{WEBHOOK, injected};
use crate::fixtures::project::Project;
use crate::fixtures::report::NOTHING;
use crate::fixtures::saving::WAYS_TO_SAVE;
use crate::fixtures::table::{assert_contains, assert_rows};

#[test]
fn folders_are_walked_except_what_is_hidden_or_ignored() {
    let project = Project::new();
    project.write(".gitignore", "build/\n");
    for file in [
        "a.yaml",
        "deep/er/b.yml",
        ".hidden/c.yaml",
        "build/d.yaml",
        "e.txt",
    ] {
        project.write(file, faulty_service("web"));
    }
    assert_eq!(project.lint(&[]).places(), ["a.yaml:8", "deep/er/b.yml:8"]);
}

#[test]
fn a_gitignore_above_the_repository_does_not_count() {
    let project = Project::new();
    project
        .write(".gitignore", "*\n")
        .write("repo/.git/HEAD", "")
        .write("repo/.gitignore", "b.yaml\n");
    project
        .write("repo/app/a.yaml", faulty_service("a"))
        .write("repo/app/b.yaml", faulty_service("b"));
    assert_eq!(project.lint(&["repo/app"]).names(), ["a"]);
}

#[test]
fn a_path_that_is_named_is_always_checked_and_only_once() {
    let project = Project::new();
    project
        .write(".gitignore", "build/\n")
        .write("build/a.yaml", faulty_service("a"));
    project
        .write(".hidden/b.yaml", faulty_service("b"))
        .write("c.txt", faulty_service("c"));
    assert_eq!(
        project
            .lint(&["build/a.yaml", ".hidden", "c.txt", "./c.txt", "build"])
            .names(),
        ["a", "b", "c"]
    );
}

#[test]
fn the_manifests_in_one_folder_answer_each_other() {
    let project = Project::new();
    project.write("app/webhook.yaml", injected().only(WEBHOOK).yaml());
    project.write("app/backend.json", injected().without(WEBHOOK).json_list());
    assert_eq!(project.lint(&[]).verdicts(), NOTHING);

    project.write("other/webhook.yaml", injected().only(WEBHOOK).yaml());
    assert_eq!(
        project.lint(&[]).verdicts(),
        ["warning broken-injection", "warning missing-service"]
    );
}

#[test]
fn a_manifest_is_read_however_it_was_saved() {
    let project = Project::new();
    assert_rows(WAYS_TO_SAVE.map(|(way, save)| {
        (
            way,
            project
                .write("web.yaml", save(&faulty_service("web")))
                .lint(&[])
                .places(),
            ["web.yaml:8"],
        )
    }));
}

#[test]
fn other_yaml_is_passed_over() {
    let project = Project::new();
    project
        .write("web.yaml", faulty_service("web"))
        .write("values.yaml", "serviceAccount: web\ncaBundle: Cg==\n")
        .write(
            "pipeline.yml",
            "test:\n  script: !reference [setup, script]\n",
        )
        .write("playbook.yaml", "- hosts: all\n  name: {{ title }} [\n")
        .write("package.json", "{\"name\": \"web\"}\n")
        .write("empty.yaml", "")
        .write("notes.tgz", "not an archive");
    let report = project.lint(&[]);
    assert_eq!(report.verdicts(), ["error orphaned-field"]);
    assert_eq!(report.notices(), "");
}

#[test]
fn a_template_outside_a_chart_gets_a_notice_and_no_finding() {
    let project = Project::new();
    project.write("app.yaml", injected().yaml());
    for template in [
        format!("{{{{- if .on }}}}\n{}", faulty_service("web")),
        faulty_service("{{ prefix }}-web"),
    ] {
        let report = project.write("web.yaml", template).lint(&[]);
        assert_eq!(report.verdicts(), NOTHING);
        assert_contains(&report.notices(), "web.yaml looks like a template");
    }
}

#[test]
fn kustomize_patches_are_passed_over() {
    let project = Project::new();
    let kustomization = "\
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [web.yaml, dispatcher.yaml]
patches: [{path: ports.yaml}]
patchesStrategicMerge: [old/ports.yaml]
";
    project.write("kustomization.yaml", kustomization);
    for file in [
        "web.yaml",
        "dispatcher.yaml",
        "ports.yaml",
        "old/ports.yaml",
        "patches/unused.yaml",
    ] {
        project.write(file, faulty_service(&file.replace('/', "-")));
    }
    assert_eq!(
        project.lint(&[]).places(),
        ["dispatcher.yaml:8", "web.yaml:8"]
    );
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn charts_and_archives_are_found_beside_manifests() {
    for project in Project::with_each_helm() {
        project
            .write_faulty_chart("charts/web")
            .write_faulty_chart(".hidden/old")
            .write("app.yaml", faulty_service("app"));
        project.write_faulty_chart("packed").pack("packed", "dist");
        let archived = "dist/packed-1.0.0.tgz/packed/templates/service.yaml:8";
        assert_eq!(
            project.lint(&[]).places(),
            [
                "app.yaml:8",
                "charts/web/templates/service.yaml:8",
                archived
            ]
        );
        assert_eq!(
            project.lint(&["dist/packed-1.0.0.tgz"]).places(),
            [archived]
        );
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_file_inside_a_chart_means_the_outermost_chart_once() {
    for project in Project::with_each_helm() {
        project
            .write_faulty_chart("web")
            .write_faulty_chart("web/charts/sub")
            .write_faulty_chart("other");
        let files = [
            "web/Chart.yaml",
            "web/templates/service.yaml",
            "web/charts/sub/templates/service.yaml",
        ];
        assert_eq!(project.lint(&files).names(), ["sub", "web"]);
        assert_eq!(project.lint(&files[2..]).names(), ["sub", "web"]);
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_chart_may_be_the_current_folder() {
    for project in Project::with_each_helm() {
        project.write("Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n");
        project.write("templates/service.yaml", faulty_service("web"));
        assert_eq!(project.lint(&[]).places(), ["templates/service.yaml:8"]);
        assert_eq!(
            project.lint(&["templates/service.yaml"]).places(),
            ["templates/service.yaml:8"]
        );
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn library_charts_are_passed_over_and_hooks_are_not() {
    for project in Project::with_each_helm() {
        let hook = faulty_service("hook").replace(
            "metadata:\n",
            "metadata:\n  annotations: {helm.sh/hook: pre-install}\n",
        );
        project
            .write_chart_with("common", "type: library\n")
            .write_chart("web")
            .write("web/templates/hook.yaml", hook);
        let report = project.lint(&[]);
        assert_eq!(
            (report.places(), report.code),
            (vec!["web/templates/hook.yaml:9".to_owned()], Some(1))
        );
    }
}

#[test]
fn exclusions_come_from_the_flag_and_the_configuration() {
    let project = Project::new();
    for name in ["app", "docs", "testdata"] {
        project.write(&format!("a/{name}/web.yaml"), faulty_service(name));
    }
    project.write_faulty_chart("old/web");
    project.write(".caulk.yaml", "exclude: ['old/**']\n");
    let flags = ["--exclude=testdata", "--exclude=a/docs/*.yaml"];
    assert_eq!(project.lint(&flags).verdicts(), ["error orphaned-field"]);
    assert_eq!(project.lint(&flags).names(), ["app"]);
    project
        .caulk(&["lint", "--exclude=!app"])
        .fails_with("cannot take a path back in");
}

#[test]
fn only_gos_own_vendor_folder_is_passed_over() {
    let project = Project::new();
    project
        .write("go/vendor/modules.txt", "")
        .write("go/vendor/a/web.yaml", faulty_service("go"))
        .write("vendor/web.yaml", faulty_service("other"));
    assert_eq!(project.lint(&[]).names(), ["other"]);
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn an_archive_whose_source_is_in_the_tree_is_checked_only_by_name() {
    for project in Project::with_each_helm() {
        project.write_faulty_chart("web").pack("web", "docs");
        project.write_faulty_chart("web");
        assert_eq!(project.lint(&[]).places(), ["web/templates/service.yaml:8"]);
        assert_eq!(
            project.lint(&[".", "docs/web-1.0.0.tgz"]).findings().len(),
            2
        );
    }
}
