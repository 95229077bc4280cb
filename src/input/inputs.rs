//! One set of objects, with all that is known of how they will be deployed.

use std::sync::Arc;

use jiff::Timestamp;

use crate::cluster::Snapshot;
use crate::config::Config;
use crate::context::{Context, Mode};
use crate::helm::Operation;
use crate::manifest::{Inventory, Manifest, Object, Unreadable};

/// The objects that the rules run on, with all that is known of how they will be deployed.
pub struct Inputs {
    pub mode: Mode,
    pub objects: Inventory,
    pub unreadable: Vec<Unreadable>,
    /// The last manifest as the user gave it, in place of Helm's record.
    pub previous: Option<Inventory>,
    /// The hooks that Helm 3 hides, from another render of the same chart.
    pub hidden_hooks: Vec<Arc<Object>>,
    pub operation: Operation,
    pub config: Arc<Config>,
    pub now: Timestamp,
}

impl Inputs {
    /// Inputs with no previous manifest, and nothing known of the Helm operation.
    pub fn new(mode: Mode, objects: Inventory, config: Arc<Config>, now: Timestamp) -> Self {
        Self {
            mode,
            objects,
            unreadable: Vec::new(),
            previous: None,
            hidden_hooks: Vec::new(),
            operation: Operation::default(),
            config,
            now,
        }
    }

    /// The objects of `manifests`, for a release in `namespace`.
    pub fn of_manifests(
        manifests: &[Manifest],
        namespace: Option<&str>,
        config: Arc<Config>,
        now: Timestamp,
    ) -> Self {
        let (mut objects, mut unreadable) = (Vec::new(), Vec::new());
        for manifest in manifests {
            objects.extend_from_slice(&manifest.objects);
            unreadable.extend_from_slice(&manifest.unreadable);
        }
        let objects = Inventory::new(objects, namespace);
        Self {
            unreadable,
            ..Self::new(Mode::Manifests, objects, config, now)
        }
    }

    /// How many objects and unreadable documents there are.
    pub fn size(&self) -> usize {
        self.objects.objects().count() + self.unreadable.len()
    }

    /// These inputs together with what has been read of the cluster.
    pub fn context<'a>(&'a self, cluster: &'a Snapshot) -> Context<'a> {
        Context {
            mode: self.mode,
            input: &self.objects,
            unreadable: &self.unreadable,
            previous: self.previous.as_ref(),
            hidden_hooks: &self.hidden_hooks,
            cluster,
            dry_runs: None,
            operation: &self.operation,
            hints: &self.config.hints,
            kept_fields: &self.config.kept_fields,
            now: self.now,
        }
    }
}
