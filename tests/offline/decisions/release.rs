//! A release and its cluster as plain data, and what a render makes of an upgrade to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use caulk::cluster::Snapshot;
use caulk::config::{Config, object_glob};
use caulk::context::{KeptField, Mode};
use caulk::helm::{self, Operation, SecretLookups, StoredChart};
use caulk::input::Inputs;
use caulk::judge::{Repair, Request, Session, analyse};
use caulk::manifest::{FieldPath, Fields, Inventory, Object, Origin};
use caulk::pki::Bundle;
use caulk::repair::{self, Options};
use caulk::rules::Severity;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::decisions::ownership::managed_fields;
use crate::fixtures::objects::{BUNDLE, Objects};
use crate::support::certificates::{Pair, base64};

pub const EDITS: &str = "caulk/edits";
const NAMESPACE: &str = "apps";
const NAME: &str = "demo";

pub struct Release {
    pub stored: Objects,
    pub live: Objects,
    /// The manifests of the upgrades that have failed since.
    pub attempts: Vec<Objects>,
    pub operation: Operation,
    pub options: Options,
    /// The text of the stored chart.
    chart: String,
    /// The manager of each live field that is not Helm's.
    managers: BTreeMap<String, &'static str>,
    kept_fields: Vec<KeptField>,
    rollouts: u32,
    is_rolled_out: bool,
}

pub struct Render {
    pub output: Objects,
    /// What caulk says that it has changed.
    pub changes: Vec<String>,
    pub notices: String,
    /// The rules that report an error in the output.
    pub errors: Vec<&'static str>,
}

impl Release {
    /// Installed by plain Helm, which upgrades it with a client-side patch. Hooks are in sight.
    pub fn of(chart: &Objects) -> Self {
        Self {
            stored: chart.clone(),
            live: chart.clone(),
            attempts: Vec::new(),
            operation: Operation {
                release: Some(NAME.into()),
                is_render: true,
                rendered_since: Some(Timestamp::now() - SignedDuration::from_hours(1)),
                lookups: Some(SecretLookups::default()),
                ..Operation::default()
            },
            options: Options::default(),
            chart: chart_text(chart),
            managers: BTreeMap::new(),
            kept_fields: Vec::new(),
            rollouts: 1,
            is_rolled_out: false,
        }
    }

    /// Not installed yet.
    pub fn absent() -> Self {
        let mut release = Self::of(&Objects(Vec::new()));
        release.operation.is_install = true;
        release
    }

    pub fn server_side(mut self) -> Self {
        self.operation.is_helm4 = true;
        self.operation.server_side = Some(true);
        self
    }

    pub fn replacing(mut self) -> Self {
        self.operation.replaces = true;
        self
    }

    /// The stored values spell out the serving certificate.
    pub fn with_certificate_in_values(mut self) -> Self {
        self.chart = self.stored.yaml();
        self
    }

    /// Adds an entry under `keep`.
    pub fn keeping(mut self, object: &str, field: &str) -> Self {
        self.kept_fields.push(KeptField {
            object: object_glob(object).unwrap(),
            field: field.parse().unwrap(),
        });
        self
    }

    /// Lets `manager` set a live field, and own it.
    pub fn written(mut self, manager: &'static str, field: &str, value: impl Into<Value>) -> Self {
        self.live = self.live.set(field, value);
        self.managers.insert(field.to_owned(), manager);
        self
    }

    /// Adds a live object from outside the release.
    pub fn beside(mut self, object: Value) -> Self {
        self.live = self.live.with(object);
        self
    }

    pub fn begin_rollout(&mut self) {
        self.rollouts += 1;
        self.is_rolled_out = false;
    }

    pub fn finish_rollout(&mut self) {
        self.is_rolled_out = true;
    }

    pub fn render(&self, chart: &Objects) -> Render {
        let mut config = Config::default();
        config.kept_fields.clone_from(&self.kept_fields);
        let (objects, now) = (inventory(chart), Timestamp::now());
        let inputs = Inputs {
            operation: self.operation.clone(),
            ..Inputs::new(Mode::Manifests, objects, Arc::new(config), now)
        };
        let request = Request {
            repair: Repair::Output(&self.options),
            with_chains: false,
            locate: &mut |_| {},
        };
        let mut session = Session::starting_from(None, self.snapshot());
        let analysis = analyse(&mut session, &inputs, request).unwrap();

        let edited = analysis.repairs.applied_to(&inputs.objects);
        let unfixed = analysis.report.unfixed();
        Render {
            output: Objects(
                edited
                    .objects()
                    .map(|object| object.value.clone())
                    .collect(),
            ),
            changes: repair::describe(&analysis.repairs.changes),
            notices: Vec::from_iter(analysis.repairs.notices.clone()).join("\n"),
            errors: unfixed
                .filter(|finding| finding.severity == Severity::Error)
                .map(|finding| finding.rule.name)
                .collect(),
        }
    }

