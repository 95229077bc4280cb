//! Runs Helm, with or without caulk as its post-renderer.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::fs::File;
use std::process::Command;

use anyhow::{Context, Result};

use super::flags::RENDERER_FLAG;
use super::{Words, child};
use crate::cli::MESSAGES_VARIABLE;
use crate::commands::stand_in::OWN_CALL_VARIABLE;
use crate::helm::{Helm, plugin};
use crate::platform::{self, Interruption, PrivateFolder};

/// One run of Helm, as the user has asked for it.
pub struct Launch<'a> {
    pub helm: Helm,
    /// Known from a dry run, or else asked for once it matters.
    pub is_helm4: OnceCell<bool>,
    pub verb: &'a str,
    /// Helm's own arguments.
    pub words: Words,
    /// Helm needs it until it has wound up.
    pub folder: &'a PrivateFolder,
    pub interruption: OnceCell<Interruption>,
}

impl Launch<'_> {
    /// Holds back stop signals from now on. Until then nothing has been written, and a signal ends
    /// caulk at once.
    pub fn interruption(&self) -> Result<&Interruption> {
        if let Some(interruption) = self.interruption.get() {
            return Ok(interruption);
        }
        let interruption = Interruption::defer()?;
        Ok(self.interruption.get_or_init(|| interruption))
    }

    /// Whether Helm is of version 4 or later.
    pub fn is_helm4(&self) -> Result<bool> {
        match self.is_helm4.get() {
            Some(&known) => Ok(known),
            None => {
                let is_helm4 = self.helm.major_version()? >= 4;
                Ok(*self.is_helm4.get_or_init(|| is_helm4))
            }
        }
    }

    /// Helm's command, without caulk.
    pub fn command(&self) -> Command {
        let mut command = self.helm.command();
        command.arg(self.verb);
        command
    }

    /// Runs plain Helm, and returns its exit status.
    pub fn without_caulk(&self) -> Result<u8> {
        child::run(
            &self.helm,
            self.command().args(&self.words.0),
            None,
            self.interruption()?,
        )
    }

    /// Runs Helm with caulk attached, which gets `arguments`. Returns Helm's exit status.
    pub fn with_caulk(&self, arguments: &[OsString]) -> Result<u8> {
        let caulk = platform::own_path().context("cannot find caulk's own path")?;
        let mut command = self.command();
        command.arg("--post-renderer");
        if self.is_helm4()? {
            let plugins = self.folder.path().join("plugins");
            plugin::register(&plugins, &caulk)?;
            plugin::link_others(&self.helm.plugin_folders()?, &plugins)?;
            command
                .arg(plugin::POST_RENDERER)
                .env("HELM_PLUGINS", plugins);
        } else {
            command.arg(&caulk);
        }
        for argument in arguments {
            command.arg(RENDERER_FLAG).arg(argument);
        }
        let messages = self.folder.write("messages", b"")?;
        command
            .args(&self.words.0)
            .env(OWN_CALL_VARIABLE, "1")
            .env(MESSAGES_VARIABLE, &messages);
        child::run(
            &self.helm,
            &mut command,
            Some(File::open(&messages)?),
            self.interruption()?,
        )
    }

    /// The post-renderer's arguments that show it `text`, which Helm has rendered without it.
    pub fn showing_plain_render(&self, text: &[u8]) -> Result<[OsString; 2]> {
        Ok([
            "--plain-render".into(),
            self.folder.write("plain.yaml", text)?.into(),
        ])
    }
}
