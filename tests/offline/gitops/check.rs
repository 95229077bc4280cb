//! `--check FILE`.

use serde_json::{Value, json};

use super::declarations::{application, helm_release};
use super::{advice, spec_in};
use crate::fixtures::objects::{self, BUNDLE, Objects, WEBHOOK};
use crate::fixtures::project::Project;
use crate::fixtures::table::assert_contains;
use crate::support::command::Outcome;
use crate::support::tools;

fn with_placeholder() -> Objects {
    objects::self_patching().set(BUNDLE, "Cg==")
}

fn check(tool: &str, committed: &str, objects: &Objects) -> Outcome {
    let project = Project::new();
    project
        .write("app.yaml", objects.yaml())
        .write("committed.yaml", committed);
    project.caulk(&["gitops", tool, "app.yaml", "--check=committed.yaml"])
}

#[track_caller]
fn assert_mismatch(outcome: &Outcome, mismatch: &str) {
    assert_eq!(outcome.code, Some(1), "{}", outcome.stderr);
    assert_contains(&outcome.stdout, mismatch);
}

fn argocd_spec(entries: Value) -> String {
    let policy = json!({"syncOptions": ["RespectIgnoreDifferences=true"]});
    json!({"spec": {"ignoreDifferences": entries, "syncPolicy": policy}}).to_string()
}

#[test]
fn what_caulk_printed_passes() {
    let own_pair = objects::serving(&objects::new_pair());
    for tool in ["argocd", "flux"] {
        for objects in [with_placeholder(), objects::injected(), own_pair.clone()] {
            check(tool, &advice(tool, &objects), &objects).succeeds();
        }
    }
}

#[test]
fn entries_go_stale_as_the_chart_changes() {
    let webhook = format!("{WEBHOOK}/webhooks/0");
    let mut second = with_placeholder().get(&webhook);
    second["name"] = "second.example.com".into();
    let both = json!([second, with_placeholder().get(&webhook)]);
    let extended = with_placeholder().set(&format!("{WEBHOOK}/webhooks"), both);
    let renamed = with_placeholder().set_webhook("name", "other.example.com");
    let gone = with_placeholder().without(WEBHOOK);
    let own_pair = objects::serving(&objects::new_pair());
    for (tool, objects, mismatch) in [
        (
            "argocd",
            &extended,
            "webhooks[0].clientConfig.caBundle is not",
        ),
        ("argocd", &renamed, "selects no webhook"),
        ("argocd", &gone, "which is not rendered"),
        ("argocd", &own_pair, "must follow the chart"),
        ("flux", &extended, "no patch removes webhooks[0]"),
        ("flux", &renamed, "does not list the chart's webhooks"),
        ("flux", &gone, "which is not rendered"),
        ("flux", &own_pair, "which the chart supplies"),
    ] {
        let committed = advice(tool, &with_placeholder());
        assert_mismatch(&check(tool, &committed, objects), mismatch);
    }
}

#[test]
fn only_a_patch_by_position_fails_when_the_chart_drops_the_field() {
    let (committed, dropped) = (
        advice("flux", &with_placeholder()),
        objects::self_patching(),
    );
    check("flux", &committed, &dropped).succeeds();

    let mut spec = spec_in(&committed);
    spec["postRenderers"][0]["kustomize"]["patches"][0]["patch"] =
        "[{op: remove, path: /webhooks/0/clientConfig/caBundle}]".into();
    let by_position = helm_release("web", spec).to_string();
    check("flux", &by_position, &with_placeholder()).succeeds();
    assert_mismatch(&check("flux", &by_position, &dropped), "a patch fails");
}

