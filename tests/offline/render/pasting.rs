//! In a command printed for pasting, a name from a manifest is one word, and runs nothing.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::fixtures::objects::{self, BUNDLE, Objects};
use crate::fixtures::project::Project;
use crate::support::command::run;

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

/// Pairs of an earlier and a later manifest, for which caulk has advice to give.
fn upgrades() -> Vec<[Objects; 2]> {
    let (old, new) = (objects::new_pair(), objects::new_pair());
    let literal = objects::self_patching().set(BUNDLE, objects::unrelated_bundle());
    let app = objects::plain_app();
    let recreated = json!({"type": "Recreate", "rollingUpdate": {"maxSurge": 1}});
    vec![
        [objects::serving(&old), objects::serving(&new)],
        [
            objects::serving(&old),
            objects::serving(&old).set(BUNDLE, new.bundle()),
        ],
        [literal.clone(), literal],
        [
            objects::without_source(),
            objects::without_source().without("Service"),
        ],
        [
            app.clone(),
            app.clone()
                .unset_pod("serviceAccountName")
                .without("ServiceAccount"),
        ],
        [app.clone(), app.set("Deployment/spec/strategy", recreated)],
    ]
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
    let (project, mut printed) = (Project::new(), String::new());
    for mut pair in upgrades() {
        for (name, objects) in ["old.yaml", "new.yaml"].into_iter().zip(&mut pair) {
            objects.0.iter_mut().for_each(rename);
            project.write(name, objects.yaml());
        }
        for command in [
            &["render", "--previous=old.yaml"][..],
            &["lint", "--previous=old.yaml"],
            &["gitops", "flux"],
            &["gitops", "argocd"],
        ] {
            let names = ["new.yaml", "--namespace", NAME, "--release", NAME];
            let outcome = project.caulk(&[command, &names].concat());
            assert_ne!(outcome.code, Some(2));
            printed += &(outcome.stdout + &outcome.stderr);
        }
    }

    let commands = commands_in(&printed);
    assert!(commands.len() >= 2, "too few to judge: {commands:?}");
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
