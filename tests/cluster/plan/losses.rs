//! Upgrades that Helm calls a success, while something stops working or is lost.

use serde_json::json;

use crate::plan::release::{GENCA, Release, crd, deployment, secret};
use crate::support::helm::Mode;
use crate::support::wait::wait_until;

const READS_PASSWORD: &str = "env: [{name: P, valueFrom: {secretKeyRef: {name: db, key: pass}}}]";

matrix!(a_regenerated_ca: helm3, helm4);
fn a_regenerated_ca(mode: Mode) {
    let release = Release::installed(mode, GENCA);
    let expected = json!({"plain": "breaks", "withCaulk": "safe", "rollback": "safe", "restarts": [], "stops": false});
    assert_eq!(release.plan(&[])["outcome"], expected);
    let rotating = release.plan(&["--post-renderer-args=--rotate"]);
    let expected = json!({
        "plain": "breaks", "withCaulk": "safe", "rollback": "breaks", "restarts": ["Deployment/web"],
        "stops": false
    });
    assert_eq!(rotating["outcome"], expected, "{rotating:#}");
}

matrix!(a_secret_that_is_still_read: helm3, helm4);
fn a_secret_that_is_still_read(mode: Mode) {
    let app = deployment(READS_PASSWORD);
    let release = Release::installed(mode, &(secret("db", "pass: YQ==") + &app));
    release.change_to(&app);
    let plan = release.plan(&[]);
    assert_eq!(plan["outcome"]["withCaulk"], "breaks");
    release.follow_advice(&plan);
    release.foresees("safe", "");
    release.api.get(&release.path("Secret", "db"));
}

matrix!(a_key_that_a_workload_outside_reads: helm3, helm4);
fn a_key_that_a_workload_outside_reads(mode: Mode) {
    let release = Release::installed(mode, &secret("db", "pass: YQ=="));
    let mut theirs: serde_json::Value = serde_yaml::from_str(&deployment(READS_PASSWORD)).unwrap();
    theirs["metadata"]["namespace"] = release.helm.namespace.clone().into();
    release.api.create(&theirs);
    release.change_to(&secret("db", "password: YQ=="));
    release.foresees("breaks", "the key pass of Secret/db");
    assert!(release.api.get(&release.path("Secret", "db"))["data"]["pass"].is_null());
}

matrix!(a_crd_with_objects: helm3, helm4);
fn a_crd_with_objects(mode: Mode) {
    let release = Release::installed(mode, &(crd(&["v1"]) + &deployment("")));
    release.change_to(&deployment(""));
    assert_eq!(release.plan(&[])["outcome"]["plain"], "safe");
    let namespace = &release.helm.namespace;
    let version = format!("{namespace}.example.com/v1");
    let widgets = format!("/apis/{version}/namespaces/{namespace}/widgets");
    let widget = json!({"apiVersion": version, "kind": "Widget", "metadata": {"name": "first"}});
    wait_until("the CRD", || release.api.post(&widgets, &widget).is_ok());
    release.foresees("breaks", "such as first");
    let first = format!("{widgets}/first");
    wait_until("its loss", || release.api.try_get(&first).is_err());
}

matrix!(a_regenerated_password: helm3, helm4);
fn a_regenerated_password(mode: Mode) {
    let release = Release::installed(mode, &secret("db", "pass: {{ randAlpha 9 | b64enc }}"));
    release
        .helm
        .write("keep.yaml", "keep: [{object: Secret/db, field: data.pass}]");
    let outcome = release.plan(&["--config", "keep.yaml"])["outcome"].take();
    assert_eq!(
        [&outcome["plain"], &outcome["withCaulk"]],
        ["breaks", "safe"]
    );
    release.change_to(&secret("db", "pass: bmV3"));
    release.foresees("safe", "");
}

matrix!(replicas_that_a_controller_chose: helm3, helm4, helm4_force_conflicts);
fn replicas_that_a_controller_chose(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    let web = release.path("Deployment", "web");
    release.api.set("autoscaler", &web, "/spec/replicas", 6);
    if mode == Mode::Helm4 {
        release.foresees("refused", "autoscaler");
    } else {
        release.foresees("breaks", "6 replicas");
        assert_eq!(release.api.get(&web)["spec"]["replicas"], 1);
    }
}

matrix!(a_newline_that_helm_4_drops_is_reported: helm4);
fn a_newline_that_helm_4_drops_is_reported(mode: Mode) {
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  a: |\n    text";
    let release = Release::installed(mode, template);
    let bare = ["--post-renderer=caulk-render"];
    assert!(
        release.plan(&bare)["notices"]
            .to_string()
            .contains("newline")
    );
    assert_eq!(release.plan(&[])["notices"], json!([]));
    release.change_to(&format!("{template}\n"));
    assert_eq!(release.plan(&bare)["notices"], json!([]));
}

matrix!(a_setting_that_a_controller_wrote: helm3, helm3_force);
fn a_setting_that_a_controller_wrote(mode: Mode) {
    let release = Release::installed(mode, &secret("state", "token: YQ=="));
    let state = release.path("Secret", "state");
    release.api.set("operator", &state, "/data/token", "Yg==");
    let keep = "keep: [{object: Secret/state, field: data.token}]";
    release.helm.write("keep.yaml", keep);
    let kept = release.plan(&["--config=keep.yaml"]);
    assert_eq!(kept["outcome"]["withCaulk"], "safe", "{kept:#}");
    release.foresees("breaks", "operator");
    assert_eq!(release.api.get(&state)["data"]["token"], "YQ==");
}

matrix!(a_generated_pair_is_kept_although_no_webhook_uses_it: helm3, helm4);
fn a_generated_pair_is_kept_although_no_webhook_uses_it(mode: Mode) {
    let template = GENCA
        .split("---")
        .next()
        .unwrap()
        .replace(".svc", ".example.com");
    let release = Release::installed(mode, &template);
    let pair = || release.api.get(&release.path("Secret", "tls"))["data"].take();
    let before = pair();
    release.upgrade().wrapped().succeeds();
    assert_eq!(pair(), before);
}
