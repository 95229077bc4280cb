//! Helm in memory, with caulk's real decisions as its post-renderer.

mod caulk_steps;

use std::sync::Arc;

use caulk::apply::Method;
use caulk::judge::Verdict;
use caulk::manifest::{FieldPath, Fields, Object, Origin};
use caulk::repair::Options;
use serde_json::{Value, json};

use crate::explorer::chart::{Chart, Place, RESTARTED_AT, Way, object};
use crate::explorer::pairs::Pairs;
use crate::explorer::server::{Server, pod_annotation};
use crate::explorer::stage::{Cluster, Deploy, Tool};
use crate::explorer::target::{Target, bundle_paths};
use crate::support::certificates::Pair;
use crate::support::helm::Mode;

pub type Manifest = Vec<Arc<Object>>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Deployed,
    Superseded,
    Failed,
}

#[derive(Clone)]
struct Revision {
    manifest: Manifest,
    /// As much of the stored chart as a decision looks at.
    chart_text: Arc<str>,
    status: Status,
}

#[derive(Clone)]
pub struct Model<'a> {
    pub server: Server,
    /// In place of caulk's own options, to show that a wrong decision is found.
    pub options: &'a Options,
    /// An upgrade had no deployed revision to start from.
    pub has_built_on_a_failure: bool,
    /// Whether to ask, at each operation, what `caulk plan` would say.
    pub forecasts: bool,
    /// What it said of the last operation.
    pub verdict: Option<Verdict>,
    mode: Mode,
    place: &'a Place,
    pairs: &'a Pairs,
    revisions: Vec<Revision>,
}

impl<'a> Model<'a> {
    pub fn new(mode: Mode, options: &'a Options, place: &'a Place, pairs: &'a Pairs) -> Self {
        Self {
            server: Server::default(),
            options,
            has_built_on_a_failure: false,
            forecasts: false,
            verdict: None,
            mode,
            place,
            pairs,
            revisions: Vec::new(),
        }
    }

    pub fn last_manifest(&self) -> Vec<&Value> {
        self.revisions
            .last()
            .expect("a revision")
            .manifest
            .iter()
            .map(|object| &*object.value)
            .collect()
    }

    pub fn has_failed(&self) -> bool {
        self.revisions
            .last()
            .is_some_and(|latest| latest.status == Status::Failed)
    }

    /// The deployed revision, else the latest.
    fn base(&self) -> Option<usize> {
        let deployed = self
            .revisions
            .iter()
            .rposition(|revision| revision.status == Status::Deployed);
        deployed.or(self.revisions.len().checked_sub(1))
    }

    fn method(&self) -> Method {
        match self.mode {
            Mode::Helm3Force if !self.revisions.is_empty() => Method::Replace,
            Mode::Helm3 | Mode::Helm3Force | Mode::Helm3Then4 => Method::ThreeWayPatch,
            Mode::Helm4 => Method::ServerSide,
            Mode::Helm4ForceConflicts => Method::ForcedServerSide,
        }
    }

    /// Objects that only `base` has are deleted last, and not at all after a conflict.
    fn apply(&mut self, base: Option<usize>, manifest: &Manifest) -> bool {
        let (method, namespace) = (self.method(), &self.place.namespace);
        let last = base
            .map(|base| self.revisions[base].manifest.clone())
            .unwrap_or_default();
        let mut is_applied = true;
        for object in manifest {
            let stored = last.iter().find(|stored| stored.kind() == object.kind());
            is_applied &= self
                .server
                .apply(object, stored.map(Arc::as_ref), method, namespace);
        }
        for dropped in last.iter().filter(|stored| {
            is_applied && manifest.iter().all(|object| object.kind() != stored.kind())
        }) {
            self.server.delete(dropped);
        }
        is_applied
    }

    /// A rollback, which starts from the latest revision even if that has failed.
    fn apply_revision(&mut self, target: Revision) -> bool {
        let latest = self.revisions.len() - 1;
        let is_applied = self.apply(Some(latest), &target.manifest);
        if !is_applied {
            self.revisions[latest].status = Status::Superseded;
        }
        self.push(target.manifest, target.chart_text, is_applied);
        is_applied
    }

    fn push(&mut self, manifest: Manifest, chart_text: Arc<str>, has_succeeded: bool) {
        for revision in self
            .revisions
            .iter_mut()
            .filter(|revision| has_succeeded && revision.status == Status::Deployed)
        {
            revision.status = Status::Superseded;
        }
        let status = if has_succeeded {
            Status::Deployed
        } else {
            Status::Failed
        };
        self.revisions.push(Revision {
            manifest,
            chart_text,
            status,
        });
    }
}

