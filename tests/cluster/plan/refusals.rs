//! Upgrades that Helm fails, and the way out of each.

use serde_json::json;

use crate::plan::release::{Release, crd, deployment, secret};
use crate::support::command::run;
use crate::support::helm::Mode;
use crate::support::tools;
use crate::support::wait::wait_until;

matrix!(a_changed_selector: helm3, helm3_force, helm3_then_4, helm4);
fn a_changed_selector(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    release.change_to(&deployment("").replace("app: web", "app: other"));
    let plan = release.foresees("refused", "spec.selector");
    release.follow_next(&plan, "--recreate");
    release.foresees("safe", "");
}

matrix!(a_field_that_only_the_server_knows_to_be_immutable: helm3, helm4);
fn a_field_that_only_the_server_knows_to_be_immutable(mode: Mode) {
    let job = "apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec:
  completions: 1
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}
";
    let release = Release::installed(mode, job);
    release.change_to(&job.replace("completions: 1", "completions: 2"));
    let plan = release.foresees("refused", "spec.completions");
    release.follow_next(&plan, "--recreate");
    release.foresees("safe", "");
}

matrix!(a_hand_edit: helm3, helm3_then_4, helm4, helm4_force_conflicts);
fn a_hand_edit(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    let (web, image) = (
        release.path("Deployment", "web"),
        "/spec/template/spec/containers/0/image",
    );
    release.api.set("kubectl-set", &web, image, "app:hotfix");
    if mode == Mode::Helm4 {
        release.foresees("refused", "kubectl-set");
        let forced = release.plan(&["--force-conflicts"]);
        assert_eq!(forced["outcome"]["plain"], "safe");
        release.upgrade().flags(&["--force-conflicts"]).succeeds();
    } else {
        let plan = release.foresees("safe", "");
        assert_eq!(plan["outcome"]["restarts"], json!(["Deployment/web"]));
    }
}

matrix!(the_move_to_server_side_apply_is_no_conflict: helm3_then_4);
fn the_move_to_server_side_apply_is_no_conflict(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    release.change_to(&deployment("").replace("app:1", "app:2"));
    let plan = release.plan(&["--server-side=true"]);
    assert_eq!(plan["outcome"]["plain"], "safe", "{plan:#}");
    release.upgrade().flags(&["--server-side=true"]).succeeds();
}

matrix!(a_live_value_beside_value_from: helm3, helm4);
fn a_live_value_beside_value_from(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    let (web, env) = (
        release.path("Deployment", "web"),
        "/spec/template/spec/containers/0/env",
    );
    let by_hand = json!([{"name": "TOKEN", "value": "by-hand"}]);
    release.api.set("kubectl-set", &web, env, by_hand);
    release.change_to(&deployment(
        "env: [{name: TOKEN, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]",
    ));
    let plan = release.foresees("refused", "TOKEN");
    assert!(!plan.to_string().contains("by-hand"));
    release.follow_advice(&plan);
    release.foresees("safe", "");
}

matrix!(a_dropped_stored_version: helm3, helm4);
fn a_dropped_stored_version(mode: Mode) {
    let release = Release::installed(mode, &crd(&["v1beta1"]));
    release.change_to(&crd(&["v1"]));
    release.foresees("refused", "v1beta1");
    release.change_to(&crd(&["v1", "v1beta1"]));
    let plan = release.foresees("safe", "");
    assert_eq!(plan["outcome"]["rollback"], "refused");
    let rollback = run(release.helm.command("rollback").args(["r", "1"]));
    rollback.fails_with("storedVersions");
}

matrix!(an_invalid_object: helm3, helm4);
fn an_invalid_object(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    release.change_to(&deployment("ports: [{containerPort: 70000}]"));
    release.foresees("refused", "containerPort");
}

matrix!(an_object_of_someone_elses: helm3, helm4);
fn an_object_of_someone_elses(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    let metadata = json!({"name": "theirs", "namespace": release.helm.namespace});
    release
        .api
        .create(&json!({"kind": "Secret", "metadata": metadata}));
    release.change_to(&(deployment("") + &secret("theirs", "a: YQ==")));
    release.foresees("refused", "--take-ownership");
    let adopting = release.plan(&["--take-ownership"]);
    assert_eq!(adopting["outcome"]["plain"], "safe", "{adopting:#}");
    release.upgrade().flags(&["--take-ownership"]).succeeds();
}

matrix!(a_record_that_is_too_large: helm3, helm4);
fn a_record_that_is_too_large(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    let noise: Vec<_> = (0..900 << 10).map(|_| fastrand::u8(..)).collect();
    release.helm.write("chart/noise.bin", noise);
    release.foresees("refused", ".helmignore");
    release.helm.write("chart/.helmignore", "noise.bin");
    release.foresees("safe", "");
}