    /// Renders, and makes the output the stored and the live state. Others keep a field that the
    /// output lacks or leaves as it is, so it must not be one that Helm would delete.
    pub fn upgrade(&mut self, chart: &Objects) -> Render {
        let render = self.render(chart);
        let mut live = render.output.clone();
        for field in self.managers.clone().keys() {
            let (theirs, output) = (self.live.get(field), render.output.get(field));
            if output.is_null() || output == theirs {
                live = live.set(field, theirs);
            } else {
                self.managers.remove(field);
            }
        }
        (self.stored, self.live) = (render.output.clone(), live);
        self.chart = chart_text(chart);
        self.attempts.clear();
        render
    }

    /// An upgrade through caulk that applies everything, and then fails.
    pub fn fail_upgrade(&mut self, chart: &Objects) {
        self.live = self.render(chart).output;
        self.attempts.push(self.live.clone());
    }

    fn snapshot(&self) -> Snapshot {
        let live = self.live.0.iter();
        let snapshot = Snapshot::of_objects(live.map(|object| self.as_served(object)).collect());
        if self.operation.is_install {
            return snapshot;
        }
        let release = helm::Release {
            disowned_at: None,
            earlier_failures: Vec::new(),
            revision: 1,
            objects: inventory(&self.stored),
            attempts: self.attempts.iter().map(inventory).collect(),
            has_failed: !self.attempts.is_empty(),
            server_side: false,
            chart: StoredChart::of_text(self.chart.clone()),
        };
        snapshot.with_release(NAMESPACE, NAME, release, None)
    }

    /// A live object, with all that Helm, the server and controllers add.
    fn as_served(&self, object: &Value) -> Arc<Object> {
        let mut others = BTreeMap::new();
        for (field, &manager) in &self.managers {
            if let Some(pointer) = field.strip_prefix(object["kind"].text()) {
                others.insert(pointer.to_owned(), manager);
            }
        }
        let mut value = object.clone();
        if self.has_deployed(object) {
            let annotations = &mut value["metadata"]["annotations"];
            annotations["meta.helm.sh/release-name"] = NAME.into();
            annotations["meta.helm.sh/release-namespace"] = NAMESPACE.into();
            value["metadata"]["managedFields"] = managed_fields(&value, &others);
        }
        if value["kind"] == "Deployment" {
            value["metadata"]["annotations"]["deployment.kubernetes.io/revision"] =
                self.rollouts.to_string().into();
            value["status"] = json!({
                "observedGeneration": 1,
                "replicas": 1,
                "readyReplicas": 1,
                "updatedReplicas": u8::from(self.is_rolled_out),
            });
        }
        Arc::new(Object::live(value))
    }

    fn has_deployed(&self, object: &Value) -> bool {
        let manifests = self.attempts.iter().chain([&self.stored]);
        manifests.flat_map(|manifest| &manifest.0).any(|stored| {
            stored["kind"] == object["kind"]
                && stored["metadata"]["name"] == object["metadata"]["name"]
        })
    }
}

impl Render {
    /// Expects the bundle to hold the CAs of these pairs and no other, in any order.
    #[track_caller]
    pub fn assert_trusts(&self, pairs: &[&Pair]) {
        let (held, wanted) = (self.output.get(BUNDLE), bundle_of(pairs));
        assert_eq!(fingerprints(held.text()), fingerprints(&wanted));
    }

    /// The annotation `caulk/edits` on the object of a kind. Null when there is none.
    pub fn edits_on(&self, kind: &str) -> Value {
        let text = &self.output.get(kind)["metadata"]["annotations"][EDITS];
        serde_json::from_str(text.as_str().unwrap_or("null")).unwrap()
    }
}

pub fn bundle_of(pairs: &[&Pair]) -> String {
    base64(String::from_iter(pairs.iter().map(|pair| &*pair.authority)))
}

/// A chart holds its bundles, and makes its serving certificates while it renders.
fn chart_text(chart: &Objects) -> String {
    let text = chart.yaml();
    let lines = text.lines().filter(|line| !line.contains("tls.crt"));
    Vec::from_iter(lines).join("\n")
}

fn fingerprints(bundle: &str) -> Vec<String> {
    let certificates = Bundle::decode(bundle).certificates;
    let mut fingerprints = Vec::new();
    for certificate in &certificates {
        fingerprints.push(certificate.fingerprint().to_owned());
    }
    fingerprints.sort();
    fingerprints
}

fn inventory(objects: &Objects) -> Inventory {
    let mut shared = Vec::new();
    for (document, value) in objects.0.iter().enumerate() {
        let origin = Origin {
            file: "chart".into(),
            document,
            path: FieldPath::default(),
        };
        shared.push(Arc::new(Object::new(value.clone(), Some(origin))));
    }
    Inventory::new(shared, Some(NAMESPACE))
}