impl Cluster for Model<'_> {
    fn deploy(&mut self, chart: &Chart, how: Deploy) -> bool {
        let pair = if chart.way == Way::GenCa {
            &self.pairs.generated[how.step]
        } else {
            &self.pairs.fixed[chart.edition]
        };
        let mut rendered = Manifest::new();
        for (document, value) in chart
            .objects(self.place, &pair.secret_data())
            .into_iter()
            .enumerate()
        {
            let origin = Origin {
                file: "chart".into(),
                document,
                path: FieldPath::default(),
            };
            rendered.push(Arc::new(Object::new(value, Some(origin))));
        }
        let (base, first_new) = (self.base(), self.revisions.len());
        let original = base.map(|base| self.revisions[base].manifest.clone());
        let mut is_prepared = false;
        let manifest = match how.tool {
            Tool::Plain => rendered.clone(),
            Tool::PostRenderer => self.post_render(&rendered, how.step),
            Tool::Wrapper => {
                let output = self.prepare_upgrade(&rendered, how.step);
                is_prepared = output.is_some();
                output.unwrap_or(rendered.clone())
            }
        };
        self.forecast_upgrade(&manifest, how.step);
        self.has_built_on_a_failure |=
            base.is_some_and(|base| self.revisions[base].status != Status::Deployed);
        let mut is_applied = self.apply(base, &manifest);
        let chart_text = match chart.way {
            Way::GenCa => "genSignedCert".into(),
            _ => Value::from_iter(rendered.iter().map(|it| it.value.clone())).to_string(),
        };
        self.push(
            manifest,
            chart_text.into(),
            is_applied && !how.has_failing_hook,
        );

        let succeeded = self
            .revisions
            .iter()
            .rposition(|it| it.status != Status::Failed);
        let target = succeeded.filter(|_| how.is_atomic);
        if let Some(target) = target {
            self.verdict = None;
            is_applied = self.apply_revision(self.revisions[target].clone());
        }
        if is_prepared {
            // The journal puts the last manifest back, also into the rollback's copy of it.
            let copy = (target == base).then_some(first_new + 1);
            for (revision, original) in base.into_iter().chain(copy).zip(original.iter().cycle()) {
                self.revisions[revision].manifest = original.clone();
            }
            if target.is_some() {
                self.trust_again(first_new);
            }
            self.disown_from(base.unwrap_or(first_new));
        }
        is_applied
    }

    fn roll_back(&mut self, tool: Tool) -> bool {
        let mut target = self.revisions[self.revisions.len() - 2].clone();
        if tool == Tool::Wrapper {
            target.manifest = self.corrected(&target.manifest, &target.chart_text);
        }
        self.forecast_rollback(&target.manifest);
        let is_applied = self.apply_revision(target);
        if tool == Tool::Wrapper {
            self.disown_from(self.revisions.len() - 1);
        }
        is_applied
    }

    fn read<T>(&self, kind: &str, name: &str, read: impl FnOnce(&Value) -> T) -> Option<T> {
        self.server.get(kind, name).map(read)
    }

    fn write_bundles(&mut self, manager: &'static str, target: Target, bundle: &str) {
        let (kind, name) = (target.kind(), target.name(self.place));
        let paths = bundle_paths(self.server.get(kind, &name).expect("an object"));
        let fields = paths.into_iter().map(|path| (path, bundle.into()));
        self.server.patch(
            manager,
            object("", kind, &name, json!({})),
            fields.collect(),
        );
    }

    fn write_secret(&mut self, manager: &'static str, name: &str, pair: &Pair) {
        let mut secret = object("v1", "Secret", name, json!({}));
        secret["metadata"]["namespace"] = self.place.namespace.as_str().into();
        let data = pair.secret_data();
        let fields = data
            .entries()
            .map(|(key, value)| (FieldPath::of("data").key(key), value.clone()));
        self.server.patch(manager, secret, fields.collect());
    }

    fn mark_restart(&mut self, step: usize) {
        let fields = vec![(pod_annotation(RESTARTED_AT), step.to_string().into())];
        self.server.patch(
            "kubectl-rollout",
            object("", "Deployment", "hook", json!({})),
            fields,
        );
    }

    fn report_rollout(&mut self, revision: usize, is_finished: bool) {
        let fields = vec![
            (
                FieldPath::of("metadata.annotations").key("deployment.kubernetes.io/revision"),
                revision.to_string().into(),
            ),
            (FieldPath::of("status"), rollout_status(1, is_finished)),
        ];
        self.server.patch(
            "kube-controller-manager",
            object("", "Deployment", "hook", json!({})),
            fields,
        );
    }
}

pub fn rollout_status(generation: u64, is_finished: bool) -> Value {
    let updated = u8::from(is_finished);
    json!({"observedGeneration": generation, "replicas": 1, "readyReplicas": 1, "updatedReplicas": updated})
}
