//! What to change: one decision per trust point or field, as edits. No I/O happens here.

mod accounts;
mod bundles;
mod ca_groups;
mod change;
mod contested;
pub mod disown;
pub mod embedded;
mod generate;
mod generated;
mod hand_over;
mod key_names;
pub mod live_repair;
mod options;
mod orphans;
mod output;
mod overrides;
pub mod owners;
pub mod prepare;
mod random_values;
mod regenerated;
mod repairer;
mod restarts;
pub mod rollback;
mod rotation;
mod stale_pods;
pub mod substitute;
mod supplied;
mod wanted;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

pub use change::{Change, describe};
pub use options::{CaMode, Options};
use repairer::Repairer;
pub use repairer::is_opted_out;
pub use supplied::{SecretRef, Supplied};

use crate::context::Context;
use crate::manifest::{Edit, FieldPath, Inventory, Object, ObjectName, Origin};
use crate::trust::Graph;

/// Stands for the file of an object that the render lacked.
const ADDED_BY_CAULK: &str = "<added by caulk>";

/// Everything that caulk changes in one input, and what it tells the user about that.
#[derive(Default)]
pub struct Repairs {
    pub changes: Vec<Change>,
    /// Objects that the render lacks.
    pub additions: Vec<Value>,
    /// Edits to the last manifest, after which the output need not hold a live value.
    pub hand_over: Vec<Change>,
    /// What the user should know besides.
    pub notices: BTreeSet<String>,
    /// Why each decision was made, for the debug log.
    pub reasons: Vec<String>,
}

type Pass = fn(&mut Repairer) -> Result<()>;

impl Repairs {
    /// Decides all repairs, in passes that each see the result of those before. Secrets come first,
    /// because the rest depends on what backends mount.
    pub fn make(graph: &Graph, options: &Options) -> Result<Self> {
        let passes: [Pass; 3] = [
            |repairer| {
                repairer.keep_random_values();
                Ok(())
            },
            |repairer| {
                repairer.generate_pairs()?;
                repairer.keep_regenerated_pairs();
                repairer.yield_secret_keys();
                Ok(())
            },
            |repairer| {
                let outcomes = repairer.repair_bundles()?;
                repairer.repair_accounts();
                repairer.remove_orphans();
                repairer.yield_other_fields();
                repairer.restart_stale_pods(&outcomes);
                Ok(())
            },
        ];
        let (mut repairs, mut secrets) = (Self::default(), HashMap::new());
        for pass in passes {
            let run = |graph: &Graph| -> Result<_> {
                let mut repairer = Repairer::new(graph, options, secrets);
                pass(&mut repairer)?;
                Ok(repairer.finish())
            };
            let later;
            (later, secrets) = if repairs.is_empty() {
                run(graph)?
            } else {
                let input = &repairs.applied_to(graph.context.input);
                run(&Graph::build(Context {
                    input,
                    ..graph.context
                }))?
            };
            repairs = repairs.followed_by(later);
        }
        rotation::insist(graph, options, &mut repairs)?;
        Ok(repairs)
    }

    /// Appends `later`, whose edits replace earlier ones to the same field.
    fn followed_by(mut self, later: Self) -> Self {
        let replaced: HashSet<_> = later
            .edits()
            .map(|(origin, edit)| (Some(origin.clone()), edit.path.clone()))
            .collect();
        for change in &mut self.changes {
            change
                .edits
                .retain(|edit| !replaced.contains(&(change.origin.clone(), edit.path.clone())));
        }
        self.changes.retain(|change| !change.edits.is_empty());
        self.changes.extend(later.changes);
        self.additions.extend(later.additions);
        self.hand_over.extend(later.hand_over);
        self.notices.extend(later.notices);
        self.reasons.extend(later.reasons);
        self
    }

    /// Each edit to an object of the input, with the place where that object was read.
    pub fn edits(&self) -> impl Iterator<Item = (&Origin, &Edit)> {
        self.changes.iter().flat_map(|change| {
            let edits = change.edits.iter();
            edits.filter_map(|edit| Some((change.origin.as_ref()?, edit)))
        })
    }

    /// The edits of [`Self::hand_over`], as repairs of the last manifest.
    pub fn of_last_manifest(&self) -> Self {
        Self {
            changes: self.hand_over.clone(),
            ..Self::default()
        }
    }

    /// Whether the output is the same as the input.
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
        let chosen = (0..self.changes.len()).filter(|&index| is_chosen(index));
        Self {
            changes: chosen.map(|index| self.changes[index].clone()).collect(),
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
            edited.push(Arc::new(object.with_value(value)));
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
