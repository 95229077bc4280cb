//! A checkout cannot lead lint out of itself, nor leave anything running.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::fixtures::charts::faulty_service;
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_rows;
use crate::support::command::run;
use crate::support::tools;
use crate::support::wait::{wait_for, wait_until};

const PRIVATE: &str = "hunter2";

/// A repository with a chart that shows what it can read, beside files that it must not.
fn with_private_files() -> Project {
    let project = Project::with_helm(tools::helm3());
    let name = "x{{ .Values.name }}{{ .Files.Get \"name\" }}";
    project
        .write("repo/.git", "")
        .write_chart("repo/web")
        .write("repo/web/templates/service.yaml", faulty_service(name))
        .write("private/name", PRIVATE)
        .write("private/values.yaml", format!("name: {PRIVATE}\n"))
        .write_chart("private/lib")
        .write("private/lib/templates/a.yaml", faulty_service(PRIVATE));
    project
}

fn shows_private_data(project: &Project) -> bool {
    let outcome = project.caulk(&["lint", "repo", "--verbose"]);
    (outcome.stdout + &outcome.stderr).contains(PRIVATE)
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn no_link_is_followed_out() {
    let links = [
        ("repo/a.yaml", "private/lib/templates/a.yaml"),
        ("repo/lib", "private/lib"),
        ("repo/web/name", "private/name"),
        ("repo/web/values.yaml", "private/values.yaml"),
        ("repo/web/ci/a-values.yaml", "private/values.yaml"),
        ("repo/web/charts/lib", "private/lib"),
    ];
    assert_rows(links.map(|(link, target)| {
        let project = with_private_files();
        fs::create_dir_all(project.path(link).parent().unwrap()).unwrap();
        symlink(project.path(target), project.path(link)).unwrap();
        (link, shows_private_data(&project), false)
    }));
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn no_file_can_name_one_outside() {
    let dependency = "apiVersion: v2\nname: web\nversion: 1.0.0\n\
        dependencies: [{name: lib, version: 1.0.0, repository: 'file://../../private/lib'}]\n";
    let files = [
        (
            "repo/.caulk.yaml",
            "charts: [{path: web, values: [[../private/values.yaml]]}]",
        ),
        ("repo/web/Chart.yaml", dependency),
        (
            "repo/base/kustomization.yaml",
            "resources: [../../private/lib/templates/a.yaml]",
        ),
    ];
    assert_rows(files.map(|(name, content)| {
        (
            name,
            shows_private_data(with_private_files().write(name, content)),
            false,
        )
    }));
}

#[test]
fn nothing_is_written_through_a_link() {
    let project = Project::new();
    project
        .write("repo/.git", "")
        .write("repo/web.yaml", faulty_service("web"))
        .write("private", PRIVATE);
    symlink("../private", project.path("repo/out")).unwrap();
    for flag in ["--write-baseline", "--summary"] {
        project
            .caulk(&["lint", "repo", flag, "repo/out"])
            .fails_with("leaves the repository");
        assert_eq!(project.read("private"), PRIVATE);
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_signal_ends_helm_and_leaves_no_temporary_file() {
    let project = Project::with_helm(tools::helm3());
    let looping = "{{ range until 9999 }}".repeat(3) + &"{{ end }}".repeat(3);
    project
        .write_chart_with("web", "dependencies: [{name: absent, version: 1.0.0}]\n")
        .write("web/templates/loop.yaml", looping)
        .write(
            "helm",
            format!(
                "#!/bin/sh\n[ $1 != template ] || echo $$ > pid\nexec {} \"$@\"\n",
                tools::helm3().display()
            ),
        );
    run(project.command("chmod".as_ref()).args(["+x", "helm"])).succeeds();
    let temporary = tempfile::tempdir().unwrap();
    let mut lint = project.command(&tools::caulk());
    lint.args(["lint", "web"])
        .env("HELM_BIN", project.path("helm"))
        .env("TMPDIR", temporary.path());
    let mut lint = lint.stderr(Stdio::null()).spawn().unwrap();
    let helm: u32 = wait_for("Helm", || {
        fs::read_to_string(project.path("pid"))
            .ok()?
            .trim()
            .parse()
            .ok()
    });
    assert_ne!(fs::read_dir(temporary.path()).unwrap().count(), 0);

    run(Command::new("kill").arg(lint.id().to_string())).succeeds();
    lint.wait().unwrap();
    // One that has ended and is not yet reaped has no program.
    wait_until("the end of Helm", || {
        !Path::new(&format!("/proc/{helm}/exe")).exists()
    });
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
}
