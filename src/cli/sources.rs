//! The flags with which `lint`, `graph` and `gitops` name their inputs.

use std::path::PathBuf;

use anyhow::Result;

use super::common::Common;
use crate::cluster::{Cluster, Kubeconfig};
use crate::input::{Depth, InputLoader, Settings};

#[derive(clap::Args)]
#[group(id = "sources")]
pub struct Args {
    /// Files, folders, charts or chart archives; `-` for standard input [default: .]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Pass over the paths that match, as in .gitignore but without `!`
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Let Helm download the dependencies that a chart lacks, into a private copy
    #[arg(long)]
    dependency_build: bool,
    /// Render charts with this values file, in place of the configured and ci/ sets
    #[arg(short = 'f', long, value_name = "FILE")]
    pub values: Vec<PathBuf>,
    /// Set a value in every render
    #[arg(long, value_name = "K=V")]
    set: Vec<String>,
    /// The release name to render charts under
    #[arg(long, value_name = "NAME")]
    pub release: Option<String>,
    /// The Kubernetes version that templates see
    #[arg(long, value_name = "V")]
    kube_version: Option<String>,
    /// API versions that templates see
    #[arg(long, value_name = "V")]
    api_versions: Vec<String>,
    /// Also read the cluster
    #[arg(long)]
    pub live: bool,
    /// The last manifest, to see what an upgrade would leave behind
    #[arg(long, value_name = "FILE")]
    previous: Option<PathBuf>,
    /// Succeed when there is nothing to check
    #[arg(long)]
    allow_empty: bool,
    /// Check a loose manifest together with the others in its folder
    #[arg(long)]
    with_neighbours: bool,
}

impl Args {
    /// The loader of these inputs, and the cluster if `--live` asks for it.
    pub fn open(&self, common: &Common) -> Result<(InputLoader, Option<Cluster>)> {
        self.open_to(Depth::Listed, common)
    }

    pub fn open_to(&self, depth: Depth, common: &Common) -> Result<(InputLoader, Option<Cluster>)> {
        // Only the values of the real release can be compared with that release.
        let is_compared = self.live || self.previous.is_some();
        let (namespace, cluster) = if self.live {
            let flags = common.kube_flags()?;
            (
                Some(Kubeconfig::read(&flags)?.namespace()),
                Some(Cluster::new(flags)),
            )
        } else {
            (common.chosen_namespace(), None)
        };
        let loader = InputLoader::new(Settings {
            paths: self.paths.clone(),
            exclude: self.exclude.clone(),
            may_download: self.dependency_build,
            depth: if is_compared {
                depth.min(Depth::Deployed)
            } else {
                depth
            },
            values: self.values.clone(),
            set: self.set.clone(),
            release: self.release.clone(),
            namespace,
            kube_version: self.kube_version.clone(),
            api_versions: self.api_versions.clone(),
            previous: self.previous.clone(),
            config: common.config.clone(),
            allow_empty: self.allow_empty,
            with_neighbours: self.with_neighbours,
            now: common.now,
        })?;
        Ok((loader, cluster))
    }
}
