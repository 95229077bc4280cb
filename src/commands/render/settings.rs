//! What the post-renderer's flags say, for it and for the commands that stand in for it.

use std::ffi::OsString;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use clap::{Args as _, FromArgMatches};

use super::Args;
use super::stop::StopPolicy;
use crate::cli::common::FailOn;
use crate::config::Config;
use crate::judge::Report;
use crate::platform::Clock;
use crate::repair::Options;
use crate::report::summary;
use crate::rules::Severity;

/// What shapes the post-renderer's decisions.
pub struct Settings {
    pub config: Arc<Config>,
    pub options: Options,
    pub stops: StopPolicy,
    pub clock: Clock,
}

impl Args {
    /// Reads the values of Helm's `--post-renderer-args`.
    pub fn of_words(words: &[OsString]) -> Result<Self> {
        let command = Self::augment_args(clap::Command::new("caulk").no_binary_name(true))
            .args_override_self(true);
        let matches = command.try_get_matches_from(words).map_err(|error| {
            // The rest is the usage of a command that the user has not run.
            let text = error.to_string();
            let cause = text.lines().next().unwrap_or_default();
            anyhow!(
                "{}; `caulk render --help` lists caulk's flags",
                cause.trim_start_matches("error: ")
            )
        })?;
        Ok(Self::from_arg_matches(&matches)?)
    }

    /// Whether the post-renderer is told not to read the cluster.
    pub fn is_offline(&self) -> bool {
        self.offline
    }

    /// Whether it must run even with nothing to repair, in order to write `--report`.
    pub fn writes_a_report(&self) -> bool {
        self.report.is_some()
    }

    /// The lines that it prints beside Helm's own output.
    pub fn summary(&self, report: &Report) -> String {
        if self.quiet {
            String::new()
        } else {
            summary::format(report, Severity::Warning)
        }
    }

    /// Whether it prints no summary.
    pub fn is_quiet(&self) -> bool {
        self.quiet
    }

    /// Whether no flag chooses a cluster, a report or an exit status.
    pub fn only_shapes_the_output(&self) -> bool {
        let common = &self.common;
        let names = [&common.namespace, &common.kube_context, &self.release];
        let files = [&common.kubeconfig, &self.previous, &self.report];
        names.iter().all(|name| name.is_none())
            && files.iter().all(|file| file.is_none())
            && !self.offline
            && self.fail_on.and_then(FailOn::threshold).is_none()
    }

    /// Reads the configuration, and the files that the flags about CAs name.
    pub fn settings(&self) -> Result<Settings> {
        // A bare post-renderer runs wherever Helm does, so it looks for no configuration.
        let (config, clock) = (
            Config::load_if_named(self.common.config.as_deref())?,
            self.common.clock(),
        );
        Ok(Settings {
            stops: StopPolicy {
                fail_on: self.fail_on,
                accepted: [&self.accept[..], &config.accepted].concat(),
            },
            config,
            options: self.ca.options(clock.now())?,
            clock,
        })
    }
}
