//! What the post-renderer's flags say, for it and for the commands that stand in for it.

use std::ffi::OsString;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::{Args as _, FromArgMatches};
use jiff::Timestamp;

use super::Args;
use crate::cli::common::Common;
use crate::config::Config;
use crate::judge::Report;
use crate::repair::Options;
use crate::rules::Severity;

/// What shapes the post-renderer's decisions.
pub struct Settings {
    pub config: Arc<Config>,
    pub options: Options,
    pub now: Timestamp,
}

impl Args {
    /// Reads the values of Helm's `--post-renderer-args`.
    pub fn of_words(words: &[OsString]) -> Result<Self> {
        let command = Self::augment_args(clap::Command::new("caulk").no_binary_name(true));
        let matches = command
            .try_get_matches_from(words)
            .context("--post-renderer-args")?;
        Ok(Self::from_arg_matches(&matches)?)
    }

    /// Takes from `outer` the flags that were given to the command that stands in.
    pub fn inherit(&mut self, outer: &Common) {
        self.common.config = outer.config.clone().or(self.common.config.take());
        self.common.now = outer.now.or(self.common.now);
    }

    /// The level of `--fail-on`, if the post-renderer stops Helm on this `report`.
    pub fn stops_at(&self, report: &Report) -> Option<Severity> {
        self.fail_on
            .threshold()
            .filter(|&level| report.has_unfixed(level))
    }

    /// Whether no flag chooses a cluster, a report or an exit status.
    pub fn only_shapes_the_output(&self) -> bool {
        let common = &self.common;
        let names = [&common.namespace, &common.kube_context, &self.release];
        let files = [&common.kubeconfig, &self.previous, &self.report];
        names.iter().all(|name| name.is_none())
            && files.iter().all(|file| file.is_none())
            && !self.offline
            && self.fail_on.threshold().is_none()
    }

    /// Reads the configuration, and the files that the flags about CAs name.
    pub fn settings(&self) -> Result<Settings> {
        let now = self.common.now();
        Ok(Settings {
            config: self.common.config()?,
            options: self.ca.options(now)?,
            now,
        })
    }
}