#[test]
fn other_spellings_and_the_users_own_entries_pass() {
    let replicas =
        json!({"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]});
    for (key, value) in [
        ("jqPathExpressions", ".webhooks[]?.clientConfig.caBundle"),
        ("jqPathExpressions", ".webhooks[0][\"clientConfig\"]"),
        ("jsonPointers", "/webhooks/0/clientConfig/caBundle"),
        ("managedFieldsManagers", "cert-manager-cainjector"),
    ] {
        let entry = json!({"group": "*", "kind": WEBHOOK, key: [value]});
        let committed = argocd_spec(json!([entry, replicas]));
        check("argocd", &committed, &objects::injected()).succeeds();
    }
}

#[test]
fn argo_cd_must_respect_the_entries_at_sync() {
    let committed = advice("argocd", &with_placeholder()).replace("=true", "=false");
    assert_mismatch(
        &check("argocd", &committed, &with_placeholder()),
        "lacks RespectIgnoreDifferences=true",
    );
}

#[test]
fn what_cannot_be_checked_is_an_error() {
    let remote = helm_release("web", json!({})).to_string();
    for (tool, content, cause) in [
        ("flux", remote.as_str(), "what was not seen"),
        ("argocd", &remote, "has no Application"),
        ("flux", "spec: [\n", "committed.yaml:"),
    ] {
        let project = Project::new();
        project.write("committed.yaml", content);
        let outcome = project.caulk(&["gitops", tool, "--check=committed.yaml"]);
        assert_eq!(outcome.fails_with(cause).code, Some(2));
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn the_file_gives_the_chart_its_names_and_values() {
    let template = "apiVersion: v1\nkind: Secret\nmetadata:\n  \
                    name: {{ .Release.Name }}-{{ .Release.Namespace }}-{{ .Values.suffix }}\n\
                    data:\n  word: {{ randAlpha 12 | b64enc }}\n";
    let project = Project::with_helm(tools::helm4());
    project.write_chart("web");
    project.write("web/templates/all.yaml", template);
    let helm = json!({"valuesObject": {"suffix": "db"}});
    for (source, paths) in [
        (json!({"path": "web", "helm": helm}), &[][..]),
        (json!({"chart": "web", "helm": helm}), &["web"]),
    ] {
        let arguments = [&["gitops", "argocd", "--check=app.yaml"], paths].concat();
        let mut application = application("shop", source);
        project.write("app.yaml", application.to_string());
        let missing = "Secret/shop-apps-db: data.word is not ignored";
        assert_mismatch(&project.caulk(&arguments), missing);

        let entry = json!({"kind": "Secret", "name": "shop-apps-db", "jsonPointers": ["/data"]});
        for (key, value) in spec_in(&argocd_spec(json!([entry]))).as_object().unwrap() {
            application["spec"][key] = value.clone();
        }
        project.write("app.yaml", application.to_string());
        project.caulk(&arguments).succeeds();
    }
}

#[test]
fn a_target_is_matched_as_its_tool_matches_it() {
    let objects =
        objects::injected().set(&format!("{WEBHOOK}/metadata/labels"), json!({"tier": "a"}));
    let is_covered = |tool, more: Value| {
        let mut target = json!({"group": "admissionregistration.k8s.io", "kind": WEBHOOK});
        target
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        let paths = json!(["/webhooks/0/clientConfig/caBundle"]);
        let committed = if tool == "flux" {
            json!({"spec": {"driftDetection": {"ignore": [{"target": target, "paths": paths}]}}})
                .to_string()
        } else {
            target["jsonPointers"] = paths;
            argocd_spec(json!([target]))
        };
        check(tool, &committed, &objects).code == Some(0)
    };
    let rows = [
        ("argocd", json!({"name": "hook"}), true),
        (
            "argocd",
            json!({"group": "*", "kind": "{Mutating,Validating}*"}),
            true,
        ),
        ("argocd", json!({"name": "ho*"}), false),
        ("argocd", json!({"namespace": "apps"}), false),
        ("argocd", json!({"kind": ""}), false),
        ("argocd", json!({"group": ""}), false),
        ("flux", json!({"kind": "", "name": "other|h.ok"}), true),
        ("flux", json!({"name": "hoo"}), false),
        ("flux", json!({"version": "v1beta1"}), false),
        ("flux", json!({"namespace": "apps"}), false),
        (
            "flux",
            json!({"labelSelector": "tier in (a, b),!other,tier!=c"}),
            true,
        ),
        ("flux", json!({"labelSelector": "tier=b"}), false),
        ("flux", json!({"annotationSelector": "absent"}), false),
    ];
    crate::fixtures::table::assert_rows(rows.map(|(tool, more, expected)| {
        (format!("{tool} {more}"), is_covered(tool, more), expected)
    }));
}
