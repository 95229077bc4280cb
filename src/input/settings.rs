//! The flags with which `lint`, `graph` and `gitops` name their inputs.

use std::path::PathBuf;

use jiff::Timestamp;

/// What to load, and how to render it. The command fills in the fields that are not flags.
#[derive(Clone, clap::Args)]
#[group(id = "sources")]
pub struct Settings {
    /// Files, folders, charts or chart archives; `-` for standard input [default: .]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Pass over the paths that match, as in .gitignore but without `!`
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// Let Helm download the dependencies that a chart lacks, into a private copy
    #[arg(long)]
    pub dependency_build: bool,
    /// Render charts with this values file, in place of the configured and ci/ sets
    #[arg(short = 'f', long, value_name = "FILE")]
    pub values: Vec<PathBuf>,
    /// Set a value in every render
    #[arg(long, value_name = "K=V")]
    pub set: Vec<String>,
    /// The release name to render charts under
    #[arg(long, value_name = "NAME")]
    pub release: Option<String>,
    /// The Kubernetes version that templates see
    #[arg(long, value_name = "V")]
    pub kube_version: Option<String>,
    /// API versions that templates see
    #[arg(long, value_name = "V")]
    pub api_versions: Vec<String>,
    /// Also read the cluster
    #[arg(long)]
    pub live: bool,
    /// What this is an upgrade of: a git revision, a chart folder or archive, or a manifest
    #[arg(long, value_name = "WHAT")]
    pub previous: Option<PathBuf>,
    /// Succeed when there is nothing to check
    #[arg(long)]
    pub allow_empty: bool,
    /// As the pre-commit hook: check the files in their chart or folder, and fail only for them
    #[arg(long)]
    pub with_neighbours: bool,
    #[arg(skip)]
    pub namespace: Option<String>,
    /// `None` finds the nearest one for each input.
    #[arg(skip)]
    pub config: Option<PathBuf>,
    /// `None` for the real clock.
    #[arg(skip)]
    pub now: Option<Timestamp>,
    #[arg(skip = Depth::Listed)]
    pub depth: Depth,
}

/// With which values a chart is rendered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Those of the flags, the configuration and `ci/`.
    Listed,
    /// Also those of the Flux and Argo CD objects among the inputs.
    Deployed,
    /// Also those that switch on each webhook and APIService.
    Explored,
}
