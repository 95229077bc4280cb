//! The values, names and capabilities with which a chart is rendered.

use crate::fixtures::charts::faulty_service;
use crate::fixtures::objects::injected;
use crate::fixtures::project::Project;
use crate::fixtures::report::NOTHING;
use crate::fixtures::table::assert_contains;

/// A chart `web` with one faulty object, whose name shows what the template saw.
fn write_echo_chart(project: &Project, name: &str) {
    project
        .write_chart("web")
        .write("web/templates/service.yaml", faulty_service(name));
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn the_defaults_and_each_ci_file_are_checked_unless_values_are_given() {
    for project in Project::with_each_helm() {
        write_echo_chart(&project, "{{ .Values.name }}");
        project
            .write("web/values.yaml", "name: default\n")
            .write("web/ci/a-values.yaml", "name: a\n")
            .write("web/ci/same-values.yaml", "unused: true\n")
            .write("web/ci/notes.yaml", "name: notes\n")
            .write("prod.yaml", "name: prod\n");
        assert_eq!(project.lint(&["web"]).names(), ["a", "default"]);
        assert_eq!(project.lint(&["web", "-f", "prod.yaml"]).names(), ["prod"]);
        assert_eq!(project.lint(&["web", "--set", "name=set"]).names(), ["set"]);
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn the_configuration_lists_sets_of_values() {
    for project in Project::with_each_helm() {
        write_echo_chart(
            &project,
            "{{ .Values.a | default \"none\" }}-{{ .Values.b | default \"none\" }}",
        );
        project
            .write(
                ".caulk.yaml",
                "charts: [{path: web, values: [[], [inside.yaml, envs/beside.yaml]]}]\n",
            )
            .write("web/inside.yaml", "a: inside\n")
            .write("envs/beside.yaml", "b: beside\n");
        assert_eq!(
            project.lint(&["web"]).names(),
            ["inside-beside", "none-none"]
        );
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_chart_with_required_values_is_checked_through_its_ci_files() {
    for project in Project::with_each_helm() {
        write_echo_chart(&project, "{{ required \"set a name\" .Values.name }}");
        let report = project.write("web/ci/a-values.yaml", "name: a\n").lint(&[]);
        assert_eq!(
            (report.code, report.names()),
            (Some(1), vec!["a".to_owned()])
        );
        assert_contains(&report.notices(), "stand-ins");

        let refusal = "{{ if not .Values.ready }}{{ fail (print 1) }}{{ end }}";
        let report = project
            .write("web/templates/refusal.yaml", refusal)
            .write("web/values.yaml", "ready: false\n")
            .write("web/ci/a-values.yaml", "{name: a, ready: true}\n")
            .lint(&[]);
        assert_contains(&report.notices(), "default values");
        assert_eq!(report.errors(), "");

        let report = project.write("web/ci/b-values.yaml", "name: b\n").lint(&[]);
        assert_contains(&report.errors(), "b-values.yaml does not render");
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn templates_see_the_capabilities_from_flags_or_the_configuration() {
    for project in Project::with_each_helm() {
        let name = "v{{ .Capabilities.KubeVersion.Minor }}-\
            {{ .Capabilities.APIVersions.Has \"example.com/v1\" }}";
        write_echo_chart(&project, name);
        assert_eq!(
            project
                .lint(&["--kube-version=1.29.0", "--api-versions=example.com/v1"])
                .names(),
            ["v29-true"]
        );
        project.write(
            ".caulk.yaml",
            "charts: [{path: web, kubeVersion: 1.28.0, apiVersions: [example.com/v1]}]\n",
        );
        assert_eq!(project.lint(&[]).names(), ["v28-true"]);
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_hard_coded_name_shows_under_the_default_release_and_namespace() {
    for project in Project::with_each_helm() {
        let service = "kind: Service\nmetadata:\n  name: hook\n  namespace: apps\n";
        let templated = "kind: Service\nmetadata:\n  name: {{ .Release.Name }}\n  \
            namespace: {{ .Release.Namespace }}\n";
        project.write_chart("web").write(
            "web/templates/all.yaml",
            injected().yaml().replace(service, templated),
        );
        assert_eq!(
            project
                .lint(&["--release=hook", "--namespace=apps"])
                .verdicts(),
            NOTHING
        );
        assert_eq!(
            project.lint(&["--namespace=apps"]).verdicts(),
            ["error missing-service"]
        );
        assert_eq!(
            project.lint(&["--release=hook"]).verdicts(),
            ["error missing-service"]
        );
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn the_configuration_gives_names_settings_and_patterns_of_values() {
    let name = "{{ .Release.Name }}-{{ .Release.Namespace }}-{{ .Values.a.b }}-{{ .Values.env }}";
    let entry = "{path: web, release: r, namespace: n, set: {a.b: x}, values: [['envs/*.yaml']]}";
    for project in Project::with_each_helm() {
        write_echo_chart(&project, name);
        project
            .write(".caulk.yaml", format!("charts: [{entry}]\n"))
            .write("web/envs/dev.yaml", "env: dev\n")
            .write("web/envs/prod.yaml", "env: prod\n");
        assert_eq!(project.lint(&[]).names(), ["r-n-x-dev", "r-n-x-prod"]);
    }
}
