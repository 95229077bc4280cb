//! What caulk does around the modelled Helm, through its real decisions.

use std::sync::Arc;

use caulk::apply::Method;
use caulk::cluster::Snapshot;
use caulk::context;
use caulk::helm::{ChartFacts, Operation, Release, SecretLookups, StoredChart};
use caulk::input::Inputs;
use caulk::judge::{self, Forecast, Session};
use caulk::manifest::Inventory;
use caulk::repair::{self, Repairs};
use caulk::trust::Graph;

use super::{Manifest, Model};
use crate::explorer::target::bundle_paths;
use crate::support::helm::Mode;

impl Model<'_> {
    pub(super) fn post_render(&self, rendered: &Manifest, step: usize) -> Manifest {
        self.decided(&self.inputs(rendered, step))
    }

    pub(super) fn prepare(&mut self, inputs: &Inputs) {
        let mut session = Session::starting_from(None, self.snapshot());
        for write in judge::preparations(&mut session, inputs, self.options).expect("a plan") {
            assert_eq!(write.path.last_key(), Some("managedFields"));
            self.server.set_managed_fields(&write.live, write.value);
        }
    }

    /// What `caulk rollback` has Helm apply in place of `stored`.
    pub(super) fn corrected(&mut self, stored: &Manifest, rendered: &Manifest) -> Manifest {
        let as_rendered = self.edited(&self.rollback_inputs(stored), |graph| {
            repair::rollback::without_past_decisions(graph, &chart_text(rendered))
        });
        let inputs = self.rollback_inputs(&as_rendered);
        self.prepare(&inputs);
        self.decided(&inputs)
    }

    pub(super) fn disown_latest(&mut self) {
        let latest = self.revisions.len() - 1;
        let revision = &self.revisions[latest];
        let operation = Operation::next_upgrade(Some("hook".into()));
        let inputs = Inputs {
            operation,
            ..self.inputs(&revision.manifest, 0)
        };
        self.revisions[latest].manifest = self.edited(&inputs, |graph| {
            repair::disown::repairs(graph, &chart_text(&revision.rendered))
        });
    }

    /// What `caulk plan` says of applying `manifest`, when the server gives no dry run.
    pub(super) fn forecast_upgrade(&mut self, manifest: &Manifest, step: usize) {
        self.verdict = self.forecasts.then(|| {
            let mut inputs = self.inputs(manifest, step);
            inputs.operation.hides_hooks = false;
            inputs.operation.chart = Some(ChartFacts::default());
            Forecast::of(inputs.context(&self.snapshot())).verdict()
        });
    }

    /// What `plan` and `audit` say of a rollback to `manifest`. They judge one without flags.
    pub(super) fn forecast_rollback(&mut self, manifest: &Manifest) {
        let has_flags = matches!(self.mode, Mode::Helm3Force | Mode::Helm4ForceConflicts);
        self.verdict = (self.forecasts && !has_flags).then(|| {
            let (inputs, snapshot) = (self.rollback_inputs(manifest), self.snapshot());
            let (context, server_side) =
                (inputs.context(&snapshot), self.method().is_server_side());
            Forecast::of_rollback(context, &inputs.objects, server_side).verdict()
        });
    }

    fn decided(&self, inputs: &Inputs) -> Manifest {
        self.edited(inputs, |graph| {
            Repairs::make(graph, self.options).expect("a plan")
        })
    }

    fn edited(&self, inputs: &Inputs, plan: impl FnOnce(&Graph) -> Repairs) -> Manifest {
        let plan = plan(&Graph::build(inputs.context(&self.snapshot())));
        plan.applied_to(&inputs.objects).shared_objects().to_vec()
    }

    fn rollback_inputs(&self, manifest: &Manifest) -> Inputs {
        let upgrade = self.inputs(manifest, 0);
        Inputs {
            previous: self
                .revisions
                .last()
                .map(|latest| self.inventory(&latest.manifest)),
            operation: Operation {
                hides_hooks: true,
                skips_hooks: true,
                rendered_since: None,
                ..upgrade.operation
            },
            ..upgrade
        }
    }

    fn inventory(&self, manifest: &Manifest) -> Inventory {
        Inventory::new(manifest.clone(), Some(&self.place.namespace))
    }

    fn snapshot(&self) -> Snapshot {
        let snapshot = Snapshot::of_objects(self.server.objects());
        let Some(base) = self.base() else {
            return snapshot;
        };
        let release = Release {
            revision: base as u64 + 1,
            objects: self.inventory(&self.revisions[base].manifest),
            attempts: self.revisions[base + 1..]
                .iter()
                .map(|failed| self.inventory(&failed.manifest))
                .collect(),
            has_failed: self.has_failed(),
            server_side: self.method().is_server_side(),
            chart: StoredChart::of_text(chart_text(&self.revisions[base].rendered)),
        };
        let earlier = self.revisions[..base]
            .iter()
            .rev()
            .map(|earlier| self.inventory(&earlier.manifest));
        snapshot.with_release(&self.place.namespace, "hook", release, earlier)
    }

    pub(super) fn inputs(&self, manifest: &Manifest, step: usize) -> Inputs {
        let is_install = self.revisions.is_empty();
        let is_helm4 =
            self.method().is_server_side() || self.mode == Mode::Helm3Then4 && !is_install;
        let operation = Operation {
            release: Some("hook".into()),
            is_install,
            is_helm4,
            hides_hooks: !is_helm4,
            replaces: self.method() == Method::Replace,
            forces_conflicts: self.method() == Method::ForcedServerSide,
            rendered_since: Some(self.pairs.start_of(step)),
            lookups: Some(SecretLookups::default()),
            ..Operation::default()
        };
        Inputs {
            operation,
            ..Inputs::new(
                context::Mode::Manifests,
                self.inventory(manifest),
                Arc::default(),
                self.pairs.now,
            )
        }
    }
}

/// As much of the stored chart as a decision looks at.
fn chart_text(rendered: &Manifest) -> String {
    let mut text = String::from("chart");
    for object in rendered {
        text += &object.value["data"].to_string();
        if let Some(bundle) = bundle_paths(&object.value).first() {
            text += &bundle.read(&object.value).to_string();
        }
    }
    text
}
