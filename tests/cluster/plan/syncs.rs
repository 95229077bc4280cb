//! Releases that Argo CD, Flux or kubectl applies. Their writes are replayed; none of them runs here.

use serde_json::{Value, json};

use crate::fixtures::table::{assert_contains, assert_rows};
use crate::plan::release::{Release, deployment, webhook};
use crate::support::api;
use crate::support::certificates::Authority;
use crate::support::command::{Outcome, run};
use crate::support::guard::BUNDLE;
use crate::support::helm::Mode;
use crate::support::tools;

const CLAIM: &str = "---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\n\
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n";

fn template(bundle: &str) -> String {
    let image = "'app:{{ .Values.tag | default 1 }}'";
    let app = deployment("")
        .replace("'app:1'", image)
        .replace("{app: web}", "{app: {{ .Values.app | default \"web\" }} }");
    format!("{app}---{}", webhook(bundle))
}

fn caulk(release: &Release, arguments: &[&str]) -> Outcome {
    let mut command = release.helm.beside(&tools::caulk());
    let tools = tools::kubectl().parent().unwrap().to_owned();
    run(command
        .env("HELM_BIN", tools::helm4())
        .env("PATH", tools)
        .args(arguments))
}

/// The verdict on `declaration`, then the rule of each reason.
fn planned(release: &Release, declaration: &Value) -> String {
    release.helm.write("app.yaml", declaration.to_string());
    let outcome = caulk(release, &["plan", "app.yaml", "--format=json"]);
    let plan: Value =
        serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{}", outcome.stderr));
    let reasons = plan["reasons"]["withCaulk"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["rule"]);
    let words = [&plan["outcome"]["withCaulk"]].into_iter().chain(reasons);
    Vec::from_iter(words.filter_map(Value::as_str)).join(" ")
}

fn write_bundle(release: &Release) {
    let path = api::path(
        "ValidatingWebhookConfiguration",
        "",
        &release.helm.namespace,
    );
    release.api.set(
        "controller",
        &path,
        BUNDLE,
        Authority::new("written").bundle(),
    );
}

/// The chart, applied with these flags of kubectl, and with no Helm record.
fn applied(template: &str, flags: &[&str]) -> Release {
    let release = Release::installed(Mode::Helm3, "");
    run(release.helm.command("uninstall").arg("r")).succeeds();
    release.change_to(template);
    let render = run(release.helm.command("template").args(["r", "./chart"])).succeeds();
    release.helm.write("render.yaml", render.stdout);
    let mut kubectl = release.helm.beside(&tools::kubectl());
    run(kubectl
        .args(["apply", "-f", "render.yaml", "-n", &release.helm.namespace])
        .args(flags))
    .succeeds();
    release
}

fn application(release: &Release, values: Value, more: Value) -> Value {
    let source = json!({"path": "chart", "helm": {"valuesObject": values}});
    let mut spec = json!({"destination": {"namespace": release.helm.namespace}, "source": source});
    spec.as_object_mut()
        .unwrap()
        .extend(more.as_object().cloned().unwrap_or_default());
    let metadata = json!({"name": "r", "namespace": release.helm.namespace});
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": spec})
}

#[test]
#[ignore = "needs Helm, kubectl and an API server; run scripts/test"]
fn the_next_sync_of_an_application_is_planned() {
    for (flags, option) in [
        (&[][..], "Validate=true"),
        (&["--server-side"], "ServerSideApply=true"),
    ] {
        let release = applied(
            &template("caBundle: Cg=="),
            &[flags, &["--field-manager=argocd-controller"]].concat(),
        );
        write_bundle(&release);
        let entry = json!({"group": "*", "kind": "*Webhook*", "jqPathExpressions": [".webhooks[].clientConfig.caBundle"]});
        let with = |values, respects: bool| {
            let options = [
                option,
                if respects {
                    "RespectIgnoreDifferences=true"
                } else {
                    ""
                },
            ];
            application(
                &release,
                values,
                json!({"ignoreDifferences": [entry], "syncPolicy": {"syncOptions": options}}),
            )
        };
        let rows = [
            ("a new image", with(json!({"tag": 2}), true), "safe"),
            (
                "an entry that a sync does not respect",
                with(json!({}), false),
                "breaks failing-calls",
            ),
            (
                "a new selector",
                with(json!({"app": "other"}), true),
                "refused immutable-field",
            ),
        ];
        assert_rows(rows.map(|(name, it, expected)| (name, planned(&release, &it), expected)));

        release
            .helm
            .write("app.yaml", with(json!({"tag": 2}), true).to_string());
        let text = caulk(&release, &["plan", "app.yaml"]).succeeds().stdout;
        assert_contains(&text, "Argo CD     safe");
        assert_contains(&text, "1 to change\n  change  Deployment/web");
    }
}

