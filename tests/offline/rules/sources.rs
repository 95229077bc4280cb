//! Where caulk says that each bundle comes from.

use serde_json::{Value, json};

use crate::fixtures::objects::{
    self, BUNDLE, INJECT_FROM, Objects, WEBHOOK, account, injected, new_pair, patched_by_job,
    self_patching, serving, unrelated_bundle, without_source, workload,
};
use crate::fixtures::project::{Project, verdicts};
use crate::fixtures::report::{NOTHING, text};
use crate::fixtures::table::assert_rows;
use crate::support::certificates::base64;

#[track_caller]
fn assert_sources<const N: usize>(rows: [(&str, Objects, &str); N]) {
    let project = Project::new();
    assert_rows(rows.map(|(name, objects, expected)| {
        let report = project.lint_piped(objects.yaml(), &[]);
        let sources: Vec<_> = report
            .trust_points()
            .iter()
            .map(|point| text(&point["source"]))
            .collect();
        (name, sources.join(", "), expected)
    }));
}

#[test]
fn each_kind_of_evidence_gives_its_source() {
    let annotated = |key, value| without_source().annotate(WEBHOOK, key, value);
    let from_csi = objects::with_outside_secret().set_pod(
        "volumes/0",
        json!({"name": "certs", "csi": {"driver": "csi.cert-manager.io"}}),
    );
    assert_sources([
        ("a verified Secret", serving(&new_pair()), "secret"),
        ("a Certificate", injected(), "cert-manager"),
        (
            "an injected Secret",
            annotated("cert-manager.io/inject-ca-from-secret", "apps/ca"),
            "cert-manager",
        ),
        (
            "OpenShift's annotation",
            annotated("service.beta.openshift.io/inject-cabundle", "true"),
            "openshift",
        ),
        ("no verification", objects::insecure(), "insecure"),
        (
            "an outside Secret",
            objects::with_outside_secret(),
            "external",
        ),
        ("a CSI volume", from_csi, "external"),
        (
            "a URL with a bundle",
            objects::at_url().set(BUNDLE, unrelated_bundle()),
            "external",
        ),
        ("a Job with rights", patched_by_job(), "job"),
        ("a Deployment with rights", self_patching(), "controller"),
        (
            "a Secret that fails",
            serving(&new_pair()).set(BUNDLE, unrelated_bundle()),
            "secret",
        ),
        ("a URL alone", objects::at_url(), "system-roots"),
        ("no evidence", without_source(), "none"),
    ]);
}

#[test]
fn stronger_evidence_wins() {
    let pair = new_pair();
    let other_job = workload("Job", "migrate", "hook");
    assert_sources([
        (
            "a Secret over an injector",
            serving(&pair).annotate(WEBHOOK, INJECT_FROM, "apps/hook-cert"),
            "secret",
        ),
        (
            "a Secret over rights",
            serving(&pair).granting("hook"),
            "secret",
        ),
        (
            "an injector over rights",
            injected().granting("hook"),
            "cert-manager",
        ),
        (
            "an outside Secret over rights",
            objects::with_outside_secret().granting("hook"),
            "external",
        ),
        (
            "rights over a failed Secret",
            serving(&pair).granting("hook").set(BUNDLE, "Cg=="),
            "controller",
        ),
        (
            "a naming Job over a Deployment",
            self_patching().with(objects::patch_job("hook")),
            "job",
        ),
        (
            "a Deployment over any other Job",
            self_patching().with(other_job),
            "controller",
        ),
    ]);
}

#[test]
fn a_secret_is_recognised_however_it_is_written() {
    let pair = new_pair();
    let renamed =
        json!({"server.pem": base64(&pair.certificate), "server-key.pem": base64(&pair.key)});
    let as_text = json!({"tls.crt": pair.certificate, "tls.key": pair.key});
    assert_sources([
        (
            "other key names",
            serving(&pair).set("Secret/data", renamed),
            "secret",
        ),
        (
            "stringData",
            serving(&pair)
                .unset("Secret/data")
                .set("Secret/stringData", as_text),
            "secret",
        ),
        (
            "a leaf as the bundle",
            serving(&pair).set(BUNDLE, base64(&pair.certificate)),
            "secret",
        ),
        (
            "no namespace",
            serving(&pair).unset("Secret/metadata/namespace"),
            "secret",
        ),
        (
            "a hook",
            serving(&pair).annotate("Secret", "helm.sh/hook", "pre-install"),
            "secret",
        ),
        (
            "a switched-off injector",
            serving(&pair).annotate(WEBHOOK, INJECT_FROM, "none"),
            "secret",
        ),
    ]);
}

#[test]
fn a_rule_must_allow_writing_this_object() {
    let rule = |field: &str, value: Value| {
        self_patching().set(&format!("ClusterRole/rules/0/{field}"), value)
    };
    assert_sources([
        (
            "update alone",
            rule("verbs", json!(["update"])),
            "controller",
        ),
        ("patch alone", rule("verbs", json!(["patch"])), "controller"),
        ("every verb", rule("verbs", json!(["*"])), "controller"),
        (
            "reading and creating",
            rule("verbs", json!(["get", "watch", "create"])),
            "none",
        ),
        (
            "this name",
            rule("resourceNames", json!(["other", "hook"])),
            "controller",
        ),
        (
            "another name",
            rule("resourceNames", json!(["other"])),
            "none",
        ),
        (
            "another resource",
            rule("resources", json!(["mutatingwebhookconfigurations"])),
            "none",
        ),
        (
            "another group",
            rule("apiGroups", json!(["example.com"])),
            "none",
        ),
    ]);
}

