//! Renders a chart once for each of its sets of values.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rayon::prelude::*;

use super::{Input, InputLoader, Loaded, Problems};
use crate::config::Config;
use crate::helm::{Chart, RenderOptions};
use crate::manifest::{Manifest, Schemas};
use crate::trust::HelmOperation;

/// Unlike anything that a chart would hard-code, so that a hard-coded name stops matching.
const PROBE_RELEASE: &str = "lint-rel";
const PROBE_NAMESPACE: &str = "lint-ns";

impl InputLoader {
    pub(super) fn load_chart<'u>(
        &self,
        input: &'u Input,
        path: &Path,
        config: &Arc<Config>,
        problems: &mut Problems,
    ) -> Loaded<'u> {
        let chart = Chart::load(path);
        if chart.as_ref().is_ok_and(Chart::is_library) {
            return Loaded {
                input,
                chart: None,
                renderings: Vec::new(),
            };
        }
        let lookups = chart.as_ref().ok().map(Chart::secret_lookups);
        let render = |options: RenderOptions| {
            let operation = HelmOperation {
                rendered_since: Some(Timestamp::now()),
                lookups: lookups.clone(),
                ..HelmOperation::default()
            };
            let values: Vec<_> = options
                .values
                .iter()
                .map(|file| format!(" -f {}", file.display()))
                .collect();
            let manifest = self
                .render(path, &options)
                .with_context(|| format!("{}{} does not render", path.display(), values.concat()));
            (
                options.values.is_empty(),
                manifest.map(|manifest| {
                    self.rendering(vec![manifest], config, operation, Some(options))
                }),
            )
        };
        let (renders, defaults_are_optional) = self.renders_of(path, config);
        let mut sets = Vec::new();
        for (uses_defaults, outcome) in renders.into_par_iter().map(render).collect::<Vec<_>>() {
            match outcome {
                Ok(set) => sets.push(set),
                Err(_) if uses_defaults && defaults_are_optional => drop(problems.notices.insert(format!(
                    "{} does not render with its default values, so only its ci/ values were checked",
                    path.display()
                ))),
                Err(error) => problems.errors.push(format!("{error:#}")),
            }
        }
        if let (Err(error), false) = (&chart, sets.is_empty()) {
            problems.notices.insert(format!(
                "cannot tell template lines in {}: {error:#}",
                path.display()
            ));
        }
        Loaded {
            input,
            chart: chart.ok(),
            renderings: sets,
        }
    }

    pub fn render(&self, chart: &Path, options: &RenderOptions) -> Result<Manifest> {
        Ok(Manifest::parse(
            &chart.display().to_string(),
            self.helm.template(chart, options)?,
            Schemas::Skip,
        )?)
    }

    /// Also tells whether the default values may fail: a chart with required values tests itself through ci/.
    fn renders_of(&self, chart: &Path, config: &Config) -> (Vec<RenderOptions>, bool) {
        let (args, settings) = (&self.settings, config.chart(chart));
        let mut sets = if args.values.is_empty() {
            config.values_sets(chart)
        } else {
            vec![args.values.clone()]
        };
        let ci_files = if args.values.is_empty() {
            ci_values(chart)
        } else {
            Vec::new()
        };
        let defaults_are_optional = sets.is_empty() && !ci_files.is_empty();
        if sets.is_empty() {
            sets.push(Vec::new());
        }
        let ci_sets: Vec<_> = ci_files
            .into_iter()
            .map(|file| vec![file])
            .filter(|set| !sets.contains(set))
            .collect();
        let options = |values| RenderOptions {
            release: args.release.clone().unwrap_or(PROBE_RELEASE.into()),
            namespace: args.namespace.clone().unwrap_or(PROBE_NAMESPACE.into()),
            values,
            set: args.set.clone(),
            kube_version: args
                .kube_version
                .clone()
                .or_else(|| settings?.kube_version.clone()),
            api_versions: args
                .api_versions
                .iter()
                .chain(
                    settings
                        .into_iter()
                        .flat_map(|settings| &settings.api_versions),
                )
                .cloned()
                .collect(),
        };
        (
            sets.into_iter().chain(ci_sets).map(options).collect(),
            defaults_are_optional,
        )
    }
}

/// The values files with which chart-testing would test a chart.
fn ci_values(chart: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(chart.join("ci"))
        .into_iter()
        .flatten()
        .flatten();
    let mut files: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(|path| path.to_string_lossy().ends_with("-values.yaml"))
        .collect();
    files.sort();
    files
}
