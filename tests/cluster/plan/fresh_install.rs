//! For random pairs of charts, with failed upgrades between them: `plan` lists exactly what then
//! changes, and `caulk upgrade` ends where a fresh install does, or has said why not.
//!
//! `CAULK_PAIRS=200 scripts/test --test cluster plan::fresh_install` runs more seeds.

use std::collections::BTreeMap;

use caulk::manifest::{Fields, differences};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::fixtures::random::pick;
use crate::plan::release::Release;
use crate::support::api;
use crate::support::helm::Mode;

const KINDS: [&str; 5] = ["ConfigMap", "Deployment", "Role", "Secret", "Service"];

/// The release's objects, by `KIND/NAME`.
type State = BTreeMap<String, Value>;

#[test]
#[ignore = "needs Helm and an API server; run scripts/test"]
fn on_random_charts() {
    let seeds = std::env::var("CAULK_PAIRS").map_or(12, |it| it.parse().expect("a number"));
    let (changes, excuses): (Vec<_>, Vec<_>) = (0..seeds).map(play).unzip();
    let [changes, excuses] = [changes, excuses].map(|it| it.into_iter().sum::<usize>());
    println!(
        "{seeds} pairs: {changes} objects listed, {excuses} that differ from a fresh install, and are named"
    );
    assert!(changes > 2 * seeds as usize && excuses < changes / 5);
}

/// Returns how many objects have changed, and how many differ from a fresh install.
fn play(seed: u64) -> (usize, usize) {
    let rng = &mut Rng::with_seed(seed);
    let mode = pick(
        rng,
        [Mode::Helm3, Mode::Helm3, Mode::Helm3Then4, Mode::Helm4],
    );
    let release = Release::installed(mode, &chart(rng, false));
    for _ in 0..rng.u8(..3) {
        release.fail_upgrade_to(&chart(rng, false));
    }
    let target = chart(rng, true);
    release.change_to(&target);
    let (before, plan) = (state_of(&release), release.plan(&["--recreate"]));
    let said = release
        .upgrade()
        .wrapped()
        .flags(&["--recreate"])
        .succeeds()
        .stderr;
    let after = state_of(&release);

    let mut listed = BTreeMap::new();
    for object in plan["objects"].items() {
        let name = format!("{}/{}", object["kind"].text(), object["name"].text());
        let fields = object["fields"].strings().map(str::to_owned);
        listed.insert(name, describe(object["action"].text(), fields.collect()));
    }
    assert_eq!(listed, changes(&before, &after), "seed {seed}, {mode:?}");

    let fresh = state_of(&Release::installed(mode, &target));
    let unlike = changes(&fresh, &after);
    let unlike: Vec<_> = unlike
        .keys()
        .filter(|it| declared(&fresh, it) != declared(&after, it))
        .collect();
    for name in &unlike {
        let is_named = said
            .lines()
            .any(|it| it.contains("[leftover]") && it.contains(*name));
        assert!(
            is_named,
            "seed {seed}, {mode:?}: {name} is\n{}\nand not\n{}",
            declared(&after, name),
            declared(&fresh, name)
        );
    }
    (listed.len(), unlike.len())
}

fn describe(action: &str, mut fields: Vec<String>) -> String {
    fields.sort();
    fields.retain(|_| action == "change");
    format!("{action} {}", fields.join(" "))
}

fn changes(before: &State, after: &State) -> BTreeMap<String, String> {
    let mut changes = BTreeMap::new();
    for name in before.keys().chain(after.keys()) {
        let fields = differences(&declared(before, name), &declared(after, name));
        let action = match (before.get(name), after.get(name)) {
            (None, _) => "create",
            (_, None) => "delete",
            (Some(old), Some(new)) if old["metadata"]["uid"] != new["metadata"]["uid"] => "replace",
            _ if fields.is_empty() => continue,
            _ => "change",
        };
        changes.insert(
            name.clone(),
            describe(action, fields.iter().map(ToString::to_string).collect()),
        );
    }
    changes
}

