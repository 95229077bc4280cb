//! `caulk rollback`: `helm rollback`, to a revision that has been corrected for today's cluster.

mod correction;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::render::{self, namespace_of};
use super::upgrade::{Afterwards, HELP, Words, child, journal::Journal};
use crate::cli::console::{self, say};
use crate::cluster::Cluster;
use crate::helm::{Helm, RollbackCommand};
use crate::platform::{self, Interruption};
use correction::Rollback;

const NOT_ROLLED_BACK: &str =
    "nothing was rolled back (to go ahead without caulk, run `helm rollback`)";

/// The arguments of `caulk rollback`.
#[derive(clap::Args)]
pub struct Args {
    /// RELEASE [REVISION] and Helm's flags, and caulk's --config, --select and flags about CAs
    ///
    /// With --verify, it fails if calls to the release's webhooks would.
    #[arg(allow_hyphen_values = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

/// Corrects the target revision, runs Helm, and puts the record back.
pub fn run(Args { arguments }: &Args) -> Result<ExitCode> {
    let mut words = Words(arguments.clone());
    let verifies = words.take_verify(None);
    let renderer_arguments = words.take_renderer_arguments();
    let renderer = render::Args::of_words(&renderer_arguments)?;
    ensure!(
        renderer.only_shapes_the_output(),
        "a rollback takes only --config, --now, --select and the flags about CAs"
    );
    let (settings, helm) = (renderer.settings()?, Helm::find());
    let Some(command) = RollbackCommand::parse(&words.after("rollback"), &platform::environment())
    else {
        if words.has("--help") || words.has("-h") {
            console::print(HELP.as_bytes())?;
        }
        return roll_back(&helm, &words, &Interruption::defer()?).map(ExitCode::from);
    };
    if !words.has("--dry-run") && !passes_a_dry_run(&helm, &words)? {
        return Ok(ExitCode::FAILURE);
    }

    let (cluster, namespace) = (
        Cluster::new(command.kube.clone()),
        namespace_of(&command.kube),
    );
    let Some(journal) = Journal::of(&cluster, &namespace, &command.release) else {
        say(
            "warning: this is a plain rollback, since caulk can correct only releases in Secrets or ConfigMaps",
        );
        return roll_back(&helm, &words, &Interruption::defer()?).map(ExitCode::from);
    };
    if !command.dry_run {
        journal.settle().context(NOT_ROLLED_BACK)?;
    }
    let rollback = Rollback {
        journal,
        command: &command,
        is_helm4: helm.major_version()? >= 4,
        options: &settings.options,
        config: settings.config.clone(),
        now: settings.clock.now(),
    };
    let correction = rollback.plan().context(NOT_ROLLED_BACK)?;
    // From here on there is a record to put back.
    let interruption = Interruption::defer()?;
    let mut applied = Ok(());
    if let Some(correction) = &correction {
        console::print_error(&renderer.summary(&correction.report));
        say(&format!("rolling back to revision {}", correction.revision));
        if command.revision.is_none() {
            // Another upgrade may have come in between.
            words.0.push(correction.revision.to_string().into());
        }
        applied = rollback.apply(correction).context(NOT_ROLLED_BACK);
    }
    let status = applied.and_then(|()| roll_back(&helm, &words, &interruption));
    if command.dry_run {
        return status.map(ExitCode::from);
    }
    let afterwards = Afterwards {
        cluster: &cluster,
        namespace: &namespace,
        release: &command.release,
        settings,
        words,
        verifies,
        signs: matches!(status, Ok(0)),
        prepared: correction.map(|it| (it.new_revision, it.new_revision)),
        removals: Vec::new(),
    };
    afterwards.run(status, &interruption)
}

fn roll_back(helm: &Helm, words: &Words, interruption: &Interruption) -> Result<u8> {
    child::run(
        helm,
        helm.command().arg("rollback").args(&words.0),
        None,
        interruption,
    )
}

/// Lets Helm refuse a mistyped flag or a missing revision before caulk has written anything.
fn passes_a_dry_run(helm: &Helm, words: &Words) -> Result<bool> {
    let mut command = helm.command();
    command.args(["rollback", "--dry-run"]).args(&words.0);
    let output = command.output().map_err(|error| helm.start_error(&error))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        console::print_error(&stderr[stderr.find("Error: ").unwrap_or(0)..]);
    }
    Ok(output.status.success())
}
