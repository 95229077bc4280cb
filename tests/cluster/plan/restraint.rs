//! Plan and audit store nothing, print nothing private, and say what they could not see.

use serde_json::{Value, json};

use crate::plan::release::{GENCA, Release, deployment, json_of, secret};
use crate::support::cluster::{Cluster, Options, unique_name};
use crate::support::command::run;
use crate::support::helm::Mode;
use crate::support::tools;
use crate::support::wait::wait_until;

/// A new user, to be impersonated, with these rights everywhere.
fn user_who_may(release: &Release, verbs: &[&str], resources: &[&str]) -> String {
    let (api, name) = (&release.api, unique_name("user"));
    let rules = json!([{"apiGroups": ["*"], "resources": resources, "verbs": verbs}]);
    api.create(&json!({"kind": "ClusterRole", "metadata": {"name": name}, "rules": rules}));
    api.create(&json!({
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "User", "name": name}],
    }));
    let attributes = json!({"resource": resources[0], "verb": verbs[0]});
    let review = json!({"spec": {"user": name, "resourceAttributes": attributes}});
    wait_until("the role to take effect", || {
        let reply = api.post(
            "/apis/authorization.k8s.io/v1/subjectaccessreviews",
            &review,
        );
        reply.unwrap()["status"]["allowed"] == true
    });
    name
}

#[test]
#[ignore = "needs Helm and an API server; run scripts/test"]
fn the_audit_log_shows_no_write_but_dry_runs() {
    let cluster = Cluster::start(&Options {
        audit: true,
        ..Options::default()
    });
    for mode in [Mode::Helm3, Mode::Helm3Force, Mode::Helm4] {
        let release =
            Release::installed_on(&cluster, mode, &(GENCA.to_owned() + &secret("old", "")));
        let before = cluster.audit_events().len();
        plan_and_audit(&release);
        let mut writes = cluster.audit_events().split_off(before);
        writes.retain(|event| !matches!(event["verb"].as_str(), Some("get" | "list")));
        assert!(writes.len() >= 7, "each object is tried");
        for write in writes {
            let uri = write["requestURI"].as_str().unwrap();
            assert!(uri.contains("dryRun=All"), "{} {uri}", write["verb"]);
        }
    }
}

/// An upgrade that creates, updates, deletes and has a hook; an audit; and an install.
fn plan_and_audit(release: &Release) {
    let hook = secret("hook\n  annotations: {helm.sh/hook: pre-upgrade}", "");
    release.change_to(&(GENCA.to_owned() + &secret("new", "") + &hook));
    release.plan(&["--dry-run=none"]);
    release.audit();
    // A flag that lacks its value must not swallow the one that makes the run dry.
    run(release.plan_command().arg("--description")).fails_with("--description");

    release.change_to(&deployment(""));
    let mut install = release.helm.beside(&tools::caulk());
    install
        .env("HELM_BIN", release.helm.command("upgrade").get_program())
        .args(["plan", "new", "./chart", "--install", "--create-namespace"])
        .args(["--namespace=absent", "--disable-openapi-validation"]);
    run(&mut install).succeeds();
}

matrix!(without_write_rights_the_model_answers: helm3, helm4);
fn without_write_rights_the_model_answers(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    let reader = user_who_may(&release, &["get", "list"], &["*"]);
    release.change_to(&deployment("").replace("app:1", "app:2"));
    let plan = release.plan(&["--kube-as-user", &reader]);
    let expected = json!({
        "plain": "safe", "withCaulk": "safe", "rollback": "unknown", "restarts": ["Deployment/web"],
        "stops": false
    });
    assert_eq!(plan["outcome"], expected, "{plan:#}");
    assert_eq!(plan["judgedByServer"], false);
    assert!(plan["notices"].to_string().contains("may not write"));

    release.change_to(&deployment("").replace("app: web", "app: other"));
    let plan = release.plan(&["--kube-as-user", &reader]);
    assert_eq!(plan["outcome"]["plain"], "refused");
}

matrix!(what_is_out_of_sight_is_unknown: helm3, helm4);
fn what_is_out_of_sight_is_unknown(mode: Mode) {
    let mut release = Release::installed(mode, &deployment(""));
    for resource in ["secrets", "deployments"] {
        let user = user_who_may(&release, &["get", "list"], &[resource]);
        let plan = release.plan(&["--kube-as-user", &user]);
        assert_eq!(plan["outcome"]["withCaulk"], "unknown", "{plan:#}");
    }
    let user = user_who_may(&release, &["get", "list"], &["secrets"]);
    release.helm.environment.push(("HELM_KUBEASUSER", user));
    let mut audit = release.helm.beside(&tools::caulk());
    audit.args(["audit", "--format=json", "-n", &release.helm.namespace]);
    let report: Value = json_of(&run(&mut audit));
    assert_eq!(report["releases"][0]["plainUpgrade"], "unknown");
    assert!(report["notices"].to_string().contains("Deployment/web"));
}

matrix!(a_refusal_quotes_nothing_private: helm3, helm4);
fn a_refusal_quotes_nothing_private(mode: Mode) {
    let template = "apiVersion: v1
kind: Pod
metadata: {name: bare}
spec:
  containers: [{name: main, image: app, env: [{name: P, value: hunter-one}]}]
---
apiVersion: v1
kind: Secret
metadata: {name: frozen}
immutable: true
stringData: {pass: hunter-one}
";
    let release = Release::installed(mode, "");
    let metadata = json!({"name": "default", "namespace": release.helm.namespace});
    release
        .api
        .create(&json!({"kind": "ServiceAccount", "metadata": metadata}));
    release.change_to(template);
    release.upgrade().succeeds();
    release.change_to(&template.replace("hunter-one", "hunter-two"));
    for format in ["human", "json", "sarif"] {
        let mut plan = release.plan_command();
        plan.env("CAULK_LOG", "debug");
        let outcome = run(plan.args(["--debug", "--format", format]));
        let printed = outcome.stdout + &outcome.stderr;
        assert!(printed.contains("refused"), "{printed}");
        assert!(
            !printed.contains("hunter") && !printed.contains("aHVudGVy"),
            "{printed}"
        );
    }
}
