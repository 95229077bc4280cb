//! What to change: one decision per trust point or field, as edits. No I/O happens here.

mod bundles;
pub mod disown;
mod family;
mod fields;
mod generate;
pub mod gitops;
mod key_names;
pub mod live_repair;
mod roll;
mod substitute;
mod supplied;
mod yielding;

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use globset::GlobMatcher;
use serde_json::Value;

pub use supplied::{SecretRef, Supplied};

use crate::manifest::{Action, Edit, Object, ObjectName, Origin, Path};
use crate::pki::Issuer;
use crate::rules::{Finding, Rule};
use crate::trust::{Graph, World};

const KEEP_ANNOTATION: &str = "caulk/keep";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum CaMode {
    /// Decide for each trust point by where its CA comes from
    #[default]
    Auto,
    /// Remove every bundle
    Remove,
    /// Use the cluster's bundle wherever there is one
    Live,
    /// Issue a CA and a certificate for each backend that has no writer
    Generate,
    /// Leave bundles and certificates as rendered
    Keep,
}

#[derive(Default)]
pub struct Options {
    pub mode: CaMode,
    pub supplied: Option<Supplied>,
    /// Present for [`CaMode::Generate`].
    pub issuer: Option<Issuer>,
    /// Empty for every object.
    pub select: Vec<GlobMatcher>,
    /// The edits go into files that people maintain, where a rename reads better than a mirror.
    pub edits_source: bool,
}

#[derive(Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    /// Objects that the render lacks.
    pub additions: Vec<Value>,
    /// What the user should know besides.
    pub notices: BTreeSet<String>,
}

/// One decision about one object.
pub struct Change {
    pub object: ObjectName,
    /// `None` for a live object.
    pub origin: Option<Origin>,
    /// The field that findings about this fault point at.
    pub about: Path,
    pub edits: Vec<Edit>,
    pub summary: String,
    repairs: Vec<&'static str>,
}

impl Change {
    fn new(object: &Object, path: Path, action: Action, summary: impl Into<String>) -> Self {
        Self {
            object: object.full_name(),
            origin: object.origin.clone(),
            about: path.clone(),
            edits: vec![Edit { path, action }],
            summary: summary.into(),
            repairs: Vec::new(),
        }
    }

    fn set(object: &Object, path: Path, value: impl Into<Value>, summary: impl Into<String>) -> Self {
        Self::new(object, path, Action::Set(value.into()), summary)
    }

    fn and(mut self, path: Path, action: Action) -> Self {
        self.edits.push(Edit { path, action });
        self
    }

    fn repairing(mut self, rules: &[&Rule]) -> Self {
        self.repairs.extend(rules.iter().map(|rule| rule.name));
        self
    }

    pub fn removes_bundle(&self) -> bool {
        self.edits.iter().any(|edit| edit.action == Action::Remove && edit.path.last_key() == Some("caBundle"))
    }
}

impl Plan {
    pub fn make(graph: &Graph, options: &Options) -> Result<Self> {
        let mut planner =
            Planner { world: graph.world, graph, options, plan: Self::default(), rolls: roll::Rolls::default() };
        planner.plan_bundles()?;
        planner.plan_fields();
        planner.plan_rolls();
        Ok(planner.plan)
    }

    pub fn edits(&self) -> impl Iterator<Item = (&Origin, &Edit)> {
        self.changes
            .iter()
            .flat_map(|change| change.edits.iter().filter_map(|edit| Some((change.origin.as_ref()?, edit))))
    }

    /// For each finding, the index of the change that repairs it.
    pub fn remedies(&self, findings: &[Finding]) -> Vec<Option<usize>> {
        let mut by_fault = HashMap::new();
        for (index, change) in self.changes.iter().enumerate() {
            by_fault.extend(
                change.repairs.iter().map(|&rule| ((rule, Some(&change.object), &change.origin, &change.about), index)),
            );
        }
        findings
            .iter()
            .map(|finding| {
                by_fault.get(&(finding.rule, finding.object.as_ref(), &finding.origin, &finding.path)).copied()
            })
            .collect()
    }
}

struct Planner<'p, 'a> {
    world: World<'a>,
    graph: &'p Graph<'a>,
    options: &'p Options,
    plan: Plan,
    rolls: roll::Rolls<'a>,
}

impl Planner<'_, '_> {
    fn may_edit(&self, object: &Object) -> bool {
        !is_kept(object) && (self.options.select.is_empty() || self.is_selected(object))
    }

    /// Whether `--select` names the object, which overrides some caution.
    fn is_selected(&self, object: &Object) -> bool {
        self.options.select.iter().any(|glob| glob.is_match(object.to_string()))
    }

    /// Adds a change, less any edit that would change nothing.
    fn add(&mut self, object: &Object, mut change: Change) {
        change.edits.retain(|edit| match (&edit.action, edit.path.get(&object.value)) {
            (Action::Set(value), present) => present != Some(value),
            (_, present) => present.is_some(),
        });
        if !change.edits.is_empty() {
            self.plan.changes.push(change);
        }
    }

    fn notify(&mut self, notice: impl Into<String>) {
        self.plan.notices.insert(notice.into());
    }
}

fn is_kept(object: &Object) -> bool {
    object.value["metadata"]["annotations"][KEEP_ANNOTATION] == true
        || object.annotation(KEEP_ANNOTATION) == Some("true")
}
