//! An Application or a HelmRelease as the input.

use serde_json::{Value, json};

use super::{advice, remarks_in, spec_in};
use crate::fixtures::charts::PLACEHOLDER_LINE;
use crate::fixtures::objects::Objects;
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_contains;
use crate::support::tools;

pub fn helm_release(name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "helm.toolkit.fluxcd.io/v2",
        "kind": "HelmRelease",
        "metadata": {"name": name, "namespace": "flux-system"},
        "spec": spec,
    })
}

pub fn application(name: &str, source: Value) -> Value {
    json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": name, "namespace": "argocd"},
        "spec": {"source": source, "destination": {"namespace": "apps"}},
    })
}

#[test]
fn a_chart_that_is_elsewhere_is_asked_for_under_the_names_that_the_tool_gives_it() {
    let long = "with-a-name-that-is-too-long-for-a-helm-release";
    let named = json!({"chart": "web", "helm": {"releaseName": "own"}});
    for (tool, declaration, names) in [
        ("flux", helm_release("web", json!({})), "web -n flux-system"),
        (
            "flux",
            helm_release("web", json!({"targetNamespace": "apps"})),
            "apps-web -n apps",
        ),
        (
            "flux",
            helm_release(
                "web",
                json!({"targetNamespace": "apps", "releaseName": "own"}),
            ),
            "own -n apps",
        ),
        (
            "flux",
            helm_release(long, json!({"targetNamespace": "production"})),
            "production-with-a-name-that-is-too-long--4d933ee7c971 -n production",
        ),
        (
            "argocd",
            application("web", json!({"chart": "web"})),
            "web -n apps",
        ),
        ("argocd", application("web", named), "own -n apps"),
    ] {
        let output = advice(tool, &Objects(vec![declaration]));
        assert!(!output.contains("no entries are needed"), "{output}");
        assert_contains(&remarks_in(&output), "caulk cannot tell what it needs");
        assert_contains(&remarks_in(&output), &format!("--release {names}"));
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn each_release_of_a_chart_in_the_tree_gets_its_own_settings_and_steps() {
    let project = Project::with_helm(tools::helm4());
    let releases = ["one", "two"].map(|target| {
        let chart = json!({"spec": {"chart": "./web", "sourceRef": {"kind": "GitRepository"}}});
        helm_release(target, json!({"chart": chart, "targetNamespace": target}))
    });
    project
        .write_webhook_chart("web", PLACEHOLDER_LINE)
        .write("releases.yaml", Objects(releases.into()).yaml());

    let outcome = project
        .caulk(&["gitops", "flux", "releases.yaml"])
        .succeeds();

    assert_eq!(outcome.stderr, "");
    let (one, two) = outcome.stdout.split_once("---\n").expect("two documents");
    assert_contains(one, "caulk disown one-one --storage-namespace flux-system");
    assert_contains(two, "flux suspend helmrelease two -n flux-system");
    assert_contains(two, "caBundle: null");
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn releases_of_one_name_in_several_clusters_keep_their_own_values() {
    let template = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ .Values.name }}\n\
                    data:\n  word: {{ randAlpha 12 | b64enc }}\n";
    let project = Project::with_helm(tools::helm4());
    project.write_chart("web");
    project.write("web/templates/all.yaml", template);
    let clusters = [("a", "one"), ("b", "two"), ("c", "one")];
    for (cluster, name) in clusters {
        let source = json!({"path": "web", "helm": {"valuesObject": {"name": name}}});
        let application = application("web", source).to_string();
        project.write(&format!("clusters/{cluster}/web.yaml"), application);
    }

    let output = project.caulk(&["gitops", "argocd", "clusters"]).succeeds();

    let mut names = Vec::new();
    for document in output.stdout.split("---\n") {
        let entries = spec_in(document)["ignoreDifferences"].take();
        assert_eq!(entries[1], Value::Null, "{document}");
        names.push(entries[0]["name"].clone());
    }
    assert_eq!(names, clusters.map(|(_, name)| name));
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_chart_in_the_tree_is_rendered_under_the_name_that_flux_shortens() {
    let chart = json!({"spec": {"chart": "./web", "sourceRef": {"kind": "GitRepository"}}});
    let release = helm_release(&"a".repeat(60), json!({"chart": chart}));
    let project = Project::with_helm(tools::helm4());
    project
        .write_webhook_chart("web", PLACEHOLDER_LINE)
        .write("release.yaml", release.to_string());

    let outcome = project.caulk(&["gitops", "flux", "release.yaml"]);

    assert_eq!(outcome.stderr, "");
    assert_contains(&outcome.stdout, "caBundle: null");
}
