//! What follows once Helm has succeeded.

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::verify;
use crate::cli::console::say;
use crate::cluster::Cluster;
use crate::commands::disown::rewrites::Disown;
use crate::commands::render::{self, namespace_of};
use crate::helm::{KubeFlags, Record, Storage};
use crate::platform::Interruption;

/// The steps that `--prepare` and `--verify` add after Helm.
pub struct Afterwards<'a> {
    pub kube: &'a KubeFlags,
    pub release: &'a str,
    pub renderer_arguments: &'a [OsString],
    pub disowns: bool,
    pub verifies: bool,
    pub timeout: Option<Duration>,
}

impl Afterwards<'_> {
    /// Disowns the new revision and verifies calls, as far as each was asked for.
    pub fn run(&self, interruption: &Interruption) -> Result<ExitCode> {
        if !self.disowns && !self.verifies {
            return Ok(ExitCode::SUCCESS);
        }
        let (cluster, namespace) = (Cluster::new(self.kube.clone()), namespace_of(self.kube));
        // The release works either way, so this is no reason to fail.
        if self.disowns
            && let Err(error) = self.disown_new_revision(&cluster, &namespace)
        {
            say(&format!(
                "note: live values may remain stored in Helm's history: {error:#}"
            ));
        }
        if !self.verifies {
            return Ok(ExitCode::SUCCESS);
        }
        let (release, timeout) = (self.release, self.timeout);
        verify::run(&cluster, &namespace, release, timeout, interruption)
    }

    /// Disowns the deployed revision. Only `caulk disown`, which saves them first, rewrites others.
    fn disown_new_revision(&self, cluster: &Cluster, namespace: &str) -> Result<()> {
        let Some(storage) = Storage::of_driver(self.kube.driver.as_deref()) else {
            return Ok(());
        };
        let settings = render::Args::of_words(self.renderer_arguments)?.settings()?;
        let disown = Disown {
            cluster,
            storage,
            namespace,
            release: self.release,
            config: settings.config,
            now: settings.now,
        };
        let mut rewrites = disown.rewrites()?;
        rewrites
            .revisions
            .retain(|rewrite| Record::status_of(&rewrite.stored) == "deployed");
        disown.apply(&rewrites)?;
        for rewrite in &rewrites.revisions {
            let revision = Record::revision_of(&rewrite.stored);
            for change in &rewrite.changes {
                say(&format!("disowned in revision {revision}: {change}"));
            }
        }
        Ok(())
    }
}
