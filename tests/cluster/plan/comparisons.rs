//! What is lost, what never arrives, and what stays behind.

use serde_json::json;

use crate::plan::release::{GENCA, Release, crd, deployment, objects_of, webhook};
use crate::support::certificates::Authority;
use crate::support::helm::Mode;

const SETTINGS: &str = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: added}\n";
const SERVICE: &str = "---\napiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {selector: {app: web}, ports: [{port: 443}]}\n";
const RULES: &str = "    rules: [{apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE], resources: [flowschemas]}]
    objectSelector: {matchLabels: {of: '{{ .Release.Namespace }}'}}
";

/// A backend that mounts a certificate for the Service `web`, from a Secret outside the release.
fn with_outside_certificate(mode: Mode, change: impl Fn(String) -> String) -> Release {
    let backend = deployment("") + "      volumes: [{name: tls, secret: {secretName: tls}}]\n";
    let release = Release::installed(mode, SERVICE);
    let namespace = &release.helm.namespace;
    let pair = Authority::new("ca").issue(&[&format!("web.{namespace}.svc")]);
    release.api.create(&json!({"kind": "Secret", "metadata": {"namespace": namespace, "name": "tls"}, "data": pair.secret_data()}));
    let template = format!(
        "{SERVICE}{backend}---{}{RULES}",
        webhook(&format!("caBundle: {}", pair.bundle()))
    );
    release.change_to(&template);
    release.upgrade().succeeds();
    assert_eq!(release.plan(&[])["outcome"]["plain"], "safe");
    release.change_to(&change(template));
    release
}

matrix!(a_backend_that_is_scaled_to_zero: helm3);
fn a_backend_that_is_scaled_to_zero(mode: Mode) {
    let release = with_outside_certificate(mode, |it| it.replace("replicas: 1", "replicas: 0"));
    release.foresees("breaks", "scaled to zero");
}

matrix!(a_renamed_service_that_the_certificate_does_not_name: helm3);
fn a_renamed_service_that_the_certificate_does_not_name(mode: Mode) {
    let release = with_outside_certificate(mode, |template| {
        template
            .replacen("{name: web}", "{name: core}", 1)
            .replace("        name: web\n", "        name: core\n")
    });
    release.foresees("breaks", "is not valid for core.");
}

matrix!(a_backend_that_is_down_while_helm_needs_it: helm3);
fn a_backend_that_is_down_while_helm_needs_it(mode: Mode) {
    let guarded = "---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: '{{ .Release.Namespace }}', labels: {of: '{{ .Release.Namespace }}'}}
spec: {priorityLevelConfiguration: {name: catch-all}}
";
    let release = with_outside_certificate(mode, |template| {
        template
            .replace("replicas: 1", "strategy: {type: Recreate}")
            .replace("app:1", "app:2")
            + guarded
    });
    let reasons = release.plan(&[])["reasons"]["plain"].to_string();
    assert!(reasons.contains("install-order"), "{reasons}");
}

matrix!(a_ca_that_no_webhook_uses: helm3);
fn a_ca_that_no_webhook_uses(mode: Mode) {
    let release = Release::installed(mode, GENCA.split("---").next().unwrap());
    let plan = release.foresees("breaks", "Secret/tls");
    assert_eq!(plan["reasons"]["plain"][0]["consequence"], "gap");
}

matrix!(values_that_helm_forgets: helm3);
fn values_that_helm_forgets(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    release
        .upgrade()
        .flags(&["--set=expose=true,db.password=hunter2"])
        .succeeds();
    let notices = release.plan(&["--set=tag=2"])["notices"].to_string();
    assert!(notices.contains("values db.password, expose;"), "{notices}");
    assert_eq!(release.plan(&[])["notices"], json!([]));
}

matrix!(a_rollback_of_a_new_crd_and_the_servers_warnings: helm4);
fn a_rollback_of_a_new_crd_and_the_servers_warnings(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    let endpoints = "---\napiVersion: v1\nkind: Endpoints\nmetadata: {name: e}\n";
    release.change_to(&(deployment("") + &crd(&["v1"]) + endpoints));
    let plan = release.plan(&[]);
    assert_eq!(plan["outcome"]["rollback"], "safe", "{plan:#}");
    assert!(
        plan["notices"][0]
            .to_string()
            .contains("warns of Endpoints/e"),
        "{plan:#}"
    );
}

matrix!(two_protocols_on_one_port: helm3, helm3_then_4);
fn two_protocols_on_one_port(mode: Mode) {
    let (tcp, udp) = ("{name: t, port: 53}", "{name: u, port: 53, protocol: UDP}");
    let service = |ports: &str| SERVICE.replace("{port: 443}", ports);
    let release = Release::installed(mode, &service(tcp));
    for (ports, expected) in [
        (format!("{tcp}, {udp}"), 2),
        (udp.into(), 1),
        (format!("{udp}, {tcp}"), 2),
    ] {
        release.change_to(&service(&ports));
        assert_eq!(release.plan(&[])["outcome"]["withCaulk"], "safe");
        release.upgrade().wrapped().succeeds();
        let live = release.api.get(&release.path("Service", "web"))["spec"]["ports"].take();
        assert_eq!(live.as_array().unwrap().len(), expected, "{live}");
        assert!(live.to_string().contains("UDP"));
    }
    let release = Release::installed(mode, &service(tcp));
    release.change_to(&service(&format!("{tcp}, {udp}")));
    release.foresees("breaks", "never arrives");
    assert!(release.api.get(&release.path("Service", "web"))["spec"]["ports"][1].is_null());
}

matrix!(what_a_failed_revision_has_left: helm3, helm4);
fn what_a_failed_revision_has_left(mode: Mode) {
    let claim = "---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\nspec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n";
    let release = Release::installed(mode, &deployment(""));
    release.fail_upgrade_to(&(deployment("command: [broken]") + SETTINGS + claim));
    release.change_to(&deployment(""));
    // It is found after a plain upgrade too.
    release.upgrade().succeeds();
    assert_eq!(objects_of(&release.plan(&[]))[0], "delete ConfigMap/added");

    let said = release.upgrade().wrapped().succeeds().stderr;

    assert!(
        said.contains("warning[leftover] PersistentVolumeClaim/data"),
        "{said}"
    );
    let web = release.api.get(&release.path("Deployment", "web"));
    assert!(!web["spec"].to_string().contains("broken"));
    assert!(
        release
            .api
            .try_get(&release.path("ConfigMap", "added"))
            .is_err()
    );
    release
        .api
        .get(&release.path("PersistentVolumeClaim", "data"));
    assert_eq!(release.plan(&[])["objects"], json!([]));
}

matrix!(a_hand_edit_that_stays_is_named_and_left: helm3, helm4);
fn a_hand_edit_that_stays_is_named_and_left(mode: Mode) {
    let release = Release::installed(mode, &deployment(""));
    let (web, env) = (
        release.path("Deployment", "web"),
        "/spec/template/spec/containers/0/env",
    );
    release.api.set(
        "kubectl-set",
        &web,
        env,
        json!([{"name": "DEBUG", "value": "1"}]),
    );
    let said = release.upgrade().wrapped().succeeds().stderr;
    assert!(
        said.contains("kubectl-set has set spec.template.spec.containers[0].env"),
        "{said}"
    );
    assert!(release.api.get(&web).pointer(env).is_some());
}
