//! `doctor --fix`: the only way in which doctor writes.

use std::io::{BufRead, BufReader, Write};
use std::process::{Output, Stdio};

use serde_json::json;

use crate::doctor::fixture::account::{Account, rule};
use crate::doctor::fixture::diagnosis::Diagnosis;
use crate::doctor::fixture::installation::{BUNDLE, Installation};
use crate::support::api;
use crate::support::calls::Call;
use crate::support::certificates::{Authority, Pair};
use crate::support::command::run;
use crate::support::helm::{Helm, Mode};

/// Waits for the question, lets `meanwhile` happen, and answers. Returns what was shown up to the
/// question.
fn answer(web: &Installation, reply: &str, meanwhile: impl FnOnce()) -> (String, Output) {
    let mut doctor = web.doctor(&["--fix"]);
    let mut doctor = doctor
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut shown = Vec::new();
    BufReader::new(doctor.stderr.as_mut().unwrap())
        .read_until(b'?', &mut shown)
        .unwrap();
    meanwhile();
    writeln!(doctor.stdin.take().unwrap(), "{reply}").unwrap();
    (
        String::from_utf8(shown).unwrap(),
        doctor.wait_with_output().unwrap(),
    )
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn shows_the_change_and_makes_it_only_after_a_yes() {
    let (web, authority) = Installation::drifted();
    let wrong = web.live_bundle();

    let (shown, declined) = answer(&web, "", || ());
    assert!(
        shown.contains("from CN=wrong CA") && shown.contains("to CN=right CA"),
        "{shown}"
    );
    assert_eq!(
        (declined.status.code(), web.live_bundle()),
        (Some(1), wrong)
    );

    let (_, accepted) = answer(&web, "y", || ());
    assert_eq!(
        (accepted.status.code(), web.live_bundle()),
        (Some(0), authority.bundle())
    );
    web.call().unwrap();
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn the_next_server_side_upgrade_may_change_the_bundle() {
    let (web, authority) = (Installation::new("web"), Authority::new("web CA"));
    web.running(&authority);
    let (helm, values) = (Helm::new(Mode::Helm4, web.cluster, &web.name), json!({}));
    let chart = web.chart(&Authority::new("wrong CA").bundle());
    helm.deploy("install", "web", &chart, &values).succeeds();
    assert_eq!(web.diagnose(&["--fix", "--yes"]).code, Some(0));
    assert_eq!(web.live_bundle(), authority.bundle());

    let next = Authority::new("next CA").bundle();
    let chart = web.chart(&next);
    helm.deploy("upgrade", "web", &chart, &values).succeeds();
    assert_eq!(web.live_bundle(), next);

    // The same write, with an owner, is what Helm refuses.
    let path = web.configuration_path();
    web.api.set("kubectl", &path, BUNDLE, authority.bundle());
    helm.deploy("upgrade", "web", &chart, &values)
        .fails_with("conflict");
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn changes_nothing_when_there_is_nobody_to_ask() {
    let (web, _) = Installation::drifted();
    let wrong = web.live_bundle();

    let outcome = run(&mut web.doctor(&["--fix"])).fails_with("pass --yes");

    assert_eq!((outcome.code, web.live_bundle()), (Some(2), wrong));
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn leaves_an_object_that_changed_while_it_asked() {
    let (web, _) = Installation::drifted();
    let rotated = Authority::new("rotated CA").bundle();

    let (_, output) = answer(&web, "y", || {
        _ = web
            .api
            .set("controller", &web.configuration_path(), BUNDLE, &*rotated)
    });

    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        stderr.contains("it has changed since it was read"),
        "{stderr}"
    );
    assert_eq!(
        (output.status.code(), web.live_bundle()),
        (Some(2), rotated)
    );
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn never_takes_a_ca_that_it_saw_only_in_a_handshake() {
    let (web, _) = Installation::drifted();
    let (wrong, stranger) = (web.live_bundle(), web.issue(&Authority::new("stranger")));
    web.backend.serve(&Pair {
        certificate: stranger.certificate.clone() + &stranger.authority,
        ..stranger
    });

    let diagnosis = web.diagnose(&["--fix", "--yes"]);

    diagnosis.assert_broken_by(&["ca-mismatch"]);
    assert_eq!(diagnosis.finding("ca-mismatch")["fixable"], false);
    assert_eq!(web.live_bundle(), wrong);
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn says_so_when_it_may_not_write() {
    let (web, _) = Installation::drifted();
    let reader = Account::with_rules(web.cluster, &[rule(&["get", "list"], &["*"])]);

    let diagnosis = web.diagnose_as(&reader, &["--fix", "--yes"]);

    assert!(
        diagnosis.stderr.contains("it is forbidden"),
        "{}",
        diagnosis.stderr
    );
    assert_eq!(
        (diagnosis.code, &diagnosis.finding("ca-mismatch")["fixed"]),
        (Some(2), &json!(false))
    );
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn leaves_a_webhook_that_calls_another_backend() {
    let (web, authority) = Installation::drifted();
    let mut second = web.configuration(&web.live_bundle())["webhooks"][0].take();
    let wrong = web.live_bundle();
    second["name"] = format!("second.{}", web.webhook()).into();
    second["clientConfig"]["service"]["name"] = "other".into();
    web.api
        .set("kubectl", &web.configuration_path(), "/webhooks/-", second);

    run(web
        .caulk()
        .args(["doctor", &web.webhook(), "--fix", "--yes"]))
    .succeeds();

    let webhooks = &web.api.get(&web.configuration_path())["webhooks"];
    assert_eq!(webhooks[0]["clientConfig"]["caBundle"], authority.bundle());
    assert_eq!(webhooks[1]["clientConfig"]["caBundle"], wrong);
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn fills_a_bundle_that_is_absent_or_a_placeholder() {
    for bundle in ["", "Cg=="] {
        let (web, authority) = (Installation::new("web"), Authority::new("web CA"));
        web.running(&authority);
        web.register(bundle);

        assert_eq!(web.diagnose(&["--fix", "--yes"]).code, Some(0));

        web.call().unwrap();
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn repairs_a_conversion_webhook_and_keeps_the_schemas() {
    let web = Installation::new("web");
    web.running(&Authority::new("web CA"));
    let group = format!("{}.caulk.test", web.name);
    let name = format!("widgets.{group}");
    let version = |name: &str| {
        let schema = json!({"openAPIV3Schema": {"type": "object"}});
        json!({"name": name, "served": true, "storage": name == "v1", "schema": schema})
    };
    let client = web.client_config(&Authority::new("wrong CA").bundle());
    let spec = json!({
        "group": group,
        "scope": "Cluster",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [version("v1"), version("v2")],
        "conversion": {
            "strategy": "Webhook",
            "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client},
        },
    });
    web.api.create(
        &json!({"kind": "CustomResourceDefinition", "metadata": {"name": name}, "spec": spec}),
    );
    let call = Call::Conversion { group };
    assert!(
        call.make(&web.api, &web.backend)
            .unwrap_err()
            .contains("unknown authority")
    );

    let diagnosis =
        Diagnosis::of(
            web.caulk()
                .args(["doctor", &format!("crd/{name}"), "--fix", "--yes"]),
        );

    assert_eq!(
        (diagnosis.code, &diagnosis.finding("ca-mismatch")["fixed"]),
        (Some(0), &json!(true))
    );
    call.make(&web.api, &web.backend).unwrap();
    assert_eq!(
        web.api
            .get(&api::path("CustomResourceDefinition", "", &name))["spec"]["versions"],
        spec["versions"]
    );
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn one_name_covers_every_bundle_of_its_backend_and_one_cause_is_said_once() {
    let (web, authority) = Installation::drifted();
    let siblings = ["Mutating", "Validating"].map(|kind| {
        let mut sibling = web.configuration(&web.live_bundle());
        sibling["kind"] = format!("{kind}WebhookConfiguration").into();
        sibling["metadata"]["name"] = format!("{}-with-a-rather-long-name", web.name).into();
        web.api.create(&sibling);
        api::path_of(&sibling)
    });

    let shown = run(&mut web.doctor(&[])).stdout;
    assert_eq!(shown.matches("[ca-mismatch]").count(), 1, "{shown}");
    assert!(shown.lines().all(|it| it.chars().count() <= 100), "{shown}");

    assert_eq!(web.diagnose(&["--fix", "--yes"]).verdicts(), ["healthy"; 3]);
    for path in siblings {
        assert_eq!(
            web.api.get(&path).pointer(BUNDLE).unwrap(),
            &authority.bundle()
        );
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_configuration_whose_release_is_gone_is_to_be_deleted_and_not_revived() {
    let (web, _) = Installation::drifted();
    let owner =
        json!({"meta.helm.sh/release-name": "old", "meta.helm.sh/release-namespace": web.name});
    let patch = json!({"metadata": {"annotations": owner}});
    web.api.merge("helm", &web.configuration_path(), &patch);
    let wrong = web.live_bundle();

    let diagnosis = web.diagnose(&["--fix", "--yes"]);
    let help = diagnosis.finding("ca-mismatch")["help"].to_string();
    assert!(
        help.contains("is gone") && help.contains("kubectl delete"),
        "{help}"
    );
    assert_eq!(web.live_bundle(), wrong);
}
