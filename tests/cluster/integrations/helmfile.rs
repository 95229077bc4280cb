//! The real helmfile, with `caulk-helm` or the post-renderer, on both Helms.

use std::path::Path;
use std::sync::LazyLock;

use serde_json::json;

use super::{Project, assert_corrected, recipe};
use crate::plan::release::{GENCA, deployment};
use crate::support::certificates::Authority;
use crate::support::cluster::{Cluster, Options, User};
use crate::support::command::{Outcome, run};
use crate::support::{api, tools};

const BUNDLE: &str = "/webhooks/0/clientConfig/caBundle";
const CLAIM: &str = "\
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";

/// The recipe's names are fixed, and other tests use them too.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(&Options::default()));

/// The current context leads nowhere, so that only `kubeContext` can find the cluster.
fn project(helm: &Path, helmfile: &str) -> Project {
    let project = Project::new(helm.into());
    let mut kubeconfig = CLUSTER.kubeconfig_content(User::Admin);
    kubeconfig["current-context"] = json!("");
    project.write("kubeconfig", &kubeconfig.to_string());
    project.write(
        "helmfile.yaml",
        &format!("helmDefaults: {{kubeContext: test}}\n{helmfile}"),
    );
    let mut setup = project.command(&project.caulk());
    run(setup.arg("setup").env("PATH", helm.parent().unwrap())).succeeds();
    project
}

fn call(project: &Project, line: &str) -> Outcome {
    let (program, words) = line.split_once(' ').unwrap();
    let mut command = project.command(Path::new(program));
    command.env("KUBECONFIG", project.folder.path().join("kubeconfig"));
    run(command.args(words.split(' ')))
}

#[test]
#[ignore = "needs helmfile, Helm and a cluster; run scripts/test"]
fn a_sync_keeps_the_live_bundle() {
    let (api, live) = (CLUSTER.api(), Authority::new("live").bundle());
    let webhook = api::path("ValidatingWebhookConfiguration", "", "guard");
    for (helm, renderer) in [(tools::helm3(), "caulk"), (tools::helm4(), "caulk-render")] {
        let with_link = recipe("helmfile.yaml");
        let with_renderer = with_link.replace("helmBinary: caulk-helm", "")
            + &format!("    postRenderer: {renderer}\n");
        for helmfile in [&with_link, &with_renderer] {
            let project = project(&helm, helmfile);
            call(&project, "helmfile sync").succeeds();
            api.set("controller", &webhook, BUNDLE, live.as_str());
            let messages = call(&project, "helmfile sync").succeeds().stderr;
            assert!(messages.contains("caulk: Validating"), "{messages}");
            assert_eq!(api.get(&webhook).pointer(BUNDLE).unwrap(), &live);

            let stored = call(
                &project,
                "helm get manifest guard -n apps --kube-context test",
            );
            if helmfile == &with_link {
                assert!(!stored.succeeds().stdout.contains(&live));
            } else {
                assert_corrected(&call(&project, "helmfile template").succeeds().stdout);
            }
            call(&project, "helmfile destroy").succeeds();
        }
    }
}

#[test]
#[ignore = "needs helmfile, Helm and a cluster; run scripts/test"]
fn one_report_plans_every_release_and_a_sync_stops_before_a_loss() {
    for (helm, namespace) in [(tools::helm3(), "three"), (tools::helm4(), "four")] {
        let release = |name, claim| json!({"name": name, "namespace": format!("{namespace}-{name}"), "chart": "./chart", "values": [{"claim": claim}]});
        let helmfile = |claim| {
            let releases = json!([release("db", claim), release("web", true)]);
            format!("helmBinary: caulk-helm\nreleases: {releases}\n")
        };
        let project = project(&helm, &helmfile(true));
        let template = format!("{{{{ if .Values.claim }}}}\n{CLAIM}{{{{ end }}}}\n");
        project.write("chart/templates/all.yaml", &template);
        call(&project, "helmfile sync").succeeds();
        let (api, path) = (
            CLUSTER.api(),
            api::path("PersistentVolumeClaim", &format!("{namespace}-db"), "data"),
        );
        api.merge(
            "binder",
            &format!("{path}/status"),
            &json!({"status": {"phase": "Bound"}}),
        );
        let report = call(&project, "caulk plan --helmfile").succeeds().stdout;
        assert!(report.contains("2 of 2 releases are safe"), "{report}");

        project.write(
            "helmfile.yaml",
            &format!("helmDefaults: {{kubeContext: test}}\n{}", helmfile(false)),
        );
        let plan = call(&project, "caulk plan --helmfile");
        assert_eq!(plan.code, Some(1));
        for part in ["1 of 2 releases are safe", "deleted-in-use"] {
            assert!(plan.stdout.contains(part), "{}", plan.stdout);
        }
        call(&project, "caulk plan --helmfile -l name=web").succeeds();
        call(&project, "helmfile sync").fails_with("stopped before Helm");
        assert!(api.get(&path)["metadata"]["deletionTimestamp"].is_null());
    }
}

#[test]
#[ignore = "needs helmfile, Helm and a cluster; run scripts/test"]
fn the_next_command_is_helmfiles_and_gets_past_a_refusal() {
    let helmfile = "helmBinary: caulk-helm\nreleases: [{name: app, namespace: next, chart: ./chart, values: [{a: b}]}, {name: old, chart: ./chart, installed: false}]\n";
    let project = project(&tools::helm4(), helmfile);
    project.write("chart/templates/all.yaml", &deployment(""));
    call(&project, "helmfile sync").succeeds();
    project.write(
        "chart/templates/all.yaml",
        &deployment("").replace("app: web", "name: web"),
    );

    let report = call(&project, "caulk plan --helmfile -l chart=chart").stdout;
    assert!(report.contains("Not planned: `old`"), "{report}");
    let next = report.lines().find(|it| it.starts_with("helmfile "));
    let next = next.unwrap_or_else(|| panic!("{report}")).replace('\'', "");
    assert_eq!(
        next,
        "helmfile -l chart=chart,name=app,namespace=next sync --sync-args=--recreate"
    );
    call(&project, &next).succeeds();
    call(&project, "caulk plan --helmfile").succeeds();
}

#[test]
#[ignore = "needs helmfile, Helm and a cluster; run scripts/test"]
fn a_copy_stands_in_too_and_another_post_renderer_gets_plain_helms_verdict() {
    let helmfile = "helmBinary: caulk-helm\nreleases:\n  - name: app\n    namespace: copy\n    chart: ./chart\n";
    let project = project(&tools::helm3(), helmfile);
    call(&project, "rm bin/caulk-helm").succeeds();
    call(&project, "ln bin/caulk bin/caulk-helm").succeeds();
    project.write("chart/templates/all.yaml", GENCA);
    call(&project, "helmfile sync").succeeds();
    let said = call(&project, "helmfile sync").succeeds().stderr;
    assert!(said.contains("kept the live"), "{said}");
    call(&project, "caulk plan --helmfile").succeeds();

    let helmfile =
        format!("helmDefaults: {{kubeContext: test}}\n{helmfile}    postRenderer: cat\n");
    project.write("helmfile.yaml", &helmfile);
    let plan = call(&project, "caulk plan --helmfile");
    assert!(
        plan.stdout.contains("0 of 1 releases are safe"),
        "{}",
        plan.stdout
    );
    let said = call(&project, "helmfile sync").succeeds().stderr;
    assert!(said.contains("runs without caulk"), "{said}");
}
