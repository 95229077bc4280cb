//! A kustomization is built, and a finding points at the resource or patch that wrote the field.

use std::net::TcpListener;

use crate::fixtures::charts::{
    FIRST_CONFIG_LINE, PLACEHOLDER_LINE, faulty_service, webhook_template,
};
use crate::fixtures::objects::{WEBHOOK, self_patching};
use crate::fixtures::project::Project;
use crate::fixtures::report::{NOTHING, Report};
use crate::fixtures::table::assert_contains;
use crate::support::command::run;
use crate::support::tools;

const WEBHOOK_FILE: &str = "webhook/webhook.yaml";
const PARTS: &str = "resources: [../webhook, ../backend]\n";
const SET_BUNDLE: &str = "\
patches:
  - target: {kind: ValidatingWebhookConfiguration}
    patch: |
      - op: replace
        path: /webhooks/0/clientConfig/caBundle
        value: Cg==
";

/// Lints with only `program` on the path.
fn lint_with(project: &Project, program: &std::path::Path, arguments: &[&str]) -> Report {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(program, folder.path().join(program.file_name().unwrap())).unwrap();
    let mut command = project.command(&tools::caulk());
    command
        .env("PATH", folder.path())
        .args(["lint", "--format=json"]);
    Report::of(&run(command.args(arguments)))
}

fn lint(project: &Project, arguments: &[&str]) -> Report {
    lint_with(project, &tools::extra("kustomize"), arguments)
}

