//! `generated.yaml` is what `--ca generate` made of `bare.yaml`.

use serde_json::{Value, json};

use crate::compatibility::reports::assert_extends;
use crate::compatibility::{NOW, project};
use crate::fixtures::objects::{BUNDLE, Objects, WEBHOOK};
use crate::fixtures::project::Project;
use crate::support::api;
use crate::support::cluster::{Cluster, Options, User};
use crate::support::command::run;
use crate::support::helm::{Helm, Mode};

const POD_ANNOTATIONS: &str = "Deployment/spec/template/metadata/annotations";

fn generate(project: &Project, flags: &[&str]) -> Objects {
    let flags = [&["--ca=generate", NOW], flags].concat();
    Objects::parse(&project.render(&project.read("bare.yaml"), &flags))
}

fn keys(mapping: &Value) -> Vec<String> {
    let mut keys: Vec<_> = mapping
        .as_object()
        .expect("a mapping")
        .keys()
        .cloned()
        .collect();
    keys.sort();
    keys
}

#[test]
fn a_generated_secret_has_the_same_shape() {
    let project = project();
    let (old, new) = (
        Objects::parse(&project.read("generated.yaml")),
        generate(&project, &[]),
    );
    for field in [
        "Secret/type",
        "Secret/metadata/name",
        "Secret/metadata/namespace",
    ] {
        assert_eq!(new.get(field), old.get(field), "{field}");
    }
    for field in ["Secret/data", POD_ANNOTATIONS] {
        assert_eq!(keys(&new.get(field)), keys(&old.get(field)), "{field}");
    }
    assert_eq!(new.get(BUNDLE), new.get("Secret/data/ca.crt"));
}

#[test]
fn configured_key_names_give_an_opaque_secret() {
    let new = generate(&project(), &["--config=config.yaml"]);
    assert_eq!(new.get("Secret/type"), "Opaque");
    assert_eq!(
        keys(&new.get("Secret/data")),
        ["ca.pem", "cert.pem", "key.pem"]
    );
}

/// What must stand still: the Secret's data, the bundle, and the pods' template.
fn live_state(cluster: &Cluster) -> [Value; 3] {
    let api = cluster.api();
    [
        api.get(&api::path("Secret", "apps", "guard-tls"))["data"].take(),
        api.get(&api::path(WEBHOOK, "", "guard"))["webhooks"].take(),
        api.get(&api::path("Deployment", "apps", "guard"))["spec"]["template"].take(),
    ]
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn its_release_gets_the_same_diagnosis_and_an_upgrade_leaves_it_alone() {
    let (project, cluster) = (project(), Cluster::start(&Options::default()));
    cluster.api().create_namespace("apps");
    project.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: guard\nversion: 1.0.0\n",
    );
    project.write(
        "kubeconfig",
        cluster.kubeconfig_content(User::Admin).to_string(),
    );
    let (chart, values) = (project.path("chart"), json!({}));
    for mode in [Mode::Helm3, Mode::Helm4] {
        let helm = Helm::new(mode, &cluster, "apps");
        project.write("chart/templates/all.yaml", project.read("generated.yaml"));
        helm.deploy("install", "guard", &chart, &values).succeeds();
        let before = live_state(&cluster);

        let doctor = [
            "doctor",
            "--kubeconfig=kubeconfig",
            "--probe=none",
            "--format=json",
            NOW,
        ];
        assert_extends(&project, &project.caulk(&doctor).stdout, "doctor.json");

        project.write("chart/templates/all.yaml", project.read("bare.yaml"));
        let upgrade = helm.deploy("upgrade", "guard", &chart, &values);
        upgrade
            .through_caulk_with(&["--ca=generate", NOW])
            .succeeds();
        assert_eq!(live_state(&cluster), before, "{mode:?}");
        run(helm.command("uninstall").arg("guard")).succeeds();
    }
}