#[test]
fn a_grant_must_reach_a_workload() {
    let binding = |field: &str, value: &str| {
        self_patching().set(&format!("ClusterRoleBinding/{field}"), value)
    };
    let by_operator = without_source().with(account("operator")).with(workload(
        "DaemonSet",
        "operator",
        "operator",
    ));
    assert_sources([
        (
            "an account that nothing uses",
            binding("subjects/0/name", "idle"),
            "none",
        ),
        (
            "an account in another namespace",
            binding("subjects/0/namespace", "other"),
            "none",
        ),
        (
            "a binding within a namespace",
            binding("kind", "RoleBinding"),
            "none",
        ),
        (
            "the default account",
            without_source()
                .unset_pod("serviceAccountName")
                .granting("default"),
            "controller",
        ),
        (
            "the deprecated field",
            self_patching()
                .unset_pod("serviceAccountName")
                .set_pod("serviceAccount", "hook"),
            "controller",
        ),
        (
            "a workload that is not the backend",
            by_operator.granting("operator"),
            "controller",
        ),
    ]);
}

#[test]
fn wildcard_rights_count_only_for_a_job() {
    let everything = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]});
    let as_admin = |objects: Objects| {
        objects
            .without("ClusterRole")
            .set("ClusterRoleBinding/roleRef/name", "cluster-admin")
    };
    assert_sources([
        (
            "a Deployment with a wildcard",
            self_patching().set("ClusterRole/rules/0", everything),
            "none",
        ),
        (
            "a Deployment as cluster-admin",
            as_admin(self_patching()),
            "none",
        ),
        ("a Job as cluster-admin", as_admin(patched_by_job()), "job"),
    ]);
}

#[test]
fn an_aggregated_role_has_the_rules_of_the_roles_that_it_selects() {
    let selecting = |label: &str| {
        let selector = json!({"matchLabels": {"part-of": label}});
        let aggregation = json!({"aggregationRule": {"clusterRoleSelectors": [selector]}});
        self_patching()
            .set("ClusterRole/metadata/labels/part-of", "hook")
            .set("ClusterRoleBinding/roleRef/name", "all")
            .with(objects::object(
                "rbac.authorization.k8s.io/v1",
                "ClusterRole",
                "all",
                aggregation,
            ))
    };
    assert_sources([
        ("selected", selecting("hook"), "controller"),
        ("not selected", selecting("other"), "none"),
    ]);
}

#[test]
fn a_job_that_sets_only_the_policy_leaves_the_bundle_to_the_backend() {
    let patch = r#"{"webhooks":[{"name":"check.example.com","failurePolicy":"Fail"}]}"#;
    let objects = self_patching().with(objects::patch_job("hook")).set(
        "Job/spec/template/spec/containers/0/args",
        json!([
            "patch",
            "validatingwebhookconfiguration",
            "hook",
            "-p",
            patch
        ]),
    );
    assert_sources([("a Job with kubectl", objects, "controller")]);
}

#[test]
fn a_weak_sign_of_a_writer_is_no_error_and_removes_nothing() {
    let outside = objects::with_outside_secret();
    for objects in [
        outside
            .clone()
            .annotate(WEBHOOK, INJECT_FROM, "apps/absent"),
        outside.mounting("provisioner-password").granting("hook"),
    ] {
        let (project, input) = (Project::new(), objects.yaml());
        assert_eq!(project.render(&input, &["--fail-on=error"]), input);
        project.write("app.yaml", &input);
        project.caulk(&["lint", "app.yaml", "--fix"]).succeeds();
        assert_eq!(project.read("app.yaml"), input);
    }
}

#[test]
fn a_webhook_that_dials_the_api_server_needs_no_bundle() {
    let service = json!({"namespace": "default", "name": "kubernetes", "path": "/apis/a/v1/b"});
    let bare = without_source()
        .only(WEBHOOK)
        .set_webhook("clientConfig/service", service);
    for objects in [bare.clone(), bare.set(BUNDLE, base64("none"))] {
        assert_eq!(verdicts(&objects), NOTHING);
        assert_eq!(Project::new().render_objects(&objects, &[]), objects);
        assert_sources([("the API server", objects, "api-server")]);
    }
}

#[test]
fn a_crd_needs_a_source_only_when_it_has_versions_to_convert() {
    let crd = without_source()
        .without(WEBHOOK)
        .with(objects::conversion_crd());
    let versions = "CustomResourceDefinition/spec/versions";
    let one = crd.clone().set(versions, json!([{"name": "v1"}]));
    let two = crd.set(versions, json!([{"name": "v1"}, {"name": "v2"}]));
    assert_eq!(verdicts(&one), NOTHING);
    assert_eq!(verdicts(&two), ["error no-ca-source"]);
}

#[test]
fn trust_points_are_found_by_kind_and_path() {
    let embedded = json!({"data": {"webhook.yaml": injected().set(BUNDLE, "Cg==").yaml()}});
    let alone = |object| Objects(vec![object]);
    assert_sources([
        (
            "in a List",
            Objects::parse(&injected().json_list()),
            "cert-manager",
        ),
        (
            "in a ConfigMap",
            alone(objects::namespaced(
                "v1",
                "ConfigMap",
                "templates",
                embedded,
            )),
            "",
        ),
        (
            "in another group",
            injected().set(&format!("{WEBHOOK}/apiVersion"), "example.com/v1"),
            "",
        ),
        (
            "a local APIService",
            alone(objects::api_service()).unset("APIService/spec/service"),
            "",
        ),
    ]);
}
