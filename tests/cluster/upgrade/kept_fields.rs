//! Fields that the configuration names under `keep`.

use serde_json::{Value, json};

use crate::support::helm::Mode;
use crate::upgrade::release::Release;

const CONFIGURATION: &str = r#"
keep:
  - {object: "Deployment/*", field: spec.replicas}
  - {object: "Secret/*", field: data.password}
"#;

fn installed(mode: Mode, values: Value) -> Release {
    let release = Release::new(mode, "workload", values);
    release.helm.write(".caulk.yaml", CONFIGURATION);
    release.install().succeeds();
    release
}

fn upgrade(release: &Release) {
    let flags = ["--config=.caulk.yaml", "--fail-on=error"];
    release.upgrade().through_caulk_with(&flags).succeeds();
}

fn autoscaled(mode: Mode) -> Release {
    let release = installed(mode, json!({"spec": {"replicas": 1}}));
    release.api.merge(
        "kube-controller-manager",
        &release.path("Deployment", "/scale"),
        &json!({"spec": {"replicas": 6}}),
    );
    release
}

fn replicas_after_upgrade(release: &Release) -> Value {
    upgrade(release);
    release.live("Deployment")["spec"]["replicas"].take()
}

matrix!(regenerated_password);
fn regenerated_password(mode: Mode) {
    let release = installed(mode, json!({"randomSecret": true}));
    let first = release.live("Secret")["data"].take();
    for _ in 0..2 {
        upgrade(&release);
        let data = &release.live("Secret")["data"];
        assert_eq!(data["password"], first["password"]);
        assert_ne!(data["token"], first["token"]);
    }
}

matrix!(replicas_under_an_autoscaler);
fn replicas_under_an_autoscaler(mode: Mode) {
    let mut release = autoscaled(mode);
    for _ in 0..2 {
        assert_eq!(replicas_after_upgrade(&release), 6);
    }
    release.set(json!({"spec": null}));
    for _ in 0..2 {
        assert_eq!(replicas_after_upgrade(&release), 6);
    }
}

// Without `--force-conflicts`, server-side apply cannot take the field back from the autoscaler.
matrix!(replicas_changed_by_the_chart: helm3, helm3_force, helm3_then_4, helm4_force_conflicts);
fn replicas_changed_by_the_chart(mode: Mode) {
    let mut release = autoscaled(mode);
    assert_eq!(replicas_after_upgrade(&release), 6);
    release.set(json!({"spec": {"replicas": 2}}));
    assert_eq!(replicas_after_upgrade(&release), 2);
}
