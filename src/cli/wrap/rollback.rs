//! `caulk rollback`: `helm rollback`, to a revision that has been corrected for today's cluster.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::{Afterwards, Words, child, say};
use crate::analysis::rollback::{Correction, Rollback};
use crate::cli::console;
use crate::cli::render::{self, namespace_of};
use crate::cluster::Cluster;
use crate::helm::{Helm, RollbackCommand, Storage};
use crate::platform::{self, Interruption};
use crate::report::summary;
use crate::rules::Severity;

#[derive(clap::Args)]
pub struct Args {
    /// RELEASE [REVISION] and Helm's flags. Give caulk's own as --post-renderer-args=--config=FILE
    ///
    /// With --verify, it fails if calls to the release's webhooks would.
    #[arg(allow_hyphen_values = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

pub fn run(Args { arguments }: &Args) -> Result<ExitCode> {
    let mut words = Words(arguments.clone());
    let verifies = words.take_switch("--verify") | words.take_switch("--verify-calls");
    let renderer_arguments = words.take_values("--post-renderer-args");
    let settings = render::Args::of_words(&renderer_arguments)?.settings()?;
    let (helm, interruption) = (Helm::find(), Interruption::defer()?);
    let run_helm = || {
        child::run(
            &helm,
            helm.command().arg("rollback").args(&words.0),
            None,
            &interruption,
        )
    };
    let Some(command) = RollbackCommand::parse(&words.after("rollback"), &platform::environment())
    else {
        return run_helm().map(ExitCode::from);
    };

    let rollback = Rollback {
        cluster: &Cluster::new(command.kube.clone()),
        storage: Storage::of_driver(command.kube.driver.as_deref()).context(
            "caulk can correct only releases in Secrets or ConfigMaps; use `helm rollback`",
        )?,
        namespace: &namespace_of(&command.kube),
        command: &command,
        is_helm4: helm.major_version()? >= 4,
        options: &settings.options,
        config: settings.config,
        now: settings.now,
    };
    let correction = correct(&rollback)
        .context("nothing was rolled back; `helm rollback` goes ahead without caulk")?;
    let status = run_helm();
    if let Some(correction) = correction
        && let Err(error) = rollback.restore(&correction)
    {
        say(&format!(
            "note: revision {} keeps caulk's corrections: {error:#}",
            correction.revision
        ));
    }
    match status? {
        0 if !command.dry_run => Afterwards {
            kube: &command.kube,
            release: &command.release,
            renderer_arguments: &renderer_arguments,
            disowns: true,
            verifies,
            timeout: words.timeout(),
        }
        .run(&interruption),
        status => Ok(ExitCode::from(status)),
    }
}

/// The correction, if one has been stored.
fn correct(rollback: &Rollback) -> Result<Option<Correction>> {
    let Some(correction) = rollback.plan(say)? else {
        return Ok(None);
    };
    console::print_error(&summary::format(&correction.report, Severity::Warning));
    if rollback.command.dry_run {
        return Ok(None);
    }
    rollback.apply(&correction)?;
    Ok(Some(correction))
}
