//! `caulk install` and `caulk upgrade`: plan, stop, prepare, run Helm, check. And `caulk template`.

mod afterwards;
pub mod child;
mod deploy;
mod flags;
pub mod journal;
mod launch;
pub mod prepare;
pub mod recreate;
mod template;
pub mod verification;
mod verify;

use std::cell::OnceCell;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::render;
use crate::cli::console::{self, say};
use crate::helm::{Helm, HelmCommand, Verb};
use crate::platform::{self, PrivateFolder};
pub use afterwards::Afterwards;
use deploy::Deployment;
pub use flags::{Cures, RENDERER_FLAG, Words};
use launch::Launch;

/// What `--help` prints before Helm's own help.
pub const HELP: &str = include_str!("help.txt");

/// The arguments of `caulk install`, `upgrade` and `template`.
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Args {
    /// Helm's arguments, and caulk's own flags
    #[arg(allow_hyphen_values = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

/// Runs Helm's `verb` the safe way. Unless caulk stops it first, exits as Helm does.
pub fn run(verb: &str, Args { arguments }: &Args) -> Result<ExitCode> {
    let mut words = Words(arguments.clone());
    if words.has("--post-renderer") {
        bail!(
            "Helm takes only one --post-renderer; to use another as well, pipe it into caulk \
             in a script, and give Helm that"
        );
    }
    let helm = Helm::find();
    let folder = PrivateFolder::new().context("cannot make a temporary folder")?;
    let arguments = words.take_renderer_arguments_saving_streams(&folder)?;
    let renderer = render::Args::of_words(&arguments)?;
    let insists = words.has("--prepare");
    let prepares = words.take_prepare() && !renderer.is_offline();
    ensure!(
        !(insists && renderer.is_offline()),
        "--prepare needs the cluster, and --offline forbids it"
    );
    let cures = words.take_cures();
    ensure!(
        prepares && verb != "template" || !(cures.crds || cures.recreate),
        "--crds and --recreate write to the cluster, which `template`, --no-prepare and --offline forbid"
    );
    let command = HelmCommand::parse(&words.after(verb), &platform::environment(), Path::new(""))
        .context("cannot read Helm's arguments")?;
    let verifies = command.verb != Verb::Template && words.take_verify(command.chart.as_deref());
    if command.verb != Verb::Template && !verifies && words.has("--verify") {
        say(
            "note: for a packaged chart, --verify is Helm's check of its signature; \
             add --verify-calls for caulk's",
        );
    }
    let launch = Launch {
        is_helm4: OnceCell::new(),
        helm,
        verb,
        words,
        folder: &folder,
        interruption: OnceCell::new(),
    };
    if launch.words.has("--help") || launch.words.has("-h") {
        console::print(HELP.as_bytes())?;
        return launch.without_caulk().map(ExitCode::from);
    }
    if command.verb == Verb::Template {
        return template::run(&launch, &command, &renderer, arguments).map(ExitCode::from);
    }
    ensure!(
        command.release.is_some() || !(insists || verifies),
        "--prepare and --verify need the name of the release"
    );
    let deployment = Deployment {
        launch,
        command,
        renderer,
        arguments,
        prepares,
        cures,
        verifies,
    };
    deployment.run()
}
