//! A chart made ready to render: with its dependencies, in a private copy if it needs one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use crate::chart::values::{merge_values, set_value, settings_in};
use crate::chart::{self, Absent, Chart, DependencySources, RenderOptions, ValuesFile};
use crate::helm::Helm;
use crate::manifest::{Manifest, Schemas};
use crate::platform::PrivateFolder;

pub struct ChartSource {
    pub(super) path: PathBuf,
    /// Empty when only Helm can read it.
    pub chart: Chart,
    pub(super) absent: Vec<Absent>,
    /// Strongest first.
    pub(super) values_files: Vec<ValuesFile>,
    defaults: Value,
    denies_withdrawn_apis: bool,
    copy: Option<PrivateFolder>,
}

impl ChartSource {
    pub(super) fn prepare(
        path: &Path,
        mut chart: Chart,
        shelf: &DependencySources,
        options: &RenderOptions,
    ) -> Result<Self> {
        let completion = chart.complete(path, shelf)?;
        let (values_files, defaults) = chart.default_values()?;
        let is_old_cluster =
            chart::serves_withdrawn_apis(options.kube_version.as_deref(), &options.api_versions);
        let mut source = Self {
            path: path.to_owned(),
            denies_withdrawn_apis: !is_old_cluster && chart.asks_for_withdrawn_apis(),
            chart,
            absent: completion.absent,
            values_files,
            defaults,
            copy: None,
        };
        if completion.is_changed || source.denies_withdrawn_apis {
            source.copy = Some(source.copy_with(&BTreeMap::new(), &[])?);
        }
        Ok(source)
    }

    /// Renders the chart as if the files in `replaced` had that content.
    pub(in crate::input) fn render(
        &self,
        helm: &Helm,
        options: &RenderOptions,
        replaced: &BTreeMap<String, Vec<u8>>,
    ) -> Result<Manifest> {
        let mut own_copy = None;
        if !replaced.is_empty() || !options.left_out.is_empty() {
            own_copy = Some(self.copy_with(replaced, &options.left_out)?);
        }
        let copy = own_copy.as_ref().or(self.copy.as_ref());
        let output = helm.template(copy.map_or(&self.path, PrivateFolder::path), options)?;
        Ok(Manifest::parse(
            &self.path.display().to_string(),
            output,
            Schemas::Skip,
        )?)
    }

    fn copy_with(
        &self,
        replaced: &BTreeMap<String, Vec<u8>>,
        left_out: &[String],
    ) -> Result<PrivateFolder> {
        self.chart.copy(|name, content| {
            let content = replaced.get(name).map_or(content, Vec::as_slice);
            if left_out.iter().any(|own| own == name) {
                None
            } else if self.denies_withdrawn_apis {
                Some(chart::deny_withdrawn_apis(content))
            } else {
                Some(content.to_vec())
            }
        })
    }

    /// What templates see as `.Values`.
    pub fn values(&self, options: &RenderOptions) -> Value {
        let mut values = self.defaults.clone();
        merge_values(&mut values, &given_values(options));
        for (keys, value) in &options.choices.values {
            set_value(&mut values, keys, value.clone());
        }
        values
    }
}

/// The values that `options` lay over a chart's defaults. Helm reports a file that is unreadable.
pub(super) fn given_values(options: &RenderOptions) -> Value {
    let mut values = Value::Object(serde_json::Map::new());
    let files = options
        .values
        .iter()
        .filter_map(|path| ValuesFile::read(path).ok());
    for layer in files
        .map(|file| file.values)
        .chain([options.inline_values.clone()])
    {
        if layer.is_object() {
            merge_values(&mut values, &layer);
        }
    }
    for (keys, value) in options
        .set
        .iter()
        .flat_map(|argument| settings_in(argument))
    {
        set_value(&mut values, &keys, value);
    }
    values
}
