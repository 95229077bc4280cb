//! A chart whose dependencies have not been built is checked all the same, and is not written to.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;

use crate::fixtures::charts::faulty_service;
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_contains;

const HELPER: &str = "{{ define \"common.name\" }}from-common{{ end }}";

/// `charts/web`, whose faulty object is named by a helper of `common`.
fn write_dependant(project: &Project, version: &str, repository: &str) {
    let entry = format!("{{name: common, version: '{version}', repository: '{repository}'}}");
    project
        .write_chart_with("charts/web", &format!("dependencies: [{entry}]\n"))
        .write(
            "charts/web/templates/service.yaml",
            faulty_service("{{ include \"common.name\" . }}"),
        );
}

fn write_library(project: &Project, folder: &str) {
    project
        .write_chart_with(folder, "type: library\n")
        .write(&format!("{folder}/templates/_name.tpl"), HELPER);
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn it_comes_from_its_path_or_a_sibling() {
    for project in Project::with_each_helm() {
        write_library(&project, "charts/common");
        for repository in ["file://../common", "oci://registry.invalid/charts"] {
            write_dependant(&project, "1.x.x", repository);
            for path in [".", "charts/web"] {
                let report = project.lint(&[path]);
                assert_eq!(report.names(), ["from-common"]);
                assert_eq!(report.places(), ["charts/web/templates/service.yaml:8"]);
            }
        }
        assert!(!project.path("charts/web/charts").exists());
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn it_comes_from_helms_cache() {
    for project in Project::with_each_helm() {
        write_library(&project, "common");
        let cache = project.helm(&["env", "HELM_REPOSITORY_CACHE"]).stdout;
        project.pack("common", cache.trim());
        write_dependant(&project, "^1", "https://charts.invalid");
        assert_eq!(project.lint(&[]).names(), ["from-common"]);
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn without_it_the_charts_own_templates_are_checked_and_a_notice_says_so() {
    for project in Project::with_each_helm() {
        // Another major version is another chart.
        write_library(&project, "charts/common");
        write_dependant(&project, "2.x.x", "https://charts.invalid");
        let uses_its_values = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\n\
            data: {port: '{{ .Values.common.service.port }}'}\n";
        let report = project
            .write("charts/web/templates/map.yaml", uses_its_values)
            .lint(&[]);
        assert_eq!(report.verdicts(), ["error orphaned-field"]);
        assert_contains(&report.notices(), "not here (common)");
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_fault_in_a_sibling_is_reported_and_fixed_once() {
    for project in Project::with_each_helm() {
        let circle = "dependencies: [{name: web, version: 1.0.0, repository: 'file://../web'}]\n";
        write_dependant(&project, "1.0.0", "file://../common");
        project
            .write("charts/web/templates/service.yaml", "")
            .write_faulty_chart("charts/common")
            .write_chart_with("charts/common", circle);
        assert_eq!(
            project.lint(&[]).places(),
            ["charts/common/templates/service.yaml:8"]
        );
        assert_eq!(project.lint(&["charts/web", "--fix"]).code, Some(1));
        assert_eq!(project.lint(&["--fix"]).code, Some(0));
    }
}

/// Serves the files in `folder` until the test ends.
fn serve(listener: TcpListener, folder: PathBuf) {
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let name = head[0].split(' ').nth(1).unwrap().trim_start_matches('/');
            let body = std::fs::read(folder.join(name)).unwrap_or_default();
            let length = body.len();
            let head = format!("HTTP/1.0 200 OK\r\nContent-Length: {length}\r\n\r\n");
            stream
                .write_all(&[head.as_bytes(), &body].concat())
                .unwrap();
        }
    });
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn only_dependency_build_uses_the_network() {
    for project in Project::with_each_helm() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        write_library(&project, "common");
        project.pack("common", ".served");
        project.helm(&["repo", "index", ".served", "--url", &url]);
        write_dependant(&project, "1.0.0", &url);
        let schema = format!("{{\"$ref\": \"{url}/schema.json\"}}");
        project.write("charts/web/values.schema.json", schema);

        assert_contains(&project.lint(&[]).notices(), "--dependency-build");
        listener.set_nonblocking(true).unwrap();
        assert!(
            listener.accept().is_err(),
            "something dialled the repository"
        );

        listener.set_nonblocking(false).unwrap();
        serve(listener, project.path(".served"));
        let report = project.lint(&["--dependency-build"]);
        assert_eq!(
            (report.errors(), report.names()),
            (String::new(), vec!["from-common".into()])
        );
        assert!(!project.path("charts/web/charts").exists());
    }
}
