//! Corners of Helm's behaviour that caulk's model must share.

use std::fs;

use serde_json::json;

use crate::plan::release::{GENCA, Release, crd, deployment, webhook};
use crate::support::certificates::Authority;
use crate::support::command::run;
use crate::support::helm::Mode;

const BUNDLE: &str = "/webhooks/0/clientConfig/caBundle";

matrix!(an_empty_dry_run_is_a_real_run: helm3);
fn an_empty_dry_run_is_a_real_run(mode: Mode) {
    let release = Release::installed(mode, GENCA);
    let pair = || release.api.get(&release.path("Secret", "tls"))["data"].take();
    let before = pair();
    release
        .upgrade()
        .flags(&["--dry-run="])
        .wrapped()
        .succeeds();
    release
        .api
        .get(&release.path("Secret", "sh.helm.release.v1.r.v2"));
    assert!(pair() == before, "the pair was replaced");
}

matrix!(an_adopted_custom_kind_is_left_as_it_is: helm3);
fn an_adopted_custom_kind_is_left_as_it_is(mode: Mode) {
    let (backend, _) = GENCA.rsplit_once("---").unwrap();
    let api_service = "---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.{{ .Release.Namespace }}.example.com
  annotations: {helm.sh/resource-policy: keep}
spec:
  group: {{ .Release.Namespace }}.example.com
  version: v1
  groupPriorityMinimum: 1
  versionPriority: 1
  service: {name: web, namespace: {{ .Release.Namespace }} }
  caBundle: {{ $ca.Cert | b64enc }}
";
    let release = Release::installed(mode, &(backend.to_owned() + api_service));
    let path = release.path(
        "APIService",
        &format!("v1.{}.example.com", release.helm.namespace),
    );
    let bundle = || release.api.get(&path)["spec"]["caBundle"].take();
    let before = bundle();
    run(release.helm.command("uninstall").arg("r")).succeeds();

    let [adopting, taking] =
        [&["--install"][..], &["--install", "--take-ownership"]].map(|it| release.plan(it));
    release.deploy("install").wrapped().succeeds();
    let after = bundle();
    release.api.delete(&path).unwrap();

    assert_eq!(after, before);
    assert_eq!(adopting["outcome"]["withCaulk"], "breaks", "{adopting:#}");
    assert_eq!(taking["outcome"]["withCaulk"], "safe", "{taking:#}");
}

matrix!(without_a_deployed_revision_the_latest_is_the_base: helm3);
fn without_a_deployed_revision_the_latest_is_the_base(mode: Mode) {
    let (ours, theirs) = (
        Authority::new("ours").bundle(),
        Authority::new("theirs").bundle(),
    );
    let release = Release::installed(mode, &webhook(&format!("caBundle: {ours}")));
    let invalid =
        "\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: x}\ndata: {not a key: ''}\n";
    release.change_to(&(webhook("") + invalid));
    release.upgrade().fails_with("UPGRADE FAILED");
    let path = release.inject("cert-manager-cainjector", &theirs);
    release.change_to(&webhook(""));
    release.upgrade().through_caulk().succeeds();
    release.upgrade().through_caulk().succeeds();
    release
        .api
        .delete(&release.path("Secret", "sh.helm.release.v1.r.v4"))
        .unwrap();

    release.upgrade().through_caulk().succeeds();

    assert_eq!(release.api.get(&path).pointer(BUNDLE), Some(&json!(theirs)));
}

