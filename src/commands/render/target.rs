//! Which cluster, if any, and how the output will be applied.

use std::path::Path;

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::Args;
use crate::chart::Chart;
use crate::cluster::Kubeconfig;
use crate::helm::{self, Caller, HelmProcess, KubeFlags, Operation, SecretLookups, Verb};
use crate::input::is_stdin;
use crate::manifest::Manifest;
use crate::trust::TlsSecret;

pub struct RenderTarget {
    /// `None` offline.
    pub cluster: Option<KubeFlags>,
    pub namespace: Option<String>,
    pub operation: Operation,
    pub doubt: Option<Doubt>,
}

/// No mode was chosen, and the named program may be about to apply the output to a live release.
pub enum Doubt {
    /// It started caulk itself, or is known to embed Helm.
    Likely(String),
    /// It started a script, as a CI job would too.
    Possible(String),
}

impl RenderTarget {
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
            return Self::under_helm(args, helm, manifest, is_helm4 || helm.is_helm4);
        }
        let cluster = args.live.then(|| args.common.kube_flags()).transpose()?;
        let is_from_helm = is_helm4 || manifest.text().starts_with(b"---\n# Source: ");
        let is_other = matches!(caller, Caller::Other(_));
        Ok(Self {
            namespace: cluster
                .as_ref()
                .map(namespace_of)
                .or(args.common.chosen_namespace()),
            cluster,
            operation: Operation {
                release: args.release.clone(),
                is_helm4,
                hides_hooks: is_other
                    && is_piped
                    && !is_helm4
                    && is_from_helm
                    && !manifest.objects.iter().any(|object| object.is_hook()),
                // In a pipe, Helm started when we did.
                rendered_since: is_piped.then_some(started),
                ..Operation::default()
            },
            doubt: match caller {
                _ if !is_piped || args.live || args.offline => None,
                Caller::Other(program) => Some(Doubt::Likely(program.clone())),
                Caller::FedShell { program, is_script } if *is_script || is_from_helm => {
                    Some(Doubt::Possible(program.clone()))
                }
                _ => None,
            },
        })
    }

    /// Our flags choose only the mode; the cluster is always Helm's.
    fn under_helm(
        args: &Args,
        helm: &HelmProcess,
        manifest: &Manifest,
        is_helm4: bool,
    ) -> Result<Self> {
        let command = &helm.command;
        refuse_contradictions(args, helm)?;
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
                is_install: command.verb == Verb::Install,
                is_helm4,
                replaces: command.replaces,
                server_side: command.server_side,
                hides_hooks: !is_helm4,
                skips_hooks: !command.runs_hooks,
                is_preview: command.dry_run && !args.live,
                rendered_since: Some(helm.started),
                forces_conflicts: command.forces_conflicts,
                lookups,
                ..Operation::default()
            },
            doubt: None,
        })
    }
}

/// Lookups matter only to a Secret with a certificate, and loading a chart takes time.
fn holds_a_certificate(manifest: &Manifest) -> bool {
    manifest.objects.iter().any(|object| {
        object.kind() == "Secret" && TlsSecret::read(object).certificates().next().is_some()
    })
}

/// `None` unless the chart is a local one that can be read.
pub fn lookups_of(chart: &Path) -> Option<SecretLookups> {
    if !chart.is_file() && !chart.join("Chart.yaml").is_file() {
        tracing::debug!("the chart is not local, so its lookups are unknown");
        return None;
    }
    let Ok(chart) = Chart::load(chart) else {
        tracing::debug!("the chart cannot be loaded, so its lookups are unknown");
        return None;
    };
    Some(chart.secret_lookups())
}

/// A broken kubeconfig matters only once the cluster is needed, and is reported then.
pub fn namespace_of(flags: &KubeFlags) -> String {
    Kubeconfig::read(flags).map_or_else(
        |_| flags.namespace.clone().unwrap_or("default".into()),
        |kubeconfig| kubeconfig.namespace(),
    )
}

fn refuse_contradictions(args: &Args, helm: &HelmProcess) -> Result<()> {
    let (ours, theirs) = (&args.common, &helm.command.kube);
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
    if let (Some(release), Some(helms)) = (&args.release, &helm.command.release) {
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
