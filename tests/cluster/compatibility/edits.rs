//! Releases with `caulk/edits` as 0.2.0 wrote it. Each `stored-*.yaml` is what that version made of
//! `literal.yaml` on a real upgrade.

use serde_json::json;

use crate::compatibility::project;
use crate::fixtures::objects::WEBHOOK;
use crate::support::api;
use crate::support::certificates::unbase64;
use crate::support::cluster::{Cluster, Options};
use crate::support::command::run;
use crate::support::helm::{Helm, Mode};

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_stored_live_value_stays_and_an_old_ca_retires_in_its_time() {
    let (project, cluster) = (project(), Cluster::start(&Options::default()));
    let api = cluster.api();
    api.create_namespace("apps");
    project.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: guard\nversion: 1.0.0\n",
    );
    let bundle = || {
        let configuration = api.get(&api::path(WEBHOOK, "", "guard"));
        unbase64(
            configuration["webhooks"][0]["clientConfig"]["caBundle"]
                .as_str()
                .unwrap(),
        )
    };
    for mode in [Mode::Helm3, Mode::Helm3Then4] {
        let helm = Helm::new(mode, &cluster, "apps");
        let deploy = |verb, file: &str| {
            project.write(
                "chart/templates/all.yaml",
                project.read(&format!("0.2.0/{file}")),
            );
            helm.deploy(verb, "guard", &project.path("chart"), &json!({}))
        };
        let upgrade = || deploy("upgrade", "literal.yaml").wrapped().succeeds();

        deploy("install", "stored-live-value.yaml").succeeds();
        let writers = bundle();
        for _ in 0..2 {
            upgrade();
            assert_eq!(bundle(), writers, "{mode:?}");
        }
        run(helm.command("uninstall").arg("guard")).succeeds();

        deploy("install", "stored-old-ca.yaml").succeeds();
        let both = bundle();
        assert_eq!(both.matches("BEGIN").count(), 2);
        upgrade();
        assert_eq!(bundle(), both, "{mode:?}");
        let path = api::path("Deployment", "apps", "guard");
        let restart =
            json!({"spec": {"template": {"metadata": {"annotations": {"restarted": "yes"}}}}});
        let generation = api.merge("kubectl", &path, &restart)["metadata"]["generation"].take();
        let status = json!({"observedGeneration": generation, "replicas": 1, "readyReplicas": 1, "updatedReplicas": 1});
        api.merge(
            "controller",
            &format!("{path}/status"),
            &json!({"status": status}),
        );
        upgrade();
        assert_eq!(bundle().matches("BEGIN").count(), 1, "{mode:?}");
        run(helm.command("uninstall").arg("guard")).succeeds();
    }
}
