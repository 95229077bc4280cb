//! What the policy does to single writes.

use serde_json::{Value, json};

use crate::fixtures::table::assert_rows;
use crate::support::api;
use crate::support::certificates::{Authority, unbase64};
use crate::support::guard::{self, BUNDLE, bundle_after, configuration};
use crate::support::wait::wait_until;

const POLICY: &str =
    "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies/caulk-guard";

fn bundle() -> String {
    Authority::new("test").bundle()
}

#[test]
#[ignore = "needs Helm, kubectl and an API server; run scripts/test"]
fn it_keeps_what_a_writer_has_set_and_blocks_nobody_who_means_a_change() {
    let cluster = guard::start_cluster();
    let (api, [stale, written, new]) = (cluster.api(), [(); 3].map(|()| bundle()));
    let describe = |text: &str| {
        let names = [(&stale, "stale"), (&written, "written"), (&new, "new")].into_iter();
        let held = names.filter(|(it, _)| unbase64(text).contains(unbase64(it).trim()));
        Vec::from_iter(held.map(|it| it.1)).join("+")
    };
    let changing = |pointer: &str, value: Value| {
        let mut object = configuration("", "Cg==");
        *object.pointer_mut(pointer).unwrap() = value;
        object
    };
    let bringing = |bundle: &str| configuration("", bundle);
    let mut decided = bringing(&new);
    decided["metadata"]["annotations"] = json!({"caulk/edits": "{}"});
    // Who has written the bundle, who writes now and what, and what is then trusted.
    let rows = [
        ("controller", "helm", bringing("Cg=="), "written"),
        ("controller", "some-operator", bringing(""), "written"),
        ("controller", "helm", bringing(&stale), "written"),
        (
            "controller",
            "argocd-controller",
            bringing(&stale),
            "written",
        ),
        (
            "controller",
            "helm-controller",
            bringing(&new),
            "written+new",
        ),
        ("controller", "Terraform", bringing(&new), "written+new"),
        ("controller", "controller", bringing(&new), "new"),
        ("controller", "controller", bringing(""), ""),
        ("controller", "kubectl-edit", bringing(&new), "new"),
        ("controller", "caulk", bringing(""), ""),
        ("controller", "helm", decided, "new"),
        (
            "controller",
            "helm",
            changing("/webhooks/0/clientConfig/service/name", "other".into()),
            "",
        ),
        ("helm", "helm", bringing(&new), "new"),
        ("helm", "helm", bringing("Cg=="), "written"),
    ];
    let name = |index| format!("row-{index}");
    for (index, (writer, ..)) in rows.iter().enumerate() {
        let mut object = configuration(&name(index), &stale);
        object["metadata"]["annotations"] =
            json!({"kubectl.kubernetes.io/last-applied-configuration": object.to_string()});
        api.create(&object);
        api.set(writer, &api::path_of(&object), BUNDLE, written.as_str());
    }
    guard::install(&cluster);
    assert_rows(rows.into_iter().enumerate().map(
        |(index, (writer, manager, mut object, expected))| {
            object["metadata"]["name"] = name(index).into();
            let [first, second] = [(); 2].map(|()| bundle_after(&api, manager, &object));
            assert_eq!(first, second, "a repeated write changes the bundle");
            (
                format!("{index}: {manager} after {writer}"),
                describe(&first),
                expected,
            )
        },
    ));

    // An object that has come since, whose deployer brings another CA each time.
    api.apply("controller", &configuration("later", &written));
    for _ in 0..3 {
        let stored = bundle_after(&api, "helm", &configuration("later", &bundle()));
        assert_eq!(describe(&stored), "written");
        assert_eq!(unbase64(&stored).matches("BEGIN").count(), 2);
    }

    // New webhooks, of which only those for the same backend can share its CA.
    api.apply("controller", &configuration("growing", &written));
    let mut grown = configuration("growing", "Cg==");
    let added = [("Cg==", 443), (new.as_str(), 443), ("Cg==", 8443)];
    for (index, (bundle, port)) in added.into_iter().enumerate() {
        let mut webhook = configuration("", bundle)["webhooks"][0].take();
        webhook["name"] = format!("w{index}.example.com").into();
        webhook["clientConfig"]["service"]["port"] = port.into();
        grown["webhooks"]
            .as_array_mut()
            .unwrap()
            .insert(index, webhook);
    }
    let stored = api.apply("helm", &grown);
    let trusted = [0, 1, 2, 3].map(|it| {
        describe(
            stored["webhooks"][it]["clientConfig"]["caBundle"]
                .as_str()
                .unwrap(),
        )
    });
    assert_eq!(trusted, ["written", "written+new", "", "written"]);
}

#[test]
#[ignore = "needs Helm, kubectl and an API server; run scripts/test"]
fn a_name_stays_text_a_broken_guard_blocks_nothing_and_a_deleted_one_leaves_nothing() {
    let cluster = guard::start_cluster();
    let (api, written) = (cluster.api(), bundle());
    api.create(&configuration("hook", ""));
    let path = api::path_of(&configuration("hook", ""));
    // Of all the names in the policy, only a field manager's can hold quotes.
    api.set("a%22%27%7D%5C%2B1", &path, BUNDLE, written.as_str());
    guard::install(&cluster);
    let policy = api.get(POLICY);
    let writers = policy["spec"]["variables"][0]["expression"]
        .as_str()
        .unwrap();
    let writers: Value = serde_json::from_str(writers).unwrap();
    assert_eq!(writers["ValidatingWebhookConfiguration/hook"], "a\"'}\\+1");
    let blank = configuration("hook", "Cg==");
    assert_eq!(bundle_after(&api, "helm", &blank), written);
    let mut metadata = api.get(&path)["metadata"].take();
    assert_eq!(
        [metadata["labels"].take(), metadata["annotations"].take()],
        [Value::Null, Value::Null]
    );

    let wait_until_idle = || {
        wait_until("the guard to stop acting", || {
            api.set("controller", &path, BUNDLE, written.as_str());
            bundle_after(&api, "helm", &blank) == "Cg=="
        });
    };
    let failing = "[JSONPatch{op: 'add', path: '/a', value: object.absent}]";
    api.set(
        "kubectl-edit",
        POLICY,
        "/spec/mutations/0/jsonPatch/expression",
        failing,
    );
    wait_until_idle();
    guard::install(&cluster);
    guard::pipe_to_kubectl(&cluster, "delete");
    wait_until_idle();
    assert!(api.try_get(POLICY).is_err());
}
