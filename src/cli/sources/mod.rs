//! The inputs of `lint`, `graph` and `gitops`: from paths to scenes.

mod charts;
mod discover;
mod kustomize;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use rayon::prelude::*;

pub use discover::Unit;

use super::common::Common;
use super::console;
use super::scene::{self, Scene, View};
use crate::cluster::{Cluster, Kubeconfig};
use crate::config::Config;
use crate::helm::{Chart, Helm, KubeFlags, RenderOptions};
use crate::manifest::{Inventory, Manifest, Object, Schemas};
use crate::report::Report;
use crate::trust::Deployment;

#[derive(clap::Args)]
#[group(id = "sources")]
pub struct Args {
    /// Files, folders, charts or chart archives; `-` for standard input [default: .]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Render charts with this values file, in place of the configured and ci/ sets
    #[arg(short = 'f', long, value_name = "FILE")]
    values: Vec<PathBuf>,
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

/// One set of objects that are deployed together.
pub struct Set {
    pub manifests: Vec<Manifest>,
    pub scene: Scene,
    /// How the chart was rendered, if this is one.
    pub options: Option<RenderOptions>,
}

/// A unit, read or rendered.
pub struct Loaded<'a> {
    pub unit: &'a Unit,
    pub chart: Option<Chart>,
    pub sets: Vec<Set>,
}

pub struct Sources<'a> {
    args: &'a Args,
    common: &'a Common,
    helm: Helm,
    cluster: Option<KubeFlags>,
    namespace: Option<String>,
    previous: Option<Vec<Arc<Object>>>,
    started: Timestamp,
}

impl<'a> Sources<'a> {
    pub fn new(args: &'a Args, common: &'a Common) -> Result<Self> {
        let started = Timestamp::now();
        let cluster = args.live.then(|| common.kube_flags()).transpose()?;
        let namespace = cluster.as_ref().map(Kubeconfig::read).transpose()?.map(|kubeconfig| kubeconfig.namespace());
        let previous = scene::read_previous(args.previous.as_deref())?;
        Ok(Self {
            args,
            common,
            helm: Helm::find(),
            cluster,
            namespace: namespace.or(common.chosen_namespace()),
            previous,
            started,
        })
    }

    pub fn view(&self) -> View {
        View::new(self.cluster.clone().map(Cluster::new))
    }

    /// Runs `visit` on each unit, in parallel. One that fails adds an error, and the others go on.
    pub fn visit<T: Send>(&self, visit: impl Fn(&Loaded) -> Result<T> + Sync) -> Result<(Vec<T>, Report)> {
        let (units, errors) = discover::units(&self.args.paths, self.args.with_neighbours);
        let units = self.configure(units)?;
        let charts = units.iter().filter(|(unit, _)| matches!(unit, Unit::Chart(_))).count();
        let progress = if charts == 0 { ProgressBar::hidden() } else { ProgressBar::new(units.len() as u64) };
        progress.set_style(ProgressStyle::with_template("Rendering {pos}/{len} {wide_bar}")?);
        progress.tick();

        let visit_one = |(unit, config): &(Unit, Arc<Config>)| {
            let mut report = Report::default();
            let loaded = self.load(unit, config, &mut report);
            report.objects_checked =
                loaded.sets.iter().map(|set| set.scene.input.objects().count() + set.scene.unreadable.len()).sum();
            let result = visit(&loaded)
                .map_err(|error| report.errors.push(format!("{}: {error:#}", unit.path().display())))
                .ok();
            progress.inc(1);
            (result, report)
        };
        let outcomes: Vec<_> = units.par_iter().with_max_len(1).map(visit_one).collect();
        progress.finish_and_clear();

        let (mut results, mut report) = (Vec::new(), Report { errors, ..Report::default() });
        for (result, own) in outcomes {
            results.extend(result);
            report.absorb(own);
        }
        if report.objects_checked == 0 && report.errors.is_empty() && !self.args.allow_empty {
            report.errors.push(
                "nothing was checked: no chart or Kubernetes manifest was found; pass --allow-empty if that is fine"
                    .into(),
            );
        }
        Ok((results, Report { objects_checked: 0, ..report }))
    }

    fn configure(&self, units: Vec<Unit>) -> Result<Vec<(Unit, Arc<Config>)>> {
        let mut configs = HashMap::<Option<PathBuf>, Arc<Config>>::new();
        let mut configured = Vec::new();
        for unit in units {
            let path = self.common.config.clone().or_else(|| Config::find(unit.path()));
            if !configs.contains_key(&path) {
                configs
                    .insert(path.clone(), Arc::new(path.as_deref().map(Config::load).transpose()?.unwrap_or_default()));
            }
            let config = configs[&path].clone();
            let is_ignored = match &unit {
                Unit::Stdin => false,
                // An ignored file is still read with its neighbours, which may refer to its objects.
                Unit::Files(files) => files.iter().all(|file| config.ignores_all_of(file)),
                Unit::Chart(path) => config.ignores_all_of(path),
            };
            if !is_ignored {
                configured.push((unit, config));
            }
        }
        Ok(configured)
    }

    fn load<'u>(&self, unit: &'u Unit, config: &Arc<Config>, report: &mut Report) -> Loaded<'u> {
        let files = match unit {
            Unit::Chart(path) => return self.load_chart(unit, path, config, report),
            Unit::Stdin => &[PathBuf::from("-")][..],
            Unit::Files(files) => files,
        };
        let mut manifests = Vec::new();
        for file in files {
            let mut unheard = Report::default();
            let report = if *unit != Unit::Stdin && config.ignores_all_of(file) { &mut unheard } else { &mut *report };
            match console::read_manifest(file, Schemas::Parse) {
                Ok(manifest) => manifests.push(if *unit == Unit::Stdin {
                    manifest
                } else {
                    discover::without_strays(manifest, report)
                }),
                Err(error) => report.errors.push(format!("{error:#}")),
            }
        }
        // In a pipe, Helm started when we did.
        let deployment =
            Deployment { rendered_since: (*unit == Unit::Stdin).then_some(self.started), ..Deployment::default() };
        Loaded {
            unit,
            chart: None,
            sets: vec![self.set(manifests, self.namespace.as_deref(), config, deployment, None)],
        }
    }

    fn set(
        &self,
        manifests: Vec<Manifest>,
        namespace: Option<&str>,
        config: &Arc<Config>,
        deployment: Deployment,
        options: Option<RenderOptions>,
    ) -> Set {
        let scene = Scene {
            previous: self.previous.clone().map(|objects| Inventory::new(objects, namespace)),
            // Only Helm 4 follows the apply method that a release has recorded.
            deployment: Deployment { release: self.args.release.clone(), is_helm4: true, ..deployment },
            ..Scene::of_manifests(&manifests, namespace, config.clone(), self.common.now())
        };
        Set { manifests, scene, options }
    }
}
