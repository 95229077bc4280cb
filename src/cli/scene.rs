//! The pipeline that every command runs: objects → (snapshot) → graph.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::console;
use crate::cluster::{Cluster, Snapshot};
use crate::config::Config;
use crate::manifest::{Inventory, Locator, Manifest, Object, Schemas, Unreadable};
use crate::report::{PointSummary, Report, snippet};
use crate::rules::{self, Finding, Location};
use crate::trust::{Deployment, Graph, Subject, World};

pub struct Scene {
    pub subject: Subject,
    pub input: Inventory,
    pub unreadable: Vec<Unreadable>,
    pub previous: Option<Inventory>,
    pub deployment: Deployment,
    pub config: Arc<Config>,
    pub now: Timestamp,
}

impl Scene {
    pub fn of_manifests(manifests: &[Manifest], namespace: Option<&str>, config: Arc<Config>, now: Timestamp) -> Self {
        let objects = manifests.iter().flat_map(|manifest| manifest.objects.iter().cloned()).collect();
        let unreadable = manifests.iter().flat_map(|manifest| manifest.unreadable.iter().cloned()).collect();
        Self { unreadable, ..Self::new(Subject::Manifests, Inventory::new(objects, namespace), config, now) }
    }

    pub fn new(subject: Subject, input: Inventory, config: Arc<Config>, now: Timestamp) -> Self {
        Self { subject, input, unreadable: Vec::new(), previous: None, deployment: Deployment::default(), config, now }
    }

    pub fn graph<'a>(&'a self, cluster: &'a Snapshot) -> Graph<'a> {
        Graph::build(World {
            subject: self.subject,
            input: &self.input,
            unreadable: &self.unreadable,
            previous: self.previous.as_ref(),
            cluster,
            deployment: &self.deployment,
            hints: &self.config.hints,
            now: self.now,
        })
    }
}

/// A cluster with what has been read of it, or no cluster at all.
pub struct View {
    pub cluster: Option<Cluster>,
    pub snapshot: Snapshot,
}

impl View {
    pub fn new(cluster: Option<Cluster>) -> Self {
        Self { snapshot: if cluster.is_some() { Snapshot::live() } else { Snapshot::offline() }, cluster }
    }

    /// The result of `read` once everything that it looks at has been fetched.
    pub fn read<T>(&mut self, read: impl Fn(&Snapshot) -> T) -> Result<T> {
        match &self.cluster {
            Some(cluster) => cluster.settle(&mut self.snapshot, read),
            None => Ok(read(&self.snapshot)),
        }
    }

    pub fn analyse<T>(&mut self, scene: &Scene, read: impl Fn(&Graph) -> T) -> Result<T> {
        self.read(|snapshot| read(&scene.graph(snapshot)))
    }
}

/// Runs the rules. Locations and the configuration are applied afterwards.
pub fn examine(graph: &Graph, with_chains: bool) -> Report {
    let findings = rules::check(graph);
    let blind_spots = graph.world.cluster.blind_spots();
    Report {
        trust_points: PointSummary::all(graph, &findings, with_chains),
        findings,
        notices: blind_spots.into_iter().map(|what| format!("{what}; caulk went on without it")).collect(),
        objects_checked: graph.world.input.objects().count() + graph.world.unreadable.len(),
        ..Report::default()
    }
}

pub fn apply_config(report: &mut Report, config: &Config) {
    report.findings =
        std::mem::take(&mut report.findings).into_iter().filter_map(|finding| config.apply(finding)).collect();
}

/// Gives each finding from `manifest` its line there.
pub fn locate<'a>(findings: impl IntoIterator<Item = &'a mut Finding>, manifest: &Manifest) {
    let mut locator = None;
    for finding in findings.into_iter().filter(|finding| finding.location.is_none()) {
        let Some(origin) = &finding.origin else { continue };
        let position = locator.get_or_insert_with(|| Locator::new(manifest)).find(origin, &finding.path);
        finding.location = Some(Location {
            file: manifest.file.to_string(),
            line: position.as_ref().map(|position| position.line),
            column: position.as_ref().map(|position| position.column),
            snippet: position
                .map(|position| snippet::entry(position.key, position.scalar.filter(|_| finding.may_show_value()))),
            values: None,
        });
    }
}

/// The objects of `--previous`.
pub fn read_previous(path: Option<&Path>) -> Result<Option<Vec<Arc<Object>>>> {
    let Some(path) = path else { return Ok(None) };
    let manifest = console::read_manifest(path, Schemas::Skip).context("--previous")?;
    if let (Some(unreadable), true) = (manifest.unreadable.first(), manifest.objects.is_empty()) {
        anyhow::bail!("--previous: {}:{}: {}", unreadable.file, unreadable.line, unreadable.problem);
    }
    Ok(Some(manifest.objects))
}
