//! A release of a chart from `testdata/charts`, in a namespace of its own on the shared cluster.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::api::{self, Api};
use crate::support::cluster::{Cluster, unique_name};
use crate::support::command::run;
use crate::support::helm::{Deploy, Helm, Mode};
use crate::support::tools;

pub struct Release {
    pub name: String,
    pub helm: Helm,
    pub api: Api,
    /// What the next install or upgrade gets.
    pub values: Value,
    pub chart: PathBuf,
}

impl Release {
    pub fn new(mode: Mode, chart: &str, values: Value) -> Self {
        Self::on(Cluster::shared(), mode, chart, values)
    }

    pub fn on(cluster: &Cluster, mode: Mode, chart: &str, values: Value) -> Self {
        let (api, namespace) = (cluster.api(), unique_name("space"));
        api.create_namespace(&namespace);
        let (helm, chart) = (
            Helm::new(mode, cluster, &namespace),
            tools::testdata("charts").join(chart),
        );
        let mut release = Self {
            name: unique_name("demo"),
            helm,
            api,
            values: json!({}),
            chart,
        };
        release.set(values);
        release
    }

    /// Replaces top-level values. Null brings back the chart's default.
    pub fn set(&mut self, changes: Value) {
        let Value::Object(changes) = changes else {
            panic!("values are an object")
        };
        let values = self.values.as_object_mut().unwrap();
        values.extend(changes);
        values.retain(|_, value| !value.is_null());
    }

    pub fn install(&self) -> Deploy<'_> {
        self.helm
            .deploy("install", &self.name, &self.chart, &self.values)
    }

    pub fn upgrade(&self) -> Deploy<'_> {
        // Given no values at all, Helm would otherwise reuse the previous ones.
        self.helm
            .deploy("upgrade", &self.name, &self.chart, &self.values)
            .flags(&["--reset-values"])
    }

    /// A rollback cannot have a post-renderer.
    #[track_caller]
    pub fn roll_back_to(&self, revision: u32) {
        run(self
            .helm
            .command("rollback")
            .arg(&self.name)
            .arg(revision.to_string()))
        .succeeds();
    }

    /// `helm get WHAT`, such as `manifest` or `values`.
    #[track_caller]
    pub fn stored(&self, what: &str, revision: u32) -> String {
        run(self
            .helm
            .command("get")
            .args([what, &self.name, &format!("--revision={revision}")]))
        .succeeds()
        .stdout
    }

    /// The URL path of the object that is named after the release, plus `suffix`.
    pub fn path(&self, kind: &str, suffix: &str) -> String {
        api::path(
            kind,
            &self.helm.namespace,
            &format!("{}{suffix}", self.name),
        )
    }

    #[track_caller]
    pub fn live(&self, kind: &str) -> Value {
        self.api.get(&self.path(kind, ""))
    }
}
