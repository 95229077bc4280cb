//! A chart made ready to render: with its dependencies, in a private copy if it needs one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use serde_json::{Value, json};

use super::sets::ValueSet;
use crate::chart::values::{add_layer, set_value, settings_in};
use crate::chart::{self, Absent, Chart, DependencySources, RenderOptions, ValuesFile};
use crate::helm::{Helm, TimedOut};
use crate::input::Replacements;
use crate::manifest::{Manifest, Schemas};
use crate::platform::PrivateFolder;

/// A chart that is ready to render, with its dependencies and default values.
pub struct ChartSource<'a> {
    helm: &'a Helm,
    pub(super) path: PathBuf,
    pub chart: Chart,
    /// The set of values that every other one builds on.
    pub(super) base: ValueSet,
    pub(super) absent: Vec<Absent>,
    /// Strongest first.
    pub(super) values_files: Vec<ValuesFile>,
    defaults: Value,
    denies_withdrawn_apis: bool,
    copy: Option<PrivateFolder>,
    /// Once a render has run into the limit, no other is tried.
    time_out: OnceLock<TimedOut>,
}

impl<'a> ChartSource<'a> {
    /// Completes `chart`, and makes a private copy if that differs from the files at `path`.
    pub(super) fn prepare(
        path: &Path,
        mut chart: Chart,
        sources: &DependencySources<'a>,
        mut base: ValueSet,
    ) -> Result<Self> {
        let completion = chart.complete(path, sources)?;
        let (values_files, defaults) = chart.default_values()?;
        let options = &mut base.options;
        let is_old_cluster =
            chart::serves_withdrawn_apis(options.kube_version.as_deref(), &options.api_versions);
        options.api_versions.extend(chart.served_api_versions());
        let mut source = Self {
            helm: sources.helm,
            path: path.to_owned(),
            denies_withdrawn_apis: !is_old_cluster && chart.asks_for_withdrawn_apis(),
            chart,
            base,
            absent: completion.absent,
            values_files,
            defaults,
            copy: None,
            time_out: OnceLock::new(),
        };
        if completion.is_changed || source.denies_withdrawn_apis {
            source.copy = Some(source.copy_with(&Replacements::new(), &[])?);
        }
        Ok(source)
    }

    /// Renders the chart as if the files in `replaced` had that content.
    pub fn render(&self, options: &RenderOptions, replaced: &Replacements) -> Result<Manifest> {
        if let Some(time_out) = self.time_out.get() {
            return Err(time_out.clone().into());
        }
        let mut own_copy = None;
        if !replaced.is_empty() || !options.left_out.is_empty() {
            own_copy = Some(self.copy_with(replaced, &options.left_out)?);
        }
        let copy = own_copy.as_ref().or(self.copy.as_ref());
        let folder = copy.map_or(self.path.as_path(), PrivateFolder::path);
        let output = self.helm.template(folder, options).inspect_err(|error| {
            _ = error
                .downcast_ref::<TimedOut>()
                .map(|it| self.time_out.set(it.clone()));
        })?;
        let name = self.path.display().to_string();
        Ok(Manifest::parse(&name, output, Schemas::Skip)?)
    }

    fn copy_with(&self, replaced: &Replacements, left_out: &[String]) -> Result<PrivateFolder> {
        let copy = self.chart.copy(|name, content| {
            let content = replaced.get(name).map_or(content, Vec::as_slice);
            if left_out.iter().any(|own| own == name) {
                None
            } else if self.denies_withdrawn_apis {
                Some(chart::deny_withdrawn_apis(content))
            } else {
                Some(content.to_vec())
            }
        })?;
        for (name, content) in replaced
            .iter()
            .filter(|(name, _)| !self.chart.files.contains_key(*name))
        {
            copy.write(name, content)?;
        }
        Ok(copy)
    }

    /// The names of the dependencies that could not be found.
    pub(super) fn absent_names(&self) -> BTreeSet<String> {
        self.absent.iter().map(|it| it.name.clone()).collect()
    }

    /// What templates see as `.Values`.
    pub fn values(&self, options: &RenderOptions) -> Value {
        let mut values = self.defaults.clone();
        add_layer(&mut values, &given_values(options));
        options.choices.applied_to(values)
    }
}

/// The values that `options` lay over a chart's defaults. Helm reports a file that is unreadable.
pub(super) fn given_values(options: &RenderOptions) -> Value {
    let mut values = json!({});
    for file in options
        .values
        .iter()
        .flat_map(|path| ValuesFile::read(path))
    {
        add_layer(&mut values, &file.values);
    }
    add_layer(&mut values, &options.inline_values);
    for (keys, value) in options.set.iter().flat_map(|own| settings_in(own)) {
        set_value(&mut values, &keys, value);
    }
    values
}
