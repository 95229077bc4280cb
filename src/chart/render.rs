//! `helm template`, with the values and capabilities to render a chart under.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::template::Choices;
use crate::helm::Helm;

/// The names, values and capabilities for one run of `helm template`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RenderOptions {
    pub release: String,
    pub namespace: String,
    pub values: Vec<PathBuf>,
    /// Values that are in no file of their own. They are stronger than `values`.
    pub inline_values: Value,
    pub choices: Choices,
    pub set: Vec<String>,
    /// `--set-string` and `--set-file`, each with its value.
    pub text_flags: Vec<String>,
    pub kube_version: Option<String>,
    pub api_versions: Vec<String>,
    pub is_upgrade: bool,
    /// Files of the chart to render without.
    pub left_out: Vec<String>,
}

impl Helm {
    /// Renders the chart, with its hooks and `crds/`.
    pub fn template(&self, chart: &Path, options: &RenderOptions) -> Result<Vec<u8>> {
        let mut command = self.command();
        command.args(["template", "--include-crds"]);
        command.args(["--namespace", &options.namespace]);
        for file in &options.values {
            command.arg("--values").arg(file);
        }
        let values = options.choices.applied_to(options.inline_values.clone());
        let mut input = String::new();
        if !values.is_null() {
            command.args(["--values", "-"]);
            input = values.to_string();
        }
        for setting in &options.set {
            command.args(["--set", setting]);
        }
        command.args(&options.text_flags);
        if let Some(version) = &options.kube_version {
            command.args(["--kube-version", version]);
        }
        let chosen_versions = &options.choices.api_versions;
        for version in options.api_versions.iter().chain(chosen_versions) {
            command.args(["--api-versions", version]);
        }
        if options.is_upgrade {
            command.arg("--is-upgrade");
        }
        command.args(["--", &options.release]).arg(chart);
        Ok(self.run(command, input.as_bytes())?.stdout)
    }
}
