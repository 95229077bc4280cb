//! `caulk install|upgrade|template`: runs Helm with caulk as its post-renderer.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::process::{Child, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::render::MESSAGES_VARIABLE;
use crate::helm::{Helm, plugin};
use crate::platform::{self, Interruption, PrivateFolder};

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// What a shell reports for a command that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
pub struct Args {
    /// Helm's arguments. Give caulk's own as --post-renderer-args=--ca=generate
    #[arg(allow_hyphen_values = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

pub fn run(verb: &str, Args { arguments }: &Args) -> Result<ExitCode> {
    if has_flag(arguments, "--post-renderer") {
        bail!(
            "Helm takes only one --post-renderer; to use another as well, pipe it into caulk \
             in a script, and give Helm that"
        );
    }
    // Helm needs the folder until it has wound up.
    let interruption = Interruption::defer()?;
    let (helm, caulk) = (
        Helm::find(),
        std::env::current_exe().context("cannot find caulk's own path")?,
    );
    let folder = PrivateFolder::new().context("cannot make a temporary folder")?;
    let messages = folder.write("messages", b"")?;

    let mut command = helm.command();
    command
        .args([verb, "--post-renderer"])
        .env(MESSAGES_VARIABLE, &messages);
    if helm.major_version()? >= 4 {
        let plugins = folder.path().join("plugins");
        plugin::register(&plugins, &caulk)?;
        plugin::link_others(&helm.plugin_folders()?, &plugins)?;
        command
            .arg(plugin::POST_RENDERER)
            .env("HELM_PLUGINS", plugins);
    } else if has_flag(arguments, "--output-dir") {
        bail!(
            "Helm 3 writes the files of --output-dir without running the post-renderer; \
             redirect the output instead"
        );
    } else {
        command.arg(&caulk);
    }
    if interruption.has_happened() {
        bail!("interrupted before Helm started");
    }
    let child = command
        .args(arguments)
        .spawn()
        .map_err(|error| helm.start_error(&error))?;
    wait_for_helm(child, File::open(&messages)?, &interruption)
}

fn has_flag(arguments: &[OsString], flag: &str) -> bool {
    let mut words = arguments.iter().filter_map(|argument| argument.to_str());
    words.any(|word| word.split('=').next() == Some(flag))
}

/// Shows the post-renderer's messages as they come, until Helm ends.
fn wait_for_helm(
    mut helm: Child,
    mut messages: File,
    interruption: &Interruption,
) -> Result<ExitCode> {
    let mut was_interrupted = false;
    loop {
        let status = helm.try_wait()?;
        let _ = io::copy(&mut messages, &mut io::stderr());
        if !was_interrupted && interruption.has_happened() {
            was_interrupted = true;
            super::console::print_error("caulk: interrupted\n");
            if status.is_none() {
                platform::interrupt(helm.id());
            }
        }
        match status {
            Some(status) => {
                return Ok(ExitCode::from(
                    status
                        .code()
                        .and_then(|code| code.try_into().ok())
                        .unwrap_or(INTERRUPTED),
                ));
            }
            None => std::thread::sleep(POLL_INTERVAL),
        }
    }
}
