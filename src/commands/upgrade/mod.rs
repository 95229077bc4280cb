//! `caulk install|upgrade|template|rollback`: runs Helm with caulk attached.

mod afterwards;
pub mod child;
mod flags;
mod hooks;
pub mod prepare;
pub mod verification;
mod verify;

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail, ensure};

use crate::cli::MESSAGES_VARIABLE;
use crate::cli::console::say;
use crate::helm::{Helm, HelmCommand, Verb, plugin};
use crate::platform::{self, Interruption, PrivateFolder};
pub use afterwards::Afterwards;
pub use flags::Words;

/// The arguments of `caulk install`, `upgrade` and `template`.
#[derive(clap::Args)]
pub struct Args {
    /// Helm's arguments. Give caulk's own as --post-renderer-args=--ca=generate
    ///
    /// With --prepare, caulk first makes the writes that no manifest can express. With --verify,
    /// it fails if calls to the release's webhooks would.
    #[arg(allow_hyphen_values = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

/// Runs Helm's `verb` with caulk as its post-renderer, and exits as Helm does.
pub fn run(verb: &str, Args { arguments }: &Args) -> Result<ExitCode> {
    let mut words = Words(arguments.clone());
    if words.has("--post-renderer") {
        bail!(
            "Helm takes only one --post-renderer; to use another as well, pipe it into caulk \
             in a script, and give Helm that"
        );
    }
    let parsed = HelmCommand::parse(&words.after(verb), &platform::environment(), Path::new(""))
        .context("cannot read Helm's arguments")?;
    let deploys = parsed.verb != Verb::Template;
    let prepares = deploys && words.take_switch("--prepare");
    let verifies = deploys && take_verify(&mut words, &parsed);
    let asks_for_help = words.has("--help") || words.has("-h");
    ensure!(
        parsed.release.is_some() || asks_for_help || !(prepares || verifies),
        "--prepare and --verify need the name of the release"
    );

    let is_offline = words
        .values("--post-renderer-args")
        .contains(&"--offline".into());
    ensure!(
        !(prepares && is_offline),
        "--prepare needs the cluster, and --offline forbids it"
    );

    // Helm needs the folder until it has wound up.
    let interruption = Interruption::defer()?;
    let folder = PrivateFolder::new().context("cannot make a temporary folder")?;
    let messages = folder.write("messages", b"")?;
    let helm = Helm::find();
    let is_helm4 = helm.major_version()? >= 4;
    if !is_helm4 && words.has("--output-dir") {
        bail!(
            "Helm 3 writes the files of --output-dir without running the post-renderer; \
             redirect the output instead"
        );
    }
    let mut command = helm.command();
    command.arg(verb);
    attach_caulk(&mut command, &helm, is_helm4, &folder)?;
    if prepares {
        command.arg("--post-renderer-args=--prepare");
        if !is_helm4
            && parsed.verb == Verb::Upgrade
            && !asks_for_help
            && let Some(file) = hooks::save(&helm, &words, &folder)
        {
            command
                .args(["--post-renderer-args=--hooks", "--post-renderer-args"])
                .arg(file);
        }
    }
    command.args(&words.0).env(MESSAGES_VARIABLE, &messages);
    let status = child::run(
        &helm,
        &mut command,
        Some(File::open(&messages)?),
        &interruption,
    )?;

    match &parsed.release {
        Some(release) if status == 0 && !parsed.dry_run && !asks_for_help => Afterwards {
            kube: &parsed.kube,
            release,
            renderer_arguments: &words.values("--post-renderer-args"),
            disowns: prepares,
            verifies,
            timeout: words.timeout(),
        }
        .run(&interruption),
        _ => Ok(ExitCode::from(status)),
    }
}

fn attach_caulk(
    command: &mut Command,
    helm: &Helm,
    is_helm4: bool,
    folder: &PrivateFolder,
) -> Result<()> {
    let caulk = std::env::current_exe().context("cannot find caulk's own path")?;
    command.arg("--post-renderer");
    if is_helm4 {
        let plugins = folder.path().join("plugins");
        plugin::register(&plugins, &caulk)?;
        plugin::link_others(&helm.plugin_folders()?, &plugins)?;
        command
            .arg(plugin::POST_RENDERER)
            .env("HELM_PLUGINS", plugins);
    } else {
        command.arg(&caulk);
    }
    Ok(())
}

/// Helm's own `--verify` checks a packaged chart's signature, and must never be switched off. A
/// folder has no signature, so there the flag is ours.
fn take_verify(words: &mut Words, command: &HelmCommand) -> bool {
    let mut verifies = words.take_switch("--verify-calls");
    if command.chart.as_deref().is_some_and(Path::is_dir) {
        verifies |= words.take_switch("--verify");
    } else if !verifies && words.has("--verify") {
        say(
            "note: for a packaged chart, --verify is Helm's check of its signature; \
             add --verify-calls for caulk's",
        );
    }
    verifies
}