matrix!(a_crd_that_is_a_hook_is_applied_and_not_recreated: helm4);
fn a_crd_that_is_a_hook_is_applied_and_not_recreated(mode: Mode) {
    let template = |name| {
        let bundle = Authority::new(name).bundle();
        let hook = "metadata:\n  annotations: {helm.sh/hook: 'Pre-Install,PRE-UPGRADE'}";
        crd(&["v1"]).replace("metadata:", hook)
            + &format!(
                "  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {{name: web, namespace: none}}
        caBundle: {bundle}
"
            )
    };
    let release = Release::installed(mode, &deployment(""));
    let upgrade = || release.upgrade().flags(&["--wait=legacy"]);
    release.change_to(&template("first"));
    upgrade().succeeds();
    let name = format!("widgets.{}.example.com", release.helm.namespace);
    let (path, field) = (
        release.path("CustomResourceDefinition", &name),
        "/spec/conversion/webhook/clientConfig/caBundle",
    );
    release
        .api
        .set("operator", &path, field, Authority::new("written").bundle());
    release.change_to(&template("second"));

    let plan = release.plan(&[]);
    assert_eq!(
        plan["reasons"]["plain"][0]["rule"], "apply-conflict",
        "{plan:#}"
    );
    upgrade().flags(&["--prepare"]).wrapped().succeeds();
}

matrix!(flags_that_helm_refuses_only_after_its_dry_run: helm4);
fn flags_that_helm_refuses_only_after_its_dry_run(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    for flags in [
        &["--force-replace"][..],
        &["--force-conflicts", "--server-side=false"],
    ] {
        let plan = release.plan(flags);
        assert_eq!(plan["outcome"]["withCaulk"], "refused", "{plan:#}");
        release.upgrade().flags(flags).fails_with("UPGRADE FAILED");
    }
    let advised = ["--force-replace", "--server-side=false"];
    assert_eq!(release.plan(&advised)["outcome"]["withCaulk"], "safe");
    release.upgrade().flags(&advised).succeeds();
}

matrix!(one_plugin_may_be_in_two_folders: helm4);
fn one_plugin_may_be_in_two_folders(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    let home = release.helm.home();
    for (folder, name) in [
        ("system/diff", "diff"),
        ("user/helm-diff", "diff"),
        ("user/diff", "other"),
    ] {
        fs::create_dir_all(home.join(folder)).unwrap();
        let plugin = format!("name: {name}\nversion: 1.0.0\ncommand: 'true'\n");
        release.helm.write(&format!("{folder}/plugin.yaml"), plugin);
    }
    let folders = std::env::join_paths([home.join("system"), home.join("user")]).unwrap();
    let mut command = release.helm.wrapped(&release.helm.command("template"));
    let outcome = run(command.arg("./chart").env("HELM_PLUGINS", folders)).succeeds();
    assert!(outcome.stdout.contains("kind: Deployment"));
}

matrix!(a_chart_that_does_not_render_is_refused: helm3, helm4);
fn a_chart_that_does_not_render_is_refused(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    for broken in [
        "a: {{ .Values.no.such }}",
        "a: {{ if }}",
        "a: [",
        "a: {{ include \"none\" . }}",
    ] {
        release.change_to(broken);
        release.foresees("refused", "Helm failed");
    }
    release.change_to(&deployment(""));
    release.helm.write(
        "chart/values.schema.json",
        json!({"required": ["size"]}).to_string(),
    );
    release.foresees("refused", "schema");
    fs::remove_dir_all(release.helm.home().join("chart")).unwrap();
    assert_eq!(run(&mut release.plan_command()).code, Some(2));
}

matrix!(a_kept_field_in_a_list_that_is_not_keyed_by_name: helm3, helm4);
fn a_kept_field_in_a_list_that_is_not_keyed_by_name(mode: Mode) {
    let service = |more| {
        format!(
            "apiVersion: v1\nkind: Service\nmetadata: {{name: web}}\nspec:\n  ports:\n    - port: 80\n      {more}\n"
        )
    };
    let release = Release::installed(mode, &service("appProtocol: http"));
    release.change_to(&service(""));
    release.helm.write(
        "caulk.yaml",
        "keep: [{object: Service/web, field: 'spec.ports[0].appProtocol'}]",
    );
    let config = format!(
        "--config={}",
        release.helm.home().join("caulk.yaml").display()
    );
    release.upgrade().through_caulk_with(&[&config]).succeeds();
    let live = release.api.get(&release.path("Service", "web"));
    assert_eq!(live["spec"]["ports"][0]["appProtocol"], "http");
}
