//! `caulk gitops`.

mod check;
mod declarations;
mod regenerated;
mod written;

use serde_json::Value;

use crate::fixtures::objects::Objects;
use crate::fixtures::project::Project;

/// What caulk prints for a file of `objects`.
fn advice(tool: &str, objects: &Objects) -> String {
    let project = Project::new();
    project.write("app.yaml", objects.yaml());
    let outcome = project.caulk(&["gitops", tool, "app.yaml"]);
    outcome.succeeds().stdout
}

fn spec_in(output: &str) -> Value {
    serde_yaml::from_str::<Value>(output).expect("YAML")["spec"].take()
}

/// The `spec` that caulk suggests for `tool`.
fn settings(tool: &str, objects: &Objects) -> Value {
    spec_in(&advice(tool, objects))
}

/// The comments, as one line.
fn remarks_in(output: &str) -> String {
    let comments = output.lines().filter_map(|line| line.strip_prefix('#'));
    Vec::from_iter(comments.map(str::trim)).join(" ")
}