/// Two fragments, and the kustomization `default` that joins them.
fn scaffold(client_config: &str) -> Project {
    let project = Project::new();
    project
        .write(".git/HEAD", "")
        .write(WEBHOOK_FILE, webhook_template(client_config))
        .write("webhook/kustomization.yaml", "resources: [webhook.yaml]\n")
        .write("backend/all.yaml", self_patching().without(WEBHOOK).yaml())
        .write("backend/kustomization.yaml", "resources: [all.yaml]\n")
        .write("default/kustomization.yaml", PARTS);
    project
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn a_fragment_is_judged_in_its_build_however_it_is_named() {
    let (healthy, faulty) = (scaffold(""), scaffold(PLACEHOLDER_LINE));
    let place = format!("{WEBHOOK_FILE}:{FIRST_CONFIG_LINE}");
    for path in [".", "default", "webhook", WEBHOOK_FILE] {
        assert_eq!(lint(&healthy, &[path]).verdicts(), NOTHING);
        assert_eq!(lint(&faulty, &[path]).places(), [place.as_str()]);
    }
    assert_eq!(lint_with(&faulty, &tools::kubectl(), &[]).places(), [place]);
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn a_field_that_a_patch_wrote_is_found_in_the_patch() {
    let project = scaffold("");
    project
        .write("default/bundle.yaml", webhook_template(PLACEHOLDER_LINE))
        .write(
            "default/kustomization.yaml",
            format!("{PARTS}patches: [{{path: bundle.yaml}}]\n"),
        );
    assert_eq!(
        lint(&project, &[]).places(),
        [format!("default/bundle.yaml:{FIRST_CONFIG_LINE}")]
    );
    assert_eq!(lint(&project, &["--fix"]).code, Some(0));
    assert_eq!(project.read("default/bundle.yaml"), webhook_template(""));

    let project = scaffold("      caBundle: ''\n");
    project.write("default/kustomization.yaml", format!("{PARTS}{SET_BUNDLE}"));
    assert_eq!(
        lint(&project, &[]).places(),
        ["default/kustomization.yaml:6"]
    );
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn a_fault_in_a_base_is_one_finding_and_is_silenced_by_its_written_name() {
    let project = Project::new();
    project
        .write("base/web.yaml", faulty_service("web"))
        .caulk(&["lint", "--write-baseline=.known.json"])
        .succeeds();
    project.write("base/kustomization.yaml", "resources: [web.yaml]\n");
    for name in ["a", "b"] {
        let overlay = format!("resources: [../base]\nnamePrefix: {name}-\nnamespace: {name}\n");
        project.write(&format!("{name}/kustomization.yaml"), overlay);
    }
    assert_eq!(lint(&project, &[]).places(), ["base/web.yaml:8"]);
    assert_eq!(
        lint(&project, &["--baseline=.known.json"]).verdicts(),
        NOTHING
    );
    project.write(".caulk.yaml", "ignore: [{object: Service/web}]\n");
    assert_eq!(lint(&project, &[]).verdicts(), NOTHING);
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn a_base_is_not_fixed_when_another_overlay_needs_the_field() {
    let project = Project::new();
    let exposed = "resources: [../base]\npatches:\n  - target: {kind: Service}\n    \
        patch: '[{\"op\": \"add\", \"path\": \"/spec/type\", \"value\": \"NodePort\"}]'\n";
    project
        .write(".git/HEAD", "")
        .write("base/web.yaml", faulty_service("web"))
        .write("base/kustomization.yaml", "resources: [web.yaml]\n")
        .write("plain/kustomization.yaml", "resources: [../base]\n")
        .write("exposed/kustomization.yaml", exposed);
    let report = lint(&project, &["plain", "--fix"]);
    assert_contains(&report.notices(), "left base/web.yaml:8 alone");
    assert_eq!(project.read("base/web.yaml"), faulty_service("web"));
    assert_eq!(lint(&project, &["exposed"]).verdicts(), NOTHING);
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn a_base_that_is_right_without_its_overlay_is_not_fixed() {
    let project = Project::new();
    let base = faulty_service("web") + "  type: NodePort\n";
    let inside = "resources: [../base]\npatches:\n  - target: {kind: Service}\n    \
        patch: '[{\"op\": \"add\", \"path\": \"/spec/type\", \"value\": \"ClusterIP\"}]'\n";
    project
        .write(".git/HEAD", "")
        .write("base/web.yaml", &base)
        .write("base/kustomization.yaml", "resources: [web.yaml]\n")
        .write("inside/kustomization.yaml", inside);
    let report = lint(&project, &["--fix"]);
    assert_contains(&report.notices(), "a patch changes the `type`");
    assert_eq!(
        (report.code, project.read("base/web.yaml")),
        (Some(1), base)
    );
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn nothing_remote_is_fetched_and_a_notice_says_so() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/a.yaml", listener.local_addr().unwrap());
    let project = scaffold("");
    project.write(
        "backend/transformer.yaml",
        format!(
            "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {{name: a}}\npath: {url}\n"
        ),
    );
    for remote in [
        format!("resources: ['{url}']"),
        format!("Resources: ['{url}']"),
        format!("patches: [{{path: '{url}'}}]"),
        format!("configMapGenerator: [{{name: a, files: ['a={url}']}}]"),
        "transformers: [transformer.yaml]".to_owned(),
    ] {
        project.write("backend/kustomization.yaml", &remote);
        let report = lint(&project, &["default", "--fail-on=warning"]);
        assert_contains(&report.notices(), "does not fetch");
        assert_eq!(report.code, Some(0), "{remote}");
    }
    assert!(listener.accept().is_err(), "something was fetched");
}

#[test]
fn without_kustomize_only_what_a_fragment_can_show_is_reported() {
    let project = scaffold(PLACEHOLDER_LINE);
    project.write("backend/all.yaml", "");
    let report = lint_with(&project, &tools::caulk(), &["--fix"]);
    assert_contains(&report.notices(), "neither kustomize nor kubectl");
    let verdicts = report.verdicts();
    let mut graver = verdicts
        .iter()
        .filter(|verdict| !verdict.starts_with("note"));
    assert!(
        graver.all(|verdict| verdict.ends_with("placeholder-ca-bundle")),
        "{verdicts:?}"
    );
    assert_eq!(
        project.read(WEBHOOK_FILE),
        webhook_template(PLACEHOLDER_LINE)
    );
}
