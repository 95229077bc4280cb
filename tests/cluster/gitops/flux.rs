//! An upgrade as Flux makes it: Helm, with the patches applied by kustomize.

use std::fs;

use serde_json::{Value, json};

use crate::gitops::release::{METADATA, NAME};
use crate::support::command::run;
use crate::support::helm::Helm;
use crate::support::tools;

/// A chart that holds the patched render gives Helm the same manifest as a post-renderer would.
pub fn deploy(helm: &Helm, verb: &str, rendered: &str, spec: &Value) {
    let patches = &spec["postRenderers"][0]["kustomize"]["patches"];
    let kustomization = json!({"resources": ["rendered.yaml"], "patches": patches});
    helm.write("rendered.yaml", rendered);
    helm.write("kustomization.yaml", kustomization.to_string());
    let patched = run(helm.beside(&tools::extra("kustomize")).arg("build")).succeeds();

    fs::create_dir_all(helm.home().join("patched/templates")).expect("a writable folder");
    helm.write("patched/Chart.yaml", METADATA);
    helm.write("patched/templates/all.yaml", patched.stdout);
    let arguments = [NAME, "./patched", "--disable-openapi-validation"];
    run(helm.command(verb).args(arguments)).succeeds();
}