/// An object without what tells one namespace or one write from another.
fn declared(state: &State, name: &str) -> Value {
    let Some(mut object) = state.get(name).cloned() else {
        return Value::Null;
    };
    let mut metadata = object["metadata"].take();
    metadata["annotations"]["meta.helm.sh/release-namespace"].take();
    object["metadata"] =
        json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
    object["status"].take();
    object
}

fn state_of(release: &Release) -> State {
    let mut state = State::new();
    for kind in KINDS {
        let list = release
            .api
            .get(&api::collection(kind, &release.helm.namespace));
        for object in list["items"]
            .items()
            .iter()
            .filter(|it| it["type"] != "helm.sh/release.v1")
        {
            state.insert(
                format!("{kind}/{}", object["metadata"]["name"].text()),
                object.clone(),
            );
        }
    }
    state
}

/// Some of the same few objects, each with some of its fields. Only the `target` of the last upgrade
/// has what plain Helm cannot deploy: another selector, or two protocols on one port.
fn chart(rng: &mut Rng, is_target: bool) -> String {
    let mut objects = vec![object(rng, "v1", "ConfigMap", "always")];
    for name in ["a", "b"] {
        let mut settings = object(rng, "v1", "ConfigMap", name);
        settings["data"] = some_keys(rng);
        let mut secret = object(rng, "v1", "Secret", name);
        secret["data"] = some_keys(rng);
        let mut role = object(rng, "rbac.authorization.k8s.io/v1", "Role", name);
        role["rules"] = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": [pick(rng, ["get", "list"])]}]);
        let all = [
            settings,
            secret,
            role,
            service(rng, name, is_target),
            workload(rng, name, is_target),
        ];
        objects.extend(all.into_iter().filter(|_| rng.u8(..4) > 0));
    }
    objects
        .iter()
        .map(|it| format!("---\n{}", serde_yaml::to_string(it).unwrap()))
        .collect()
}

fn object(rng: &mut Rng, api_version: &str, kind: &str, name: &str) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    if rng.u8(..3) == 0 {
        object["metadata"][pick(rng, ["labels", "annotations"])] = some_keys(rng);
    }
    object
}

/// At least one key, each with a value that is valid as a label and as base64.
fn some_keys(rng: &mut Rng) -> Value {
    let count = rng.usize(1..4);
    Value::from_iter((0..count).map(|_| (pick(rng, ["k", "l", "m"]), pick(rng, ["b25l", "dHdv"]))))
}

fn service(rng: &mut Rng, name: &str, is_target: bool) -> Value {
    let mut ports = vec![json!({"name": "dns", "port": 53})];
    ports.extend(rng.bool().then(|| json!({"name": "http", "port": 80})));
    ports.extend(
        (is_target && rng.bool()).then(|| json!({"name": "udp", "port": 53, "protocol": "UDP"})),
    );
    let mut service = object(rng, "v1", "Service", name);
    service["spec"] = json!({"clusterIP": "None", "ports": ports});
    service
}

fn workload(rng: &mut Rng, name: &str, is_target: bool) -> Value {
    let mut container = json!({"name": "main", "image": pick(rng, ["app:1", "app:2"])});
    if rng.bool() {
        container["command"] = json!([pick(rng, ["run", "serve"])]);
    }
    if rng.bool() {
        let variables = some_keys(rng);
        container["env"] = variables
            .entries()
            .map(|(name, value)| json!({"name": name, "value": value}))
            .collect();
    }
    let mut containers = vec![container];
    containers.extend((rng.u8(..4) == 0).then(|| json!({"name": "sidecar", "image": "proxy:1"})));
    let labels = json!({"app": if is_target && rng.u8(..5) == 0 { "renamed" } else { name }});
    let mut workload = object(rng, "apps/v1", "Deployment", name);
    workload["spec"] = json!({
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}},
    });
    workload
}
