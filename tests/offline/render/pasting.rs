//! In a command printed for pasting, a name from a manifest is one word, and runs nothing.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::fixtures::objects::{self, BUNDLE, Objects};
use crate::fixtures::project::Project;
use crate::support::command::run;
use crate::support::stub::{self, Stub, response};
use crate::support::tools;

const NAME: &str = "odd name;$(echo ran)'*";
const PROGRAMS: [&str; 3] = ["kubectl", "helm", "caulk"];

fn rename(value: &mut Value) {
    match value {
        Value::String(text) if ["hook", "hook-tls", "apps"].contains(&text.as_str()) => {
            *text = NAME.into();
        }
        Value::Array(items) => items.iter_mut().for_each(rename),
        Value::Object(fields) => fields.values_mut().for_each(rename),
        _ => {}
    }
}

/// What a cluster holds and what the chart now says, for which caulk has commands to offer.
fn upgrades() -> Vec<[Objects; 2]> {
    let (old, new) = (objects::new_pair(), objects::new_pair());
    let drifted = objects::serving(&old).set(BUNDLE, new.bundle());
    let literal = objects::self_patching().set(BUNDLE, objects::unrelated_bundle());
    let written = literal.clone().set(BUNDLE, new.bundle());
    let orphan = objects::without_source().without("Service");
    let app = objects::plain_app();
    let rolling = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1}});
    vec![
        [objects::serving(&old), objects::serving(&new)],
        [drifted.clone(), drifted],
        [written, literal],
        [orphan.clone(), orphan],
        [objects::without_source(), objects::without_source()],
        [
            app.clone().without("ServiceAccount"),
            app.clone().unset_pod("serviceAccountName"),
        ],
        [
            app.clone().set("Deployment/spec/strategy", rolling),
            app.set("Deployment/spec/strategy/type", "Recreate"),
        ],
    ]
}

/// A real API server would refuse most of these names, but not all, and not in a reference.
fn serve(mut live: Objects) -> Stub {
    for object in &mut live.0 {
        object["metadata"]["annotations"] = json!({
            "meta.helm.sh/release-name": NAME,
            "meta.helm.sh/release-namespace": NAME,
        });
    }
    Stub::start(move |path, _| {
        let mut matching = Vec::new();
        for object in &live.0 {
            let plural = format!("/{}s", object["kind"].as_str().unwrap().to_lowercase());
            if path.contains(&format!("{plural}/")) {
                return response("200 OK", object.to_string());
            }
            if path.contains(&format!("{plural}?")) && !path.contains("owner%3Dhelm") {
                matching.push(object);
            }
        }
        match matching[..] {
            [] => stub::empty_cluster(path),
            _ => response("200 OK", json!({"items": matching}).to_string()),
        }
    })
}

fn advice_on(project: &Project, [mut live, mut rendered]: [Objects; 2]) -> String {
    live.0.iter_mut().chain(&mut rendered.0).for_each(rename);
    project
        .write("old.yaml", live.yaml())
        .write("new.yaml", rendered.yaml())
        .write(
            "kubeconfig",
            stub::kubeconfig(&serve(live).url()).to_string(),
        );
    let mut advice = String::new();
    for command in [
        "render new.yaml --live --previous=old.yaml --release=NAME",
        "lint new.yaml --live --previous=old.yaml --release=NAME --format=json",
        "lint new.yaml --format=json",
        "gitops flux new.yaml --release=NAME",
        "gitops argocd new.yaml --release=NAME",
        "doctor --probe=none --format=json",
    ] {
        let line = format!("{command} --namespace=NAME --kubeconfig=kubeconfig");
        let words = line.split(' ').map(|word| word.replace("NAME", NAME));
        let outcome = run(project.command(&tools::caulk()).args(words));
        assert!(!outcome.stderr.contains("caulk: error:"), "{line}");
        advice += &outcome.stderr;
        match serde_json::from_str(&outcome.stdout) {
            Ok(report) => add_texts(&report, &mut advice),
            Err(_) => advice += &outcome.stdout,
        }
    }
    advice
}

fn add_texts(value: &Value, all: &mut String) {
    match value {
        Value::String(text) => *all += &format!("{text}\n"),
        Value::Array(items) => items.iter().for_each(|item| add_texts(item, all)),
        Value::Object(fields) => fields.values().for_each(|field| add_texts(field, all)),
        _ => {}
    }
}

/// Each command that stands in backquotes or ends a line.
fn commands_in(text: &str) -> BTreeSet<&str> {
    let mut commands = BTreeSet::new();
    for piece in text.split(['`', '\n']) {
        let starts = PROGRAMS.map(|program| piece.starts_with(&format!("{program} ")));
        if starts.contains(&true) {
            commands.insert(piece);
        } else if let Some(start) = piece.find("kubectl ") {
            commands.insert(&piece[start..]);
        }
    }
    commands.retain(|command| command.contains("odd name"));
    commands
}

#[test]
fn a_shell_passes_each_name_on_whole() {
    let project = Project::new();
    let upgrades = upgrades().into_iter();
    let printed: String = upgrades.map(|pair| advice_on(&project, pair)).collect();
    let commands = commands_in(&printed);
    assert!(commands.len() >= 4, "too few to judge: {commands:?}");
    let stand_ins = PROGRAMS.map(|program| format!("{program}() {{ printf '%s\\n' \"$@\"; }}\n"));
    for command in commands {
        let script = stand_ins.concat() + command;
        let words = run(project.command("sh".as_ref()).args(["-c", &script])).succeeds();
        assert_eq!(
            words.stdout.matches(NAME).count(),
            command.matches("odd name").count(),
            "{command}"
        );
    }
}
