//! Finds the hooks that Helm 3 hides from a bare post-renderer, by rendering the chart once more.

use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::cluster::Snapshot;
use crate::helm::{DryRun, HelmProcess, Verb, names_a_stream};
use crate::input::Inputs;
use crate::manifest::Object;
use crate::trust::TlsSecret;

/// The hooks, if the render has generated a certificate, on whose CA one of them may depend.
/// When they cannot be had, `inputs` says so.
pub fn find(helm: &HelmProcess, inputs: &mut Inputs) -> Option<Vec<Arc<Object>>> {
    let command = &helm.command;
    let matters = command.verb == Verb::Upgrade && command.runs_hooks && !command.dry_run;
    if !matters || !inputs.operation.hides_hooks || !has_generated_a_certificate(inputs) {
        return None;
    }
    let hooks =
        render(helm).inspect_err(|error| tracing::debug!("the hooks stay hidden: {error:#}"));
    inputs.operation.has_unseen_hooks = hooks.is_err();
    hooks.ok()
}

fn has_generated_a_certificate(inputs: &Inputs) -> bool {
    let (offline, mut secrets) = (Snapshot::offline(), inputs.objects.of_kind("Secret"));
    let context = inputs.context(&offline);
    secrets.any(|it| {
        TlsSecret::read(it)
            .certificates()
            .any(|it| context.is_fresh(it))
    })
}

fn render(helm: &HelmProcess) -> Result<Vec<Arc<Object>>> {
    let directory = &helm.command.kube.directory;
    ensure!(
        !helm
            .arguments
            .iter()
            .any(|word| names_a_stream(directory, word)),
        "a value comes from a pipe, which can be read only once"
    );
    let [_, hooks] = DryRun::of_process(helm)?
        .run(&helm.program, None)?
        .manifests()?;
    Ok(hooks.objects)
}
