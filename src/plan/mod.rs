//! What to change: one decision per trust point or field, as edits. No I/O happens here.

mod bundles;
mod ca_groups;
mod change;
pub mod disown;
mod fields;
mod generate;
pub mod gitops;
mod key_names;
pub mod live_repair;
mod restarts;
mod substitute;
mod supplied;
mod yielding;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use globset::GlobMatcher;
use serde_json::Value;

pub use change::{Change, describe};
pub use supplied::{SecretRef, Supplied};

use crate::manifest::{Action, Edit, FieldPath, Inventory, Object, ObjectName, Origin};
use crate::pki::Issuer;
use crate::trust::{Context, Graph};

/// Stands for the file of an object that the render lacked.
const ADDED_BY_CAULK: &str = "<added by caulk>";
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

impl Plan {
    pub fn make(graph: &Graph, options: &Options) -> Result<Self> {
        let mut planner = Planner {
            context: graph.context,
            graph,
            options,
            plan: Self::default(),
            restarts: restarts::Restarts::default(),
        };
        planner.plan_bundles()?;
        planner.plan_fields();
        planner.plan_rolls();
        Ok(planner.plan)
    }

    pub fn edits(&self) -> impl Iterator<Item = (&Origin, &Edit)> {
        self.changes.iter().flat_map(|change| {
            change
                .edits
                .iter()
                .filter_map(|edit| Some((change.origin.as_ref()?, edit)))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.additions.is_empty()
    }

    /// The index of the change that is about each field.
    pub fn changes_by_field(
        &self,
    ) -> HashMap<(Option<&ObjectName>, &Option<Origin>, &FieldPath), usize> {
        let changes = self.changes.iter().enumerate();
        changes
            .map(|(index, change)| ((Some(&change.object), &change.origin, &change.about), index))
            .collect()
    }

    /// The changes whose index is chosen.
    pub fn only(&self, is_chosen: impl Fn(usize) -> bool) -> Self {
        let chosen = self
            .changes
            .iter()
            .enumerate()
            .filter(|&(index, _)| is_chosen(index));
        Self {
            changes: chosen.map(|(_, change)| change.clone()).collect(),
            ..Self::default()
        }
    }

    /// The objects as they will be.
    pub fn applied_to(&self, objects: &Inventory) -> Inventory {
        let mut edits = HashMap::<_, Vec<&Edit>>::new();
        for change in &self.changes {
            edits
                .entry((&change.origin, change.object.clone()))
                .or_default()
                .extend(&change.edits);
        }
        let mut edited = Vec::new();
        for object in objects.shared_objects() {
            let Some(edits) = edits.get(&(&object.origin, object.full_name())) else {
                edited.push(object.clone());
                continue;
            };
            let mut value = object.value.clone();
            for edit in edits {
                edit.apply_to(&mut value);
            }
            edited.push(Arc::new(Object::new(value, object.origin.clone())));
        }
        for (document, value) in self.additions.iter().enumerate() {
            let origin = Origin {
                file: ADDED_BY_CAULK.into(),
                document,
                path: FieldPath::default(),
            };
            edited.push(Arc::new(Object::new(value.clone(), Some(origin))));
        }
        Inventory::new(edited, objects.namespace())
    }
}

struct Planner<'p, 'a> {
    context: Context<'a>,
    graph: &'p Graph<'a>,
    options: &'p Options,
    plan: Plan,
    restarts: restarts::Restarts<'a>,
}

impl Planner<'_, '_> {
    fn may_edit(&self, object: &Object) -> bool {
        !is_opted_out(object) && (self.options.select.is_empty() || self.is_selected(object))
    }

    /// Whether `--select` names the object, which overrides some caution.
    fn is_selected(&self, object: &Object) -> bool {
        self.options
            .select
            .iter()
            .any(|glob| glob.is_match(object.to_string()))
    }

    /// Adds a change, less any edit that would change nothing.
    fn add(&mut self, object: &Object, mut change: Change) {
        change
            .edits
            .retain(|edit| match (&edit.action, edit.path.get(&object.value)) {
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

fn is_opted_out(object: &Object) -> bool {
    object.value["metadata"]["annotations"][KEEP_ANNOTATION] == true
        || object.annotation(KEEP_ANNOTATION) == Some("true")
}
