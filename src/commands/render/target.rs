//! Which cluster, if any, and how the output will be applied.

use std::path::Path;

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::Args;
use crate::chart::Chart;
use crate::cluster::Kubeconfig;
use crate::helm::{self, Caller, HelmCommand, KubeFlags, Operation, SecretLookups, Verb};
use crate::input::is_stdin;
use crate::manifest::Manifest;
use crate::trust::TlsSecret;

/// Where the post-renderer's output goes.
pub struct RenderTarget {
    /// `None` offline.
    pub cluster: Option<KubeFlags>,
    pub namespace: Option<String>,
    pub operation: Operation,
    pub doubt: Option<Doubt>,
    /// Helm, or a program that embeds it, is about to apply the output.
    pub is_deployed: bool,
}

/// No mode was chosen, and the named program may be about to apply the output to a live release.
pub enum Doubt {
    /// It started caulk itself, or is known to embed Helm.
    Likely(String),
    /// It started a script, as a CI job would too.
    Possible(String),
}

impl RenderTarget {
    /// Works it out from the flags, the calling program and the input.
    pub fn assess(
        args: &Args,
        caller: &Caller,
        manifest: &Manifest,
        started: Timestamp,
    ) -> Result<Self> {
        let is_piped = args.file.as_deref().is_none_or(is_stdin) && !manifest.is_resource_list;
        let is_helm4 = manifest
            .objects
            .iter()
            .any(|object| helm::is_from_helm4(object));
        if let Some(helm) = caller.helm() {
            let operation =
                Operation::of_command(&helm.command, is_helm4 || helm.is_helm4, helm.started);
            return Self::under_helm(args, &helm.command, operation, manifest);
        }
        let cluster = args.live.then(|| args.common.kube_flags()).transpose()?;
        let is_from_helm = is_helm4 || manifest.text().starts_with(b"---\n# Source: ");
        let is_other = matches!(caller, Caller::Other { .. });
        Ok(Self {
            namespace: cluster
                .as_ref()
                .map(namespace_of)
                .or(args.common.chosen_namespace()),
            cluster,
            operation: Operation {
                release: args.release.clone(),
                is_helm4,
                is_render: true,
                hides_hooks: is_other
                    && is_piped
                    && !is_helm4
                    && is_from_helm
                    && !manifest.objects.iter().any(|object| object.is_hook()),
                rendered_since: is_piped.then_some(match caller {
                    // It has rendered the chart at some time since it started.
                    Caller::Other { started, .. } => *started,
                    // In a pipe, Helm started when we did.
                    _ => started,
                }),
                ..Operation::default()
            },
            is_deployed: is_other && args.live,
            doubt: match caller {
                _ if !is_piped || args.live || args.offline => None,
                Caller::Other { program, .. } => Some(Doubt::Likely(program.clone())),
                Caller::FedShell { program, is_script } if *is_script || is_from_helm => {
                    Some(Doubt::Possible(program.clone()))
                }
                _ => None,
            },
        })
    }

    /// The target of Helm's `command`. caulk's flags choose only the mode, never the cluster.
    pub fn under_helm(
        args: &Args,
        command: &HelmCommand,
        operation: Operation,
        manifest: &Manifest,
    ) -> Result<Self> {
        refuse_contradictions(args, command)?;
        let is_deployed = command.verb != Verb::Template && !operation.is_preview;
        let has_cluster = args.live || !args.offline && command.verb != Verb::Template;
        let lookups = match &command.chart {
            Some(chart) if has_cluster && holds_a_certificate(manifest) => lookups_of(chart),
            _ => None,
        };
        Ok(Self {
            cluster: has_cluster.then(|| command.kube.clone()),
            namespace: Some(namespace_of(&command.kube)),
            operation: Operation {
                release: command.release.clone().or(args.release.clone()),
                is_preview: operation.is_preview && !args.live,
                lookups,
                ..operation
            },
            doubt: None,
            is_deployed,
        })
    }
}

/// Lookups matter only to a Secret with a certificate, and loading a chart takes time.
fn holds_a_certificate(manifest: &Manifest) -> bool {
    manifest.objects.iter().any(|object| {
        object.kind() == "Secret" && TlsSecret::read(object).certificates().next().is_some()
    })
}

/// The Secrets that `chart` looks up. `None` unless it is a local one that can be read.
fn lookups_of(chart: &Path) -> Option<SecretLookups> {
    if !chart.is_file() && !chart.join("Chart.yaml").is_file() {
        tracing::debug!("the chart is not local, so its lookups are unknown");
        return None;
    }
    let Ok(chart) = Chart::load(chart, &crate::platform::Checkout::EVERYTHING) else {
        tracing::debug!("the chart cannot be loaded, so its lookups are unknown");
        return None;
    };
    Some(chart.secret_lookups())
}

/// The namespace that `flags` choose. A broken kubeconfig is reported once the cluster is needed.
pub fn namespace_of(flags: &KubeFlags) -> String {
    Kubeconfig::read(flags).map_or_else(
        |_| flags.namespace.clone().unwrap_or("default".into()),
        |kubeconfig| kubeconfig.namespace(),
    )
}

fn refuse_contradictions(args: &Args, command: &HelmCommand) -> Result<()> {
    let (ours, theirs) = (&args.common, &command.kube);
    if let Some(namespace) = &ours.namespace {
        agree("--namespace", namespace, Some(&namespace_of(theirs)))?;
    }
    if let Some(context) = &ours.kube_context {
        agree(
            "--kube-context",
            context,
            Kubeconfig::read(theirs)?.context(),
        )?;
    }
    if let Some(path) = &ours.kubeconfig {
        let files: Vec<_> = Kubeconfig::files(theirs)
            .iter()
            .map(|path| resolved(path))
            .collect();
        agree("--kubeconfig", &resolved(path), Some(&files.join(", ")))?;
    }
    if let (Some(release), Some(helms)) = (&args.release, &command.release) {
        agree("--release", release, Some(helms))?;
    }
    Ok(())
}

fn agree(flag: &str, ours: &str, theirs: Option<&str>) -> Result<()> {
    if theirs == Some(ours) {
        return Ok(());
    }
    bail!(
        "{flag} {ours} contradicts Helm, which is using {}; give the flag to Helm, not to caulk",
        theirs.unwrap_or("none")
    )
}

fn resolved(path: &Path) -> String {
    let resolved = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    resolved.display().to_string()
}
