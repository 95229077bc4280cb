//! One set of objects, with all that is known of how they will be deployed.

use std::sync::Arc;

use jiff::Timestamp;

use crate::cluster::Snapshot;
use crate::config::Config;
use crate::context::{Context, Mode};
use crate::helm::Operation;
use crate::manifest::{Inventory, Manifest, Unreadable};

/// The objects that the rules run on, with all that is known of how they will be deployed.
#[derive(Clone)]
pub struct Inputs {
    pub mode: Mode,
    pub objects: Inventory,
    pub unreadable: Vec<Unreadable>,
    /// The last manifest as the user gave it, in place of Helm's record.
    pub previous: Option<Inventory>,
    /// Another render of the same chart and values.
    pub other_render: Option<Arc<Inventory>>,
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
            other_render: None,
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
            other_render: self.other_render.as_deref(),
            cluster,
            dry_runs: None,
            operation: &self.operation,
            hints: &self.config.hints,
            kept_fields: &self.config.kept_fields,
            now: self.now,
        }
    }
}
