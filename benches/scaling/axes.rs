//! Inputs that grow along one axis each.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::certificates::{Authority, base64};

pub struct Axis {
    pub name: &'static str,
    /// Fills a folder with an input of the given size.
    pub write: fn(&Path, usize),
    pub commands: &'static [&'static str],
}

const RENDER: &str = "render all.yaml -n apps";
const UPGRADE: &str = "render all.yaml -n apps --previous=all.yaml";
const LINT: &str = "lint all.yaml -n apps --format=json";

const fn axis(
    name: &'static str,
    write: fn(&Path, usize),
    commands: &'static [&'static str],
) -> Axis {
    Axis {
        name,
        write,
        commands,
    }
}

pub const AXES: &[Axis] = &[
    axis("objects", objects, &[UPGRADE, LINT, "graph all.yaml"]),
    axis(
        "webhooks in one object",
        webhooks,
        &[UPGRADE, LINT, "gitops flux all.yaml"],
    ),
    axis("certificates in a bundle", certificates, &[UPGRADE, LINT]),
    axis("Secrets", secrets, &[UPGRADE, LINT]),
    axis("RBAC rules", rules, &[RENDER, LINT]),
    axis("RBAC bindings", bindings, &[RENDER]),
    axis(
        "findings",
        findings,
        &[
            RENDER,
            "lint all.yaml",
            "lint all.yaml --format=sarif",
            "lint all.yaml --diff",
        ],
    ),
    axis(
        "findings on one line",
        findings_on_one_line,
        &[RENDER, "lint all.yaml"],
    ),
    axis("files", files, &["lint -n apps --format=json"]),
    axis(
        "baseline entries",
        baseline,
        &["lint all.yaml --baseline=accepted"],
    ),
];

fn write(folder: &Path, text: String) {
    fs::write(folder.join("all.yaml"), text).expect("a writable folder");
}

fn repeated(size: usize, item: impl Fn(usize) -> String) -> String {
    (0..size).map(item).collect()
}

fn header(api_version: &str, kind: &str, name: &str) -> String {
    format!("---\napiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: {name}\n")
}

fn configuration(name: &str) -> String {
    header(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        name,
    ) + "webhooks:\n"
}

fn webhook(index: usize, service: &str, bundle: &str) -> String {
    format!(
        "- name: w{index}.example.com
  rules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}}]
  clientConfig:
    caBundle: {bundle}
    service: {{name: {service}, namespace: apps}}
"
    )
}

/// A Service, an account, and a Deployment that mounts the Secret of the same name.
fn backend(name: &str) -> String {
    let service = header("v1", "Service", name);
    let account = header("v1", "ServiceAccount", name);
    let deployment = header("apps/v1", "Deployment", name);
    format!(
        "{service}spec: {{selector: {{app: {name}}}, ports: [{{port: 443}}]}}
{account}{deployment}spec:
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec:
      serviceAccountName: {name}
      containers: [{{name: main, volumeMounts: [{{name: tls, mountPath: /tls}}]}}]
      volumes: [{{name: tls, secret: {{secretName: {name}}}}}]
"
    )
}

fn secret(name: &str, authority: &Authority) -> String {
    let data = authority
        .issue(&[&format!("{name}.apps.svc")])
        .secret_data();
    format!("{}data: {data}\n", header("v1", "Secret", name))
}

fn role(name: &str) -> String {
    header("rbac.authorization.k8s.io/v1", "ClusterRole", name) + "rules:\n"
}

fn rule(index: usize) -> String {
    format!(
        "- {{apiGroups: [admissionregistration.k8s.io], verbs: [patch], resourceNames: [w{index}],
   resources: [validatingwebhookconfigurations]}}\n"
    )
}

fn binding(name: &str, account: &str) -> String {
    let header = header("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", name);
    format!(
        "{header}roleRef: {{kind: ClusterRole, name: {name}}}
subjects: [{{kind: ServiceAccount, name: {account}, namespace: apps}}]\n"
    )
}

/// A backend with the right to patch its own webhook, whose bundle is a placeholder.
fn operator(index: usize) -> String {
    let name = format!("w{index}");
    let rights = role(&name) + &rule(index) + &binding(&name, &name);
    configuration(&name) + &webhook(0, &name, "Cg==") + &backend(&name) + &rights
}

fn objects(folder: &Path, size: usize) {
    write(folder, repeated(size, operator));
}

fn webhooks(folder: &Path, size: usize) {
    let bundle = Authority::new("CA").bundle();
    let entries = repeated(size, |index| webhook(index, "w0", &bundle));
    let rights = role("w0") + &rule(0) + &binding("w0", "w0");
    write(
        folder,
        configuration("w0") + &entries + &backend("w0") + &rights,
    );
}

fn certificates(folder: &Path, size: usize) {
    let bundle = base64(repeated(size, |index| {
        Authority::new(&format!("CA {index}")).pem()
    }));
    let served = backend("w0") + &secret("w0", &Authority::new("another CA"));
    write(
        folder,
        configuration("w0") + &webhook(0, "w0", &bundle) + &served,
    );
}

fn secrets(folder: &Path, size: usize) {
    let authority = Authority::new("CA");
    let hook = configuration("w0") + &webhook(0, "w0", &authority.bundle()) + &backend("w0");
    write(
        folder,
        hook + &repeated(size, |index| secret(&format!("w{index}"), &authority)),
    );
}

fn rules(folder: &Path, size: usize) {
    let hook = configuration("w0") + &webhook(0, "w0", "Cg==") + &backend("w0");
    write(
        folder,
        hook + &role("w0") + &repeated(size, rule) + &binding("w0", "w0"),
    );
}

/// One backend serves every configuration, and has a role for each.
fn bindings(folder: &Path, size: usize) {
    let hooks = repeated(size, |index| {
        let name = format!("w{index}");
        let rights = role(&name) + &rule(index) + &binding(&name, "w0");
        configuration(&name) + &webhook(0, "w0", "Cg==") + &rights
    });
    write(folder, backend("w0") + &hooks);
}

fn findings(folder: &Path, size: usize) {
    let services = repeated(size, |index| {
        let header = header("v1", "Service", &format!("s{index}"));
        header + "spec:\n  ports:\n  - port: 80\n    nodePort: 30080\n"
    });
    write(folder, services);
}

fn findings_on_one_line(folder: &Path, size: usize) {
    let items = repeated(size, |index| {
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c{index}, uid: x}}}}, ")
    });
    write(
        folder,
        format!("{{apiVersion: v1, kind: List, items: [{items}]}}\n"),
    );
}

fn files(folder: &Path, size: usize) {
    for index in 0..size {
        fs::write(folder.join(format!("{index}.yaml")), operator(index))
            .expect("a writable folder");
    }
}

fn baseline(folder: &Path, size: usize) {
    findings(folder, size);
    let mut lint = Command::new(env!("CARGO_BIN_EXE_caulk"));
    lint.args(["lint", "all.yaml", "--write-baseline=accepted"]);
    let output = lint.current_dir(folder).output().expect("caulk starts");
    assert!(output.status.success());
}