matrix!(a_custom_resource_is_judged_only_under_the_schema_that_it_will_meet: helm3, helm4);
fn a_custom_resource_is_judged_only_under_the_schema_that_it_will_meet(mode: Mode) {
    let sized = |kind| {
        let schema = format!("type: object, properties: {{size: {{type: {kind}}}}}");
        crd(&["v1"]).replace("type: object", &schema)
    };
    let widget = "---
apiVersion: {{ .Release.Namespace }}.example.com/v1
kind: Widget
metadata: {name: w}
size: large
";
    let release = Release::installed(mode, &sized("integer"));
    let group = format!("{}.example.com", release.helm.namespace);
    wait_until("the CRD", || {
        let groups = release.api.get("/apis").to_string();
        groups.contains(&group) && release.api.try_get(&format!("/apis/{group}/v1")).is_ok()
    });
    release.change_to(&(sized("string") + widget));
    assert_eq!(release.plan(&[])["outcome"]["plain"], "unknown");
    release.change_to(&(sized("integer") + widget));
    release.foresees("refused", "size");
}

matrix!(a_defaulted_strategy_needs_the_wrapper: helm4);
fn a_defaulted_strategy_needs_the_wrapper(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    release.change_to(&deployment("").replace("replicas: 1", "strategy: {type: Recreate}"));
    let plan = release.foresees("refused", "rollingUpdate");
    assert_eq!(plan["outcome"]["withCaulk"], "safe", "{plan:#}");
    let unprepared = release.plan(&["--no-prepare"]);
    assert_eq!(
        unprepared["outcome"]["withCaulk"], "refused",
        "{unprepared:#}"
    );
    let prepared = release.plan(&["--prepare", "--verify"]);
    assert_eq!(prepared["outcome"]["withCaulk"], "safe", "{prepared:#}");

    let mut upgrade = release.helm.beside(&tools::caulk());
    upgrade
        .env("HELM_BIN", tools::helm4())
        .args(["upgrade", "r", "./chart", "--prepare", "-n"])
        .arg(&release.helm.namespace);
    run(&mut upgrade).succeeds();
}

matrix!(recreate_brings_the_object_back_when_helm_fails_first: helm3, helm4);
fn recreate_brings_the_object_back_when_helm_fails_first(mode: Mode) {
    let kept = r#"{{ dig "data" "key" (b64enc (randAlpha 9)) (lookup "v1" "Secret" .Release.Namespace "s") }}"#;
    let template = secret("s", &format!("key: {kept}"));
    let release = Release::installed(mode, &template);
    let live = || release.api.get(&release.path("Secret", "s"));
    let before = live();
    let retyped = format!("{template}type: example.com/other\n");
    let hook = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c, annotations: {helm.sh/hook: pre-upgrade}}\ndata: {not a key: ''}";
    release.change_to(&format!("{retyped}{hook}"));
    let upgrade = release.upgrade().wrapped();
    upgrade
        .flags(&["--recreate", "--accept=refused-upgrade"])
        .fails_with("pre-upgrade hooks failed");
    assert_eq!(
        [&live()["type"], &live()["data"]],
        [&before["type"], &before["data"]]
    );

    release.change_to(&retyped);
    release
        .upgrade()
        .wrapped()
        .fails_with("To go ahead, add --recreate");
    release
        .upgrade()
        .wrapped()
        .flags(&["--recreate"])
        .succeeds();
    assert_eq!(
        [&live()["type"], &live()["data"]],
        [&json!("example.com/other"), &before["data"]]
    );
}

matrix!(recreate_leaves_no_stateful_set_on_other_claims: helm3);
fn recreate_leaves_no_stateful_set_on_other_claims(mode: Mode) {
    let claims = "  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";
    let template = deployment("").replace("Deployment", "StatefulSet") + claims;
    let release = Release::installed(mode, &template);
    release.change_to(&template.replace("name: data", "name: other"));
    assert_eq!(release.plan(&[])["next"], json!(null));
    release
        .upgrade()
        .wrapped()
        .flags(&["--recreate"])
        .fails_with("move the data");

    release.change_to(&template.replace("1Gi", "2Gi"));
    release.follow_next(&release.plan(&[]), "--recreate");
}

matrix!(a_refusal_that_an_earlier_object_may_end_is_no_stop: helm3);
fn a_refusal_that_an_earlier_object_may_end_is_no_stop(mode: Mode) {
    let limit = |most| {
        format!(
            "---\napiVersion: v1\nkind: LimitRange\nmetadata: {{name: l}}\nspec: {{limits: [{{type: PersistentVolumeClaim, max: {{storage: {most}}}}}]}}\n"
        )
    };
    let claim = "---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: c}\nspec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}\n";
    let release = Release::installed(mode, &limit("1Gi"));
    release.change_to(&(limit("1Gi") + claim));
    wait_until("the limit to take effect", || {
        release.plan(&[])["outcome"]["plain"] == "refused"
    });
    release.change_to(&(limit("9Gi") + claim));
    let outcome = &release.plan(&[])["outcome"];
    assert_eq!(
        [&outcome["withCaulk"], &outcome["stops"]],
        [&json!("unknown"), &json!(false)]
    );
}
