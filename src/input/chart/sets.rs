//! The sets of values that the user has given a chart.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use crate::chart::template::{Choices, Means, Solver};
use crate::chart::values::{add_layer, dotted, plain_text, set_value, settings_in};
use crate::chart::{RenderOptions, sorted_entries};
use crate::config::Config;
use crate::input::declaration::LONGEST_RELEASE_NAME;
use crate::input::installations::Installation;
use crate::input::{Loaded, Settings};
use crate::rules::RenderedWith;

/// Unlike anything that a chart would hard-code, so that a hard-coded name stops matching.
const PROBE_RELEASE: &str = "lint-rel";
const PROBE_NAMESPACE: &str = "lint-ns";

/// One set of values to render a chart with.
#[derive(Clone)]
pub struct ValueSet {
    pub options: RenderOptions,
    /// The files and keys behind `options`, without caulk's own choices.
    pub shown: RenderedWith,
    pub role: Role,
}

/// Where a set of values came from, which decides whether a failed render is an error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The user asked for it, or it is all that the chart has.
    Listed,
    /// The defaults of a chart that has other values, and need not render without them.
    OptionalDefaults,
    /// A HelmRelease or an Application gives it.
    Installed { lacks_values: bool },
    /// caulk chose it, to reach more of the templates.
    Explored,
}

impl ValueSet {
    /// The chart's defaults, under the flags and the configuration.
    pub fn base(settings: &Settings, config: &Config, chart: &Path) -> Self {
        let own = config.chart(chart);
        let release = settings.release.clone().or(own.release);
        let namespace = settings.namespace.clone().or(own.namespace);
        let mut options = RenderOptions {
            release: release.unwrap_or(PROBE_RELEASE.into()),
            namespace: namespace.unwrap_or(PROBE_NAMESPACE.into()),
            set: settings.set.clone(),
            kube_version: settings.kube_version.clone().or(own.kube_version),
            api_versions: [&settings.api_versions[..], &own.api_versions].concat(),
            ..RenderOptions::default()
        };
        let mut given = Vec::new();
        for (key, value) in own.set {
            for (keys, _) in settings_in(&format!("{key}=")) {
                set_value(&mut options.inline_values, &keys, value.clone());
                given.push((keys, value.clone()));
            }
        }
        given.extend(settings.set.iter().flat_map(|own| settings_in(own)));
        let mut shown = RenderedWith::default();
        for (keys, value) in given {
            shown.set.push(match value.as_bool() {
                Some(switch) => format!("{}={switch}", dotted(&keys)),
                None => format!("{}=…", dotted(&keys)),
            });
        }
        Self {
            options,
            shown,
            role: Role::Listed,
        }
    }

    /// This set with `files` as its values files.
    pub fn with_files(&self, files: &[PathBuf]) -> Self {
        let mut set = self.clone();
        set.options.values = files.to_vec();
        set.shown.values = files.iter().map(|own| own.display().to_string()).collect();
        set
    }

    /// The configured sets or else the defaults, then each file in `ci/`, then each installation.
    pub fn all_known(&self, loaded: &Loaded, installations: &[Installation]) -> Result<Vec<Self>> {
        let chart = loaded.input.path();
        let mut lists = loaded.config.values_sets(chart)?;
        let has_configured_values = !lists.is_empty();
        if !has_configured_values {
            lists.push(Vec::new());
        }
        // These are the files with which chart-testing would test the chart.
        for file in sorted_entries(&chart.join("ci")) {
            if file.to_string_lossy().ends_with("-values.yaml")
                && loaded.loader.checkout.holds(&file)
                && !lists.iter().any(|list| list[..] == [file.as_path()])
            {
                lists.push(vec![file]);
            }
        }
        let mut sets: Vec<_> = lists.iter().map(|files| self.with_files(files)).collect();
        for installation in installations {
            let set = self.installed(installation);
            if !sets.iter().any(|own| own.options == set.options) {
                sets.push(set);
            }
        }
        if !has_configured_values && sets.len() > 1 {
            sets[0].role = Role::OptionalDefaults;
        }
        Ok(sets)
    }

    fn installed(&self, installation: &Installation) -> Self {
        let mut set = self.with_files(&installation.values_files);
        set.role = Role::Installed {
            lacks_values: installation.lacks_values,
        };
        set.shown.installed_by = Some(installation.declared_in.clone());
        let options = &mut set.options;
        options.set.splice(..0, installation.set.iter().cloned());
        options.text_flags.clone_from(&installation.text_flags);
        if let Some(version) = &installation.kube_version {
            options.kube_version = Some(version.clone());
        }
        options
            .api_versions
            .extend_from_slice(&installation.api_versions);
        for (name, given) in [
            (&mut options.release, &installation.release),
            (&mut options.namespace, &installation.namespace),
        ] {
            // Helm refuses a name that the controller has yet to shorten or fill in.
            if let Some(given) = given
                && given.len() <= LONGEST_RELEASE_NAME
                && !given.contains(['$', '{'])
            {
                name.clone_from(given);
            }
        }
        add_layer(&mut options.inline_values, &installation.values);
        set
    }

    /// This set, with what caulk has chosen in order to reach more of the templates.
    pub fn exploring(&self, choices: Choices) -> Self {
        let mut set = self.clone();
        (set.options.choices, set.role) = (choices, Role::Explored);
        set
    }

    /// A solver that starts from these choices. It does not change what is in `pinned`.
    pub fn solver<'a>(&'a self, values: &'a Value, pinned: &'a Value, means: Means) -> Solver<'a> {
        Solver {
            values,
            pinned,
            api_versions: &self.options.api_versions,
            means,
            choices: self.options.choices.clone(),
        }
    }

    /// What a finding says it was rendered with.
    pub fn rendered_with(&self) -> RenderedWith {
        let mut shown = self.shown.clone();
        for (keys, value) in &self.options.choices.values {
            let text = plain_text(value);
            shown.set.push(format!("{}={text}", dotted(keys)));
        }
        shown
    }
}
