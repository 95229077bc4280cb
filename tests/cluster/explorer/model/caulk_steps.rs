//! What caulk does around the modelled Helm, through its real decisions.

use std::sync::Arc;

use caulk::apply::Method;
use caulk::cluster::Snapshot;
use caulk::context;
use caulk::helm::{ChartFacts, Operation, Release, SecretLookups, StoredChart};
use caulk::input::Inputs;
use caulk::judge::{self, Forecast, Session};
use caulk::manifest::Inventory;
use caulk::repair::prepare::{self, Moment, Preparation};
use caulk::repair::{self, Repairs};
use caulk::trust::Graph;

use super::{Manifest, Model};
use crate::support::helm::Mode;

impl Model<'_> {
    pub(super) fn post_render(&self, rendered: &Manifest, step: usize) -> Manifest {
        self.decided(&self.inputs(rendered, step))
    }

    /// The steps of `caulk upgrade` before Helm's. Returns the output, or `None` if there is
    /// nothing to repair.
    pub(super) fn prepare_upgrade(&mut self, rendered: &Manifest, step: usize) -> Option<Manifest> {
        let mut inputs = self.inputs(rendered, step);
        inputs.operation.is_prepared = true;
        let repairs = self.ask(&inputs, |graph| Repairs::make(graph, self.options).unwrap());
        let hand_over = repairs.of_last_manifest();
        if let Some(base) = self.base() {
            let edited = hand_over.applied_to(&self.inventory(&self.revisions[base].manifest));
            self.revisions[base].manifest = edited.shared_objects().to_vec();
        }
        let has_written = self.prepare(&inputs);
        (has_written || !repairs.is_empty()).then(|| self.decided_trusting_first(&inputs))
    }

    /// Whether there was a write to make.
    fn prepare(&mut self, inputs: &Inputs) -> bool {
        let mut session = Session::starting_from(None, self.snapshot());
        let writes = judge::preparations(&mut session, inputs, self.options).unwrap();
        self.change_owners(&writes);
        !writes.is_empty()
    }

    fn change_owners(&mut self, writes: &[Preparation]) {
        for write in writes {
            assert!(write.changes_only_owners());
            let (_, managers) = &write.fields[0];
            self.server
                .set_managed_fields(&write.live, managers.clone());
        }
    }

    fn decided_trusting_first(&mut self, inputs: &Inputs) -> Manifest {
        let output = self.decided(inputs);
        self.trust(&output, inputs.operation.clone(), Moment::BeforeHelm);
        output
    }

    /// What `caulk upgrade` does once Helm has rolled the revision `failed` back.
    pub(super) fn trust_again(&mut self, failed: usize) {
        let operation = Operation::next_upgrade(Some("hook".into()));
        self.trust(
            &self.revisions[failed].manifest.clone(),
            operation,
            Moment::AfterRollback,
        );
    }

    fn trust(&mut self, manifest: &Manifest, operation: Operation, moment: Moment) {
        let inputs = Inputs {
            operation,
            ..self.inputs(manifest, 0)
        };
        for write in self.ask(&inputs, |graph| prepare::trust(graph, self.options, moment)) {
            self.server.set_without_owning(&write.live, write.fields);
        }
    }

    /// What `caulk rollback` has Helm apply in place of `stored`.
    pub(super) fn corrected(&mut self, stored: &Manifest, chart_text: &str) -> Manifest {
        let as_rendered = self.edited(&self.rollback_inputs(stored), |graph| {
            repair::rollback::without_past_decisions(graph, chart_text)
        });
        let inputs = self.rollback_inputs(&as_rendered);
        self.prepare(&inputs);
        self.decided_trusting_first(&inputs)
    }

    /// Disowns the revisions from `oldest` on, all judged before any is rewritten.
    pub(super) fn disown_from(&mut self, oldest: usize) {
        let latest = self.stored_inputs(&self.revisions.last().expect("a revision").manifest);
        self.change_owners(&self.ask(&latest, repair::owners::writes));
        let disowned = self.revisions[oldest..].iter().map(|revision| {
            self.edited(&self.stored_inputs(&revision.manifest), |graph| {
                repair::disown::repairs_of_history(graph, &revision.chart_text)
            })
        });
        for (index, manifest) in disowned.collect::<Vec<_>>().into_iter().enumerate() {
            self.revisions[oldest + index].manifest = manifest;
        }
    }

    fn stored_inputs(&self, manifest: &Manifest) -> Inputs {
        Inputs {
            operation: Operation::next_upgrade(Some("hook".into())),
            ..self.inputs(manifest, 0)
        }
    }

    fn ask<T>(&self, inputs: &Inputs, question: impl FnOnce(&Graph) -> T) -> T {
        question(&Graph::build(inputs.context(&self.snapshot())))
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
        let plan = self.ask(inputs, plan);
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
                is_prepared: true,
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
            disowned_at: None,
            earlier_failures: Vec::new(),
            chart: StoredChart::of_text(self.revisions[base].chart_text.to_string()),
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