#[test]
#[ignore = "needs Helm, kubectl and an API server; run scripts/test"]
fn what_argo_cd_prunes_is_a_loss_even_if_helm_would_keep_it() {
    let kept = CLAIM.replace(
        "name: data",
        "name: data, annotations: {helm.sh/resource-policy: keep}",
    );
    let release = applied(
        &(deployment("") + &kept),
        &["--field-manager=argocd-controller"],
    );
    let (api, namespace) = (&release.api, &release.helm.namespace);
    let claim = api::path("PersistentVolumeClaim", namespace, "data");
    api.merge(
        "controller",
        &format!("{claim}/status"),
        &json!({"status": {"phase": "Bound"}}),
    );
    release.change_to(&deployment(""));
    let mut pruning = application(
        &release,
        json!({}),
        json!({"syncPolicy": {"automated": {"prune": true}}}),
    );
    assert_eq!(
        planned(&release, &application(&release, json!({}), json!({}))),
        "safe"
    );
    assert_eq!(planned(&release, &pruning), "unknown unchecked-upgrade");

    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = json!({"name": "v1alpha1", "served": true, "storage": true, "schema": schema});
    let names = json!({"kind": "Application", "plural": "applications"});
    api.create(&json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "applications.argoproj.io"},
        "spec": {"group": "argoproj.io", "scope": "Namespaced", "names": names, "versions": [version]},
    }));
    pruning["status"] = json!({"resources": [{"version": "v1", "kind": "PersistentVolumeClaim", "namespace": namespace, "name": "data"}]});
    let collection = format!("/apis/argoproj.io/v1alpha1/namespaces/{namespace}/applications");
    crate::support::wait::wait_until("the kind to be served", || {
        api.try_get("/apis/argoproj.io/v1alpha1").is_ok() && api.post(&collection, &pruning).is_ok()
    });
    assert_eq!(planned(&release, &pruning), "breaks deleted-in-use");
}

#[test]
#[ignore = "needs Helm, kubectl and an API server; run scripts/test"]
fn live_lint_knows_who_applies_a_release_without_a_record() {
    for flags in [
        &["--field-manager=argocd-controller"][..],
        &["--server-side"],
        &[],
    ] {
        let release = applied(&template(""), flags);
        write_bundle(&release);
        let lint = |set| {
            caulk(
                &release,
                &[
                    "lint",
                    "chart",
                    "--live",
                    "--release=r",
                    "-n",
                    &release.helm.namespace,
                    set,
                ],
            )
        };
        lint("--set=tag=2").succeeds();
        let selector = lint("--set=app=other").stdout;
        assert_contains(&selector, "immutable-field");
        assert!(!selector.contains("apply-conflict"), "{selector}");
    }
}

/// A release as Flux leaves it: Helm's record, and its own name as the manager of each object.
fn by_flux(template: &str) -> Release {
    let release = Release::installed(Mode::Helm4, template);
    let namespace = &release.helm.namespace;
    for (kind, name) in [
        ("Deployment", "web"),
        ("ValidatingWebhookConfiguration", namespace),
    ] {
        let path = api::path(kind, namespace, name);
        release.api.set(
            "test",
            &path,
            "/metadata/managedFields/0/manager",
            "helm-controller",
        );
    }
    release
}

#[test]
#[ignore = "needs Helm, kubectl and an API server; run scripts/test"]
fn flux_forces_conflicts_and_applies_its_patches() {
    let release = by_flux(&template("caBundle: Cg=="));
    write_bundle(&release);
    let namespace = &release.helm.namespace;
    let audit = caulk(&release, &["audit", "-n", namespace]).stdout;
    assert!(
        audit.contains("breaks") && audit.contains("caulk guard") && !audit.contains("refused"),
        "{audit}"
    );

    let values = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "values", "namespace": namespace}, "data": {"app": "other"}});
    release.api.create(&values);
    let removal = json!([{"op": "remove", "path": BUNDLE}]).to_string();
    let patches = json!([{"kustomize": {"patches": [{"target": {"kind": "Validating.*"}, "patch": removal}]}}]);
    let with = |renderers: &Value, key: Option<&str>| {
        let from = key.map(|key| json!({"kind": "ConfigMap", "name": "values", "valuesKey": key, "targetPath": "app"}));
        let chart = json!({"spec": {"chart": "./chart", "sourceRef": {"kind": "GitRepository"}}});
        let spec = json!({"chart": chart, "values": {"tag": 2}, "valuesFrom": Vec::from_iter(from), "postRenderers": renderers});
        json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "r", "namespace": namespace}, "spec": spec})
    };
    let mut elsewhere = with(&patches, None);
    elsewhere["spec"]["targetNamespace"] = namespace.as_str().into();
    elsewhere["spec"]["releaseName"] = "r".into();
    elsewhere["metadata"]["namespace"] = "default".into();
    let rows = [
        (
            "the placeholder",
            with(&Value::Null, None),
            "breaks failing-calls",
        ),
        ("a patch that removes it", with(&patches, None), "safe"),
        (
            "a value from the cluster",
            with(&patches, Some("app")),
            "refused immutable-field",
        ),
        (
            "a value from nowhere",
            with(&patches, Some("absent")),
            "unknown unchecked-upgrade",
        ),
        ("records in another namespace", elsewhere, "safe"),
    ];
    assert_rows(rows.map(|(name, it, expected)| (name, planned(&release, &it), expected)));
}
